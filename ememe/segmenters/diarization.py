"""Who speaks when in one channel: speech -> short segments -> voice vectors -> clusters -> speakers -> turns."""

import math
from collections.abc import Iterator
from itertools import batched
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, RATE, Audio
from ememe.errors import EmemeError
from ememe.segmenters.speech import Speech
from ememe.segmenters.voices import embed

SEGMENT = (0.4, 2.0)  # its least and greatest seconds
FINE_SEGMENT = (0.25, 0.7)  # around a change of speaker without a pause
DIP = RATE // 10  # samples over which the level is taken, in looking for the place to cut
SEGMENTS_AT_ONCE = 128  # that are held as samples

BLOCK = 2000  # segments that are clustered at once, since that takes memory by their square
CLUSTER_SECONDS = 6.0  # of speech for each first cluster; there must be more of those than speakers
MOST_CLUSTERS = 60  # of a block
CLEAR_SECONDS = 0.8  # a shorter segment has too vague a vector to found a cluster
CHANGE_COST = 0.04  # of a change of speaker without a pause, in cosine times seconds

# docs/results.md says what these were chosen on.
LEAST_DISTANCE = 0.2  # between two speakers, as 1 less the cosine of their mean vectors
DOUBT = 3.2  # times the fourth root of all speech's seconds: the seconds at which two clusters' distance counts half


class Segments(NamedTuple):
    """Pieces of speech in the order of time, each of which is given to one speaker."""

    times: np.ndarray  # start and end
    vectors: np.ndarray

    @property
    def seconds(self) -> np.ndarray:
        return self.times[:, 1] - self.times[:, 0]

    @property
    def touches_next(self) -> np.ndarray:
        return self.times[:-1, 1] >= self.times[1:, 0]

    def take(self, rows: np.ndarray) -> Segments:
        return Segments(self.times[rows], self.vectors[rows])

    def voices(self, labels: np.ndarray) -> np.ndarray:
        """Return each label's mean vector, with a length of 1."""
        return _directions(self.sums(labels))

    def sums(self, labels: np.ndarray) -> np.ndarray:
        """Add up each label's vectors, weighed by their seconds."""
        sums = np.zeros((labels.max() + 1, self.vectors.shape[1]), np.float32)
        np.add.at(sums, labels, self.vectors * self.seconds[:, None].astype(np.float32))
        return sums


