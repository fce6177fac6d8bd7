"""Units' samples in batches of bounded size, and the frames that lie inside them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from ememe.audio import HOP, MAX_UNIT_SECONDS, RATE, Audio, resample
from ememe.errors import EmemeError

LONGEST_WINDOW = 800
BATCH_SAMPLES = 60 * RATE
MAX_GAP = 2 * RATE  # reading across a shorter gap is cheaper than opening the file again


@dataclass
class FrameIndex:
    """Where each distinct frame starts, and which run of them belongs to each clip."""

    offsets: np.ndarray
    first: np.ndarray
    counts: np.ndarray

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        return [frames[first : first + count] for first, count in zip(self.first, self.counts)]


class Clips:
    """Spans of one signal that start on the grid. Overlapping spans share their frames."""

    def __init__(self, signal: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        self.starts, self.lengths = starts.copy(), stops - starts
        short = np.flatnonzero(self.lengths < LONGEST_WINDOW)
        if len(short):  # a unit hears only itself, so silence fills its one window, not its neighbours
            tail = _on_grid(len(signal))
            padded = np.zeros(tail + len(short) * LONGEST_WINDOW, np.float32)
            padded[: len(signal)] = signal
            self.starts[short] = tail + np.arange(len(short)) * LONGEST_WINDOW
            for clip in short:
                padded[self.starts[clip] :][: self.lengths[clip]] = signal[starts[clip] : stops[clip]]
            signal = padded
        self.signal = signal if signal.flags.writeable else signal.copy()
        self.analyses: dict[str, tuple[np.ndarray, FrameIndex]] = {}

    @classmethod
    def of(cls, samples: np.ndarray) -> "Clips":
        return cls(samples, np.array([0]), np.array([len(samples)]))

    def at_speed(self, speed: float) -> "Clips":
        """As a tape played faster or slower: tempo, pitch and formants all change."""
        played = [resample(samples, RATE * speed) for samples in self]
        lengths = np.array([max(1, len(samples)) for samples in played])
        padded = [np.pad(samples, (0, _on_grid(length) - len(samples))) for samples, length in zip(played, lengths)]
        starts = np.cumsum([0, *map(len, padded[:-1])])
        return Clips(np.concatenate(padded), starts, starts + lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.signal[start : start + length] for start, length in zip(self.starts, self.lengths))

    def frame_index(self, window: int) -> FrameIndex:
        counts = np.maximum(1, (self.lengths - window) // HOP + 1)
        first = self.starts // HOP
        if len(self) == 1:
            return FrameIndex((first + np.arange(counts[0])) * HOP, np.zeros(1, np.int64), counts)
        size = len(self.signal) // HOP + 2
        used = np.flatnonzero(np.cumsum(np.bincount(first, minlength=size) - np.bincount(first + counts, None, size)))
        return FrameIndex(used * HOP, np.searchsorted(used, first), counts)


Spans = np.ndarray | None  # rows of (start, end) in seconds; None is the whole recording


def batches(recordings: Iterable[tuple[Audio, Spans]]) -> Iterator[tuple[np.ndarray, Clips]]:
    """Clips for every span, with each span's running number over all recordings. Small ones share a batch."""
    pending: list[tuple[np.ndarray, list[int], list[int], list[int]]] = []
    size = seen = 0
    for audio, spans in recordings:
        for samples, own, starts, stops in _reads(audio, spans):
            pending.append((samples, [seen + i for i in own], [size + i for i in starts], [size + i for i in stops]))
            size += _on_grid(len(samples))
            if size >= BATCH_SAMPLES:
                yield _joined(pending)
                pending, size = [], 0
        seen += 1 if spans is None else len(spans)
    if pending:
        yield _joined(pending)


def _on_grid(samples: int) -> int:
    return -(-samples // HOP) * HOP


def whole(audio: Audio) -> np.ndarray:
    """A recording as one unit. A short file is opened only once."""
    head = audio.read(0, BATCH_SAMPLES)
    _check_length(audio, len(audio))
    return head if len(audio) <= BATCH_SAMPLES else audio.read()


def _check_length(audio: Audio, samples: int) -> None:
    if samples > MAX_UNIT_SECONDS * RATE:
        raise EmemeError(
            f"{audio.name}: a unit of {samples / RATE:.0f} s is longer than the limit of {MAX_UNIT_SECONDS} s;"
            " cut it into windows, or use vad or fixed units"
        )


def _reads(audio: Audio, spans: Spans) -> Iterator[tuple[np.ndarray, list[int], list[int], list[int]]]:
    """Samples, with the numbers of the spans in them and where those start and stop."""
    if spans is None:
        samples = whole(audio)
        yield samples, [0], [0], [len(samples)]
        return
    starts = [round(start * RATE / HOP) * HOP for start in spans[:, 0].tolist()]
    stops = [max(round(end * RATE), start + 1) for start, end in zip(starts, spans[:, 1].tolist())]
    _check_length(audio, max((stop - start for start, stop in zip(starts, stops)), default=0))
    for group in _neighbours(starts, stops):
        begin = starts[group[0]]
        samples = audio.read(begin, max(stops[i] for i in group))
        yield samples, group, [starts[i] - begin for i in group], [min(stops[i] - begin, len(samples)) for i in group]


def _neighbours(starts: list[int], stops: list[int]) -> Iterator[list[int]]:
    """Groups of spans that one read serves."""
    group: list[int] = []
    reach = 0
    for span in sorted(range(len(starts)), key=starts.__getitem__):
        too_far = bool(group) and stops[span] > reach and starts[span] - starts[group[0]] > BATCH_SAMPLES
        if group and (too_far or starts[span] > reach + MAX_GAP):
            yield group
            group, reach = [], 0
        group.append(span)
        reach = max(reach, stops[span])
    if group:
        yield group


def _joined(pending: list[tuple[np.ndarray, list[int], list[int], list[int]]]) -> tuple[np.ndarray, Clips]:
    numbers, starts, stops = (np.array([n for part in pending for n in part[column]]) for column in (1, 2, 3))
    if len(pending) == 1:
        return numbers, Clips(pending[0][0], starts, stops)
    filler = np.zeros(HOP, np.float32)
    signal = np.concatenate([piece for part in pending for piece in (part[0], filler[: -len(part[0]) % HOP])])
    return numbers, Clips(signal, starts, stops)
