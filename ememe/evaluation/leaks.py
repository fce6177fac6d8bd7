"""Catching the same audio on both sides of a fold, also at another level or rate, or through a codec.

Every utterance gets a short fingerprint. Sorting the fingerprints in many orders puts similar ones side by side,
so that no utterance is compared with all others. Only the closest pairs are then compared by their samples.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import RATE, Audio, AudioFile
from ememe.corpora.corpus import Corpus, user_files
from ememe.errors import EmemeError, say

FILE = "fingerprints.npy"  # in a protocol's folder
MIN_SECONDS = 0.1  # shorter sounds are too much alike to tell
MAX_SECONDS = 20  # of a longer utterance, the middle is taken
BANDS = 1024  # from 0 to 8 kHz
FIRST_BAND = 40  # 313 Hz. The bands that count, up to 2.3 kHz, survive the telephone and every speech codec
BITS = 256
SORTINGS = 64
NEIGHBOURS = 4
MAX_DIFFERENT_BITS = 80  # unrelated sounds differ in about 128
SURE_DIFFERENT_BITS = 56  # so few that no look at the samples is needed
MIN_CORRELATION = 0.5


def check_audio_is_apart(corpus: Corpus) -> np.ndarray:
    """Raise an error if two utterances in different folds are the same audio. Return each one's fingerprint."""
    utterances = corpus.utterances.assign(file=corpus.utterances["recording"].map(_file_numbers(corpus)))
    fingerprints = utterance_fingerprints(corpus, utterances)
    pair = _overlapping_pair(utterances) or _copied_pair(corpus, utterances, fingerprints)
    if pair:
        files = user_files(corpus)
        first, second = (
            f"{row.id} ({files[row.recording]}, fold {row.fold})" for row in utterances.loc[list(pair)].itertuples()
        )
        raise EmemeError(f"{first} and {second} are the same audio, which would be trained and tested on; remove one")
    return fingerprints