def diarize(audio: Audio, speech: Speech, count: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Cut the speech into segments, and return their times and their speakers' numbers.

    Without a `count`, it is found how many speak.
    """
    if count == 1 or not speech.seconds:
        return speech.stretches, np.zeros(len(speech.stretches), int)
    segments = _embedded(_cut(audio, speech.stretches, *SEGMENT))
    if count and count > len(segments.times):
        raise EmemeError(
            f"{audio.name}: its {speech.seconds:.1f} s of speech cannot hold {count} speakers; give fewer, or auto"
        )
    return _with_finer_changes(audio, segments, cluster(segments, count))


def _cut(audio: Audio, stretches: np.ndarray, shortest: float, longest: float) -> Iterator[tuple[int, np.ndarray]]:
    """Yield each segment's first sample and its samples. Cuts lie where it is quietest, since speakers change there."""
    least, most = round(shortest * RATE), round(longest * RATE)
    for start, stop in (stretches * RATE).round().astype(int).tolist():
        while stop - start > most:
            samples = audio.read(start, min(start + most + least, stop))
            energy = np.cumsum(np.square(samples - samples.mean()), dtype=float)
            places = np.arange(least, len(samples) - least, HOP)
            length = int(places[np.argmin(energy[places + DIP // 2] - energy[places - DIP // 2])])
            yield start, samples[:length]
            start += length
        yield start, audio.read(start, stop)


def _embedded(pieces: Iterator[tuple[int, np.ndarray]]) -> Segments:
    times, vectors = [], []
    for batch in batched(pieces, SEGMENTS_AT_ONCE):
        times += [(start, start + len(samples)) for start, samples in batch]
        vectors.append(embed([samples for _, samples in batch]))
    return Segments(np.array(times) / RATE, np.concatenate(vectors))


def cluster(segments: Segments, count: int | None) -> np.ndarray:
    """Return each segment's speaker. It starts from too many clusters, which are therefore pure, and merges them."""
    rows = np.arange(len(segments.times))
    labels = np.zeros(0, int)
    for block in np.array_split(rows, math.ceil(len(rows) / BLOCK)):
        own = _first_clusters(segments.take(block), count or 1)
        labels = np.append(labels, own + labels.max(initial=-1) + 1)
    for _ in range(2):
        labels = _reassigned(segments, _merged(segments, labels, count), count or 1)
    return labels


def _first_clusters(segments: Segments, least: int) -> np.ndarray:
    """Find at least so many clusters."""
    seconds = segments.seconds
    wanted = max(least, min(int(seconds.sum() / CLUSTER_SECONDS) + 2, MOST_CLUSTERS))
    if len(seconds) <= wanted:
        return np.arange(len(seconds))
    is_clear = seconds >= min(CLEAR_SECONDS, np.sort(seconds)[-wanted - 1])
    clear = segments.take(is_clear)
    clear_labels = _ward(clear.vectors, wanted)
    labels = (segments.vectors @ clear.voices(clear_labels).T).argmax(axis=1)
    labels[is_clear] = clear_labels
    return _reassigned(segments, labels, least)


def _ward(vectors: np.ndarray, count: int) -> np.ndarray:
    """Cluster vectors of length 1 by Ward's method, as SciPy does. That would add 143 MB to the plain install."""
    distances = 1 - vectors @ vectors.T
    np.fill_diagonal(distances, np.inf)
    rows, sizes = np.arange(len(vectors)), np.ones(len(vectors))
    labels, nearest = rows.copy(), distances.argmin(axis=1)
    for _ in range(len(vectors) - count):
        kept = distances[rows, nearest].argmin()
        gone = nearest[kept]
        weighted = (sizes + sizes[kept]) * distances[kept] + (sizes + sizes[gone]) * distances[gone]
        merged = (weighted - sizes * distances[kept, gone]) / (sizes + sizes[kept] + sizes[gone])
        distances[kept] = distances[:, kept] = merged
        distances[gone] = distances[:, gone] = np.inf
        sizes[kept] += sizes[gone]
        labels[labels == gone] = kept
        is_stale = (nearest == kept) | (nearest == gone)  # no other cluster has come nearer to anything
        nearest[is_stale] = distances[is_stale].argmin(axis=1)
        nearest[gone] = gone
    return np.unique(labels, return_inverse=True)[1]


def _merged(segments: Segments, labels: np.ndarray, count: int | None) -> np.ndarray:
    """Merge the two nearest clusters, until `count` are left or all are far apart.

    A small cluster lies far from its own speaker by chance, or as one laugh or shout does, so its distance counts less.
    """
    sums, seconds = segments.sums(labels), np.bincount(labels, segments.seconds)
    doubt = DOUBT * seconds.sum() ** 0.25  # a longer recording has more such sounds
    while len(seconds) > (count or 1):
        directions = _directions(sums)
        evidence = 2 / (1 / seconds + 1 / seconds[:, None])
        distances = (1 - directions @ directions.T) * evidence / (evidence + doubt)
        np.fill_diagonal(distances, np.inf)
        if not count and distances.min() > LEAST_DISTANCE:
            break
        kept, gone = sorted(np.unravel_index(distances.argmin(), distances.shape))
        sums[kept] += sums[gone]
        seconds[kept] += seconds[gone]
        sums, seconds = np.delete(sums, gone, axis=0), np.delete(seconds, gone)
        labels = np.where(labels == gone, kept, labels - (labels > gone))
    return labels


def _reassigned(segments: Segments, labels: np.ndarray, least: int) -> np.ndarray:
    """Give each segment to the cluster that suits it best, unless fewer than `least` would be left."""
    left, path = np.unique(_best_path(segments, segments.voices(labels)), return_inverse=True)
    return path if len(left) >= least else labels


def _with_finer_changes(audio: Audio, segments: Segments, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut both sides of each change without a pause into shorter segments, and return all times and labels anew."""
    is_change = segments.touches_next & (labels[:-1] != labels[1:])
    is_near = np.append(is_change, False) | np.append(False, is_change)
    if not is_near.any():
        return segments.times, labels
    parts = zip(segments.take(~is_near), _embedded(_cut(audio, segments.times[is_near], *FINE_SEGMENT)))
    finer = Segments(*map(np.concatenate, parts))
    finer = finer.take(finer.times[:, 0].argsort())
    path = _best_path(finer, segments.voices(labels))
    return (finer.times, path) if set(path) == set(labels) else (segments.times, labels)


def _best_path(segments: Segments, voices: np.ndarray) -> np.ndarray:
    """Choose each segment's voice by Viterbi's method, so that a vague segment goes with its neighbours."""
    totals = segments.vectors @ voices.T * segments.seconds[:, None]
    costs = CHANGE_COST * segments.touches_next
    for row, cost in enumerate(costs):
        totals[row + 1] += np.maximum(totals[row] - totals[row].max(), -cost)
    path = totals.argmax(axis=1)
    for row in reversed(range(len(costs))):
        if totals[row, path[row + 1]] >= totals[row, path[row]] - costs[row]:
            path[row] = path[row + 1]
    return path


def _directions(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
