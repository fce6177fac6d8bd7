"""Catching the same audio under two speakers, also at another level or rate, or through a codec.

Every utterance gets a short fingerprint. Sorting the fingerprints in many orders puts similar ones side by side,
so that no utterance is compared with all others. Only the closest pairs are then compared by their samples.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import RATE, Audio, AudioFile
from ememe.corpora.corpus import Corpus, user_files
from ememe.errors import note
from ememe.models.arrays import join_groups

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

OnWhole = Callable[[str, np.ndarray], None]  # takes a recording that was read whole, and so need not be read again


def find_copies(corpus: Corpus, fingerprints: np.ndarray) -> list[list[int]]:
    """Group the positions of the utterances that are the same audio, wherever several speakers have it."""
    utterances = corpus.utterances.assign(file=corpus.utterances["recording"].map(_file_numbers(corpus)))
    groups: dict[int, list[int]] = {}  # by each of their members
    for first, second in _overlapping_pairs(utterances):
        join_groups(groups, first, second)
    _join_copies(groups, corpus, utterances, fingerprints)
    return sorted(sorted(group) for position, group in groups.items() if position == group[0])


def copy_names(corpus: Corpus, groups: list[list[int]]) -> list[list[str]]:
    """Name each copy by its file below the corpus's folder, its speaker, and its start if the file has other spans."""
    utterances = corpus.utterances.assign(file=corpus.utterances["recording"].map(user_files(corpus)))
    root = os.path.commonpath([os.path.dirname(file) for file in utterances["file"].unique()])
    is_span = utterances["file"].duplicated(keep=False)

    def name(position: int) -> str:
        file, speaker, start = (utterances.at[position, column] for column in ("file", "speaker", "start"))
        time = f" at {start:g} s" if is_span[position] else ""
        return f"{os.path.relpath(file, root)}{time} (speaker {speaker})"

    return [[name(position) for position in group] for group in groups]


def utterance_fingerprints(corpus: Corpus, utterances: pd.DataFrame, on_whole: OnWhole | None = None) -> np.ndarray:
    """Return a row for each utterance, which is zero if it is silent or too short."""
    fingerprints = np.zeros((len(utterances), BITS // 8), np.uint8)
    progress = tqdm(utterances.itertuples(), "reading the audio", len(utterances), leave=False, delay=2, disable=None)
    for position, utterance in enumerate(progress):
        if utterance.end - utterance.start >= MIN_SECONDS:
            audio = corpus.audio(utterance.recording)
            samples = _middle(audio, utterance.start, utterance.end)
            fingerprints[position] = _fingerprint(samples)
            if on_whole and len(samples) == len(audio):
                on_whole(utterance.recording, samples)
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


def _overlapping_pairs(utterances: pd.DataFrame) -> list[tuple[int, int]]:
    """Find two speakers' spans of one file that mostly coincide, but not in a conversation, where both may talk."""
    spans = utterances.sort_values(["file", "start"])
    before = spans.groupby("file")[["speaker", "fold", "start", "end"]].shift()
    shared = np.minimum(spans["end"], before["end"]) - spans["start"]
    longer = np.maximum(spans["end"] - spans["start"], before["end"] - before["start"])
    coincides = (shared > longer / 2) & (spans["speaker"] != before["speaker"])
    apart = spans[~coincides & ~coincides.shift(-1, fill_value=False)]
    is_conversation = spans["file"].map(apart.groupby("file")["speaker"].nunique()) > 1
    if places := (coincides & is_conversation & (spans["fold"] != before["fold"])).sum():
        note(f"in {places} places two speakers of different folds talk at once, and so share some audio")
    found = np.flatnonzero(coincides & ~is_conversation)
    return list(zip(spans.index[found - 1].tolist(), spans.index[found].tolist()))


def _join_copies(
    groups: dict[int, list[int]], corpus: Corpus, utterances: pd.DataFrame, fingerprints: np.ndarray
) -> None:
    """Join the groups of two speakers' utterances, wherever one is a copy of the other."""
    speakers = pd.factorize(utterances["speaker"])[0]
    # One stands for all of a speaker's exact repeats, since in a sorting they would hide each other from a copy.
    rows = np.column_stack([speakers.astype(np.uint64), fingerprints.view(np.uint64)])
    _, firsts, numbers = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    distinct = np.sort(firsts[fingerprints[firsts].any(axis=1)])
    # Copies are closer than chance makes a pair, and a limit keeps a hum that all files share from costing hours.
    misses_left = 100 + len(utterances) // 50
    for pair in similar_pairs(fingerprints[distinct], speakers[distinct]):
        one, other = distinct[list(pair)].tolist()
        if one in groups and groups[one] is groups.get(other):
            continue
        first, second = utterances.iloc[[one, other]].itertuples()
        if first.file == second.file and first.start < second.end and second.start < first.end:
            continue  # two people at once, which `_overlapping_pairs` has let pass
        if _correlation(_samples(corpus, first), _samples(corpus, second)) >= MIN_CORRELATION:
            join_groups(groups, one, other)
        elif (misses_left := misses_left - 1) == 0:
            break
    for position, original in enumerate(firsts[numbers].tolist()):
        if original in groups and fingerprints[original].any():
            join_groups(groups, original, position)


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


def similar_pairs(fingerprints: np.ndarray, owners: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the positions of similar fingerprints with different owners, the closest first."""
    bits = np.unpackbits(fingerprints, axis=1).T.copy()
    words = fingerprints.view(np.uint64)
    random = np.random.default_rng(0)
    distances: dict[tuple[int, int], int] = {}
    for _ in range(SORTINGS):
        keys = np.zeros(len(owners), np.uint32)
        for bit in random.permutation(BITS)[:32]:
            keys = keys << 1 | bits[bit]
        order = np.argsort(keys)
        sorted_words = words[order]
        sorted_owners = owners[order]
        for step in range(1, NEIGHBOURS + 1):
            differences = np.bitwise_count(sorted_words[step:] ^ sorted_words[:-step]).sum(axis=1)
            is_close = (differences <= MAX_DIFFERENT_BITS) & (sorted_owners[step:] != sorted_owners[:-step])
            for position in np.flatnonzero(is_close):
                first, second = sorted(order[[position, position + step]].tolist())
                distances[first, second] = int(differences[position])
    yield from sorted(distances, key=distances.__getitem__)


def _correlation(first: np.ndarray, second: np.ndarray) -> float:
    """Measure from 0 to 1 how well two sounds match at their best shift, whatever their levels and filters."""
    size = _fft_size(len(first) + len(second))
    cross = _telephone_spectrum(first, size) * _telephone_spectrum(second, size).conj()
    # With every frequency given the same weight, a shared pitch or hum counts for little.
    phases = cross / np.maximum(np.abs(cross), 1e-20)
    return float(np.abs(np.fft.ifft(phases, size // 2)).max() * (size // 2) / len(phases))


def _telephone_spectrum(samples: np.ndarray, size: int) -> np.ndarray:
    bins_per_band = size // (2 * BANDS)
    spectrum = np.fft.rfft(samples, size, norm="ortho")  # numpy's default norm takes several times as long
    return spectrum[FIRST_BAND * bins_per_band : (FIRST_BAND + BITS + 2) * bins_per_band]


def _fft_size(length: int) -> int:
    """Choose a size that is quick to transform and gives every band the same number of bins."""
    step = max(2 * BANDS, 1 << max(length.bit_length() - 3, 0))
    return max(1, -(-length // step)) * step