def utterance_fingerprints(corpus: Corpus, utterances: pd.DataFrame) -> np.ndarray:
    """Return a row for each utterance, which is zero if it is silent or too short."""
    fingerprints = np.zeros((len(utterances), BITS // 8), np.uint8)
    progress = tqdm(utterances.itertuples(), "looking for copies", len(utterances), leave=False, delay=2, disable=None)
    for position, utterance in enumerate(progress):
        if utterance.end - utterance.start >= MIN_SECONDS:
            fingerprints[position] = _fingerprint(_samples(corpus, utterance))
    return fingerprints


def file_fingerprints(paths: Iterable[Path]) -> np.ndarray:
    """Return a row for each file, which is taken as one utterance."""
    opened = (AudioFile(str(path)) for path in paths)
    return np.stack([_fingerprint(_middle(audio, 0, len(audio) / RATE)) for audio in opened])


def find_known(fingerprints: np.ndarray, known: np.ndarray) -> int | None:
    """Return the position of a fingerprint that is surely of the same audio as a `known` one, if there is any."""
    positions = np.flatnonzero(fingerprints.any(axis=1))
    both = np.vstack([fingerprints[positions], known])
    closest = next(similar_pairs(both, np.arange(len(both)) < len(positions)), None)
    if closest and np.bitwise_count(both[closest[0]] ^ both[closest[1]]).sum() <= SURE_DIFFERENT_BITS:
        return int(positions[closest[0]])
    return None


def _file_numbers(corpus: Corpus) -> pd.Series:
    """Number the recordings, with one number for those that are the same channel of the same file."""
    return corpus.recordings.set_index("id").groupby(["path", "channel"]).ngroup()


def _overlapping_pair(utterances: pd.DataFrame) -> tuple[int, int] | None:
    """Find two spans of one file that mostly coincide, unless it is a conversation, where people talk at once."""
    spans = utterances.sort_values(["file", "start"])
    before = spans.groupby("file")[["fold", "start", "end"]].shift()
    shared = np.minimum(spans["end"], before["end"]) - spans["start"]
    longer = np.maximum(spans["end"] - spans["start"], before["end"] - before["start"])
    coincides = (shared > longer / 2) & (spans["fold"] != before["fold"])
    apart = spans[~coincides & ~coincides.shift(-1, fill_value=False)]
    is_conversation = spans["file"].map(apart.groupby("file")["speaker"].nunique()) > 1
    found = np.flatnonzero(coincides & ~is_conversation)
    if len(found):
        return spans.index[found[0] - 1], spans.index[found[0]]
    if coincides.any():
        say(f"note: in {coincides.sum()} places two speakers of different folds talk at once, and so share some audio")
    return None


def _copied_pair(corpus: Corpus, utterances: pd.DataFrame, fingerprints: np.ndarray) -> tuple[int, int] | None:
    """Find two utterances of which one is a copy of the other."""
    has_sound = fingerprints.any(axis=1)
    utterances = utterances[has_sound]
    for positions in similar_pairs(fingerprints[has_sound], pd.factorize(utterances["fold"])[0]):
        first, second = utterances.iloc[list(positions)].itertuples()
        if first.file == second.file and first.start < second.end and second.start < first.end:
            continue  # two people at once, which `_overlapping_pair` has let pass
        if _correlation(_samples(corpus, first), _samples(corpus, second)) >= MIN_CORRELATION:
            return first.Index, second.Index
    return None


def _samples(corpus: Corpus, utterance: Any) -> np.ndarray:
    return _middle(corpus.audio(utterance.recording), utterance.start, utterance.end)


def _middle(audio: Audio, start: float, end: float) -> np.ndarray:
    margin = max(0.0, end - start - MAX_SECONDS) / 2
    return audio.read(round((start + margin) * RATE), round((end - margin) * RATE))


def _fingerprint(samples: np.ndarray) -> np.ndarray:
    """Say for each narrow band of the whole sound's spectrum whether it is stronger than its neighbours.

    These ripples are chance, so another take of the sentence has other ones. Level, filters and silence around the
    sound leave them as they are.
    """
    spectrum = _telephone_spectrum(samples, _fft_size(len(samples)))
    power = (spectrum.real**2 + spectrum.imag**2).reshape(BITS + 2, -1).sum(axis=1, dtype=np.float64)
    return np.packbits(power[1:-1] ** 2 > power[:-2] * power[2:])


def similar_pairs(fingerprints: np.ndarray, folds: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the positions of the most similar fingerprints in different folds, the closest first."""
    bits = np.unpackbits(fingerprints, axis=1).T.copy()
    words = fingerprints.view(np.uint64)
    random = np.random.default_rng(0)
    distances: dict[tuple[int, int], int] = {}
    for _ in range(SORTINGS):
        keys = np.zeros(len(folds), np.uint32)
        for bit in random.permutation(BITS)[:32]:
            keys = keys << 1 | bits[bit]
        order = np.argsort(keys)
        sorted_words = words[order]
        sorted_folds = folds[order]
        for step in range(1, NEIGHBOURS + 1):
            differences = np.bitwise_count(sorted_words[step:] ^ sorted_words[:-step]).sum(axis=1)
            is_close = (differences <= MAX_DIFFERENT_BITS) & (sorted_folds[step:] != sorted_folds[:-step])
            for position in np.flatnonzero(is_close):
                first, second = sorted(order[[position, position + step]].tolist())
                distances[first, second] = int(differences[position])
    # Copies are closer than chance makes a pair, and a limit keeps a hum that all files share from costing hours.
    limit = 100 + len(folds) // 50
    yield from sorted(distances, key=distances.__getitem__)[:limit]


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Measure from 0 to 1 how well two sounds match at their best shift, whatever their levels and filters."""
    size = _fft_size(len(first) + len(second))
    cross = _telephone_spectrum(first, size) * _telephone_spectrum(second, size).conj()
    # With every frequency given the same weight, a shared pitch or hum counts for little.
    phases = cross / np.maximum(np.abs(cross), 1e-20)
    return float(np.abs(np.fft.ifft(phases, size // 2)).max() * (size // 2) / len(phases))


def _telephone_spectrum(samples: np.ndarray, size: int) -> np.ndarray:
    bins_per_band = size // (2 * BANDS)
    return np.fft.rfft(samples, size)[FIRST_BAND * bins_per_band : (FIRST_BAND + BITS + 2) * bins_per_band]


def _fft_size(length: int) -> int:
    """Choose a size that is quick to transform and gives every band the same number of bins."""
    step = max(2 * BANDS, 1 << max(length.bit_length() - 3, 0))
    return max(1, -(-length // step)) * step
