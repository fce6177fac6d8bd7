"""Clips: the samples of units as feature sets take them, and reading them from recordings in batches."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, MAX_UNIT_SECONDS, RATE, Audio, resample
from ememe.audio.samples import at_level, loud_range
from ememe.errors import EmemeError

LONGEST_WINDOW = 800  # samples, of any frame


@dataclass
class FrameIndex:
    """The distinct frames of some clips, and which run of them belongs to each clip."""

    offsets: np.ndarray  # where each frame starts in the signal, in rising order
    first: np.ndarray  # each clip's first frame
    counts: np.ndarray  # each clip's number of frames

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        return [frames[first : first + count] for first, count in zip(self.first, self.counts)]


class Contexts(NamedTuple):
    """The longer clips that some windows lie in."""

    clips: Clips
    numbers: np.ndarray  # of each window's context
    places: np.ndarray  # each window's start and stop in its context, in samples


class Clips:
    """Spans of one signal that start on the grid of frames. Overlapping spans share their frames."""

    def __init__(self, signal: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        self.signal = np.ascontiguousarray(signal, np.float32)
        self.starts = starts.copy()
        self.lengths = stops - starts
        self.analyses: dict[str, tuple[np.ndarray, FrameIndex]] = {}  # frames that several feature sets can use
        self.contexts: Contexts | None = None
        short = np.flatnonzero(self.lengths < LONGEST_WINDOW)
        if len(short):
            self._set_apart(short)

    def _set_apart(self, clips: np.ndarray) -> None:
        """Copy clips to the signal's end, so that silence fills their one window, and not their neighbours."""
        end = _on_grid(len(self.signal))
        padded = np.zeros(end + len(clips) * LONGEST_WINDOW, np.float32)
        padded[: len(self.signal)] = self.signal
        for clip in clips:
            start, length = self.starts[clip], self.lengths[clip]
            padded[end : end + length] = self.signal[start : start + length]
            self.starts[clip] = end
            end += LONGEST_WINDOW
        self.signal = padded

    @classmethod
    def of(cls, samples: np.ndarray) -> Clips:
        """Return all the samples as one clip."""
        return cls(samples, np.array([0]), np.array([len(samples)]))

    @classmethod
    def apart(cls, clips: list[np.ndarray]) -> Clips:
        """Return clips that share no samples."""
        lengths = np.array([max(1, len(samples)) for samples in clips])
        edges = np.cumsum([0, *map(_on_grid, lengths)])
        signal = np.zeros(edges[-1], np.float32)
        for samples, start in zip(clips, edges):
            signal[start : start + len(samples)] = samples
        return cls(signal, edges[:-1], edges[:-1] + lengths)

    def windows(self, numbers: np.ndarray, places: np.ndarray) -> Clips:
        """Return parts of these clips, which remember them as their `Contexts`."""
        places = np.minimum(places, self.lengths[numbers, None])
        windows = Clips(self.signal, *(self.starts[numbers] + places.T))
        windows.contexts = Contexts(self, numbers, places)
        return windows

    def at_speed(self, speed: float) -> Clips:
        """Return the clips as a tape played faster or slower: tempo, pitch and formants all change."""
        return Clips.apart([resample(samples, RATE * speed) for samples in self])

    def trimmed(self) -> Clips:
        """Return the clips without their quiet edges. Windows keep to what is left of their context."""
        whole = self.contexts.clips if self.contexts else self
        ranges = np.array([loud_range(samples) for samples in whole])
        trimmed = Clips.apart([samples[start:stop] for samples, (start, stop) in zip(whole, ranges)])
        if not self.contexts:
            return trimmed
        numbers = self.contexts.numbers
        starts, stops = (self.contexts.places - ranges[numbers, :1]).T
        starts = np.clip(starts, 0, trimmed.lengths[numbers] - 1) // HOP * HOP
        return trimmed.windows(numbers, np.column_stack([starts, np.maximum(stops, starts + 1)]))

    def at_level(self, level: float) -> Clips:
        """Return the clips, each with the gain that brings it to `level` dB. Windows take their context's."""
        if self.contexts:
            return self.contexts.clips.at_level(level).windows(self.contexts.numbers, self.contexts.places)
        return Clips.apart([at_level(samples, level) for samples in self])

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.signal[start : start + length] for start, length in zip(self.starts, self.lengths))

    def frame_index(self, window: int) -> FrameIndex:
        """Find the frames of `window` samples that lie inside a clip. Every clip has at least one."""
        counts = np.maximum(1, (self.lengths - window) // HOP + 1)
        first = self.starts // HOP
        if len(self) == 1:
            return FrameIndex((first + np.arange(counts[0])) * HOP, np.zeros(1, np.int64), counts)
        size = len(self.signal) // HOP + 2
        opened = np.bincount(first, minlength=size)
        closed = np.bincount(first + counts, minlength=size)
        used = np.flatnonzero(np.cumsum(opened - closed))
        return FrameIndex(used * HOP, np.searchsorted(used, first), counts)


def _on_grid(samples: int) -> int:
    """Round up to whole frames."""
    return math.ceil(samples / HOP) * HOP


# Reading recordings into batches of bounded size.

BATCH_SAMPLES = 60 * RATE
MAX_GAP = 2 * RATE  # reading across a shorter gap is cheaper than opening the file again
SpanTimes = np.ndarray | None  # rows of (start, end) in seconds; None is the whole recording


class _Span(NamedTuple):
    """A span in samples, with its running number."""

    start: int
    stop: int
    number: int


class _Read(NamedTuple):
    """A stretch of a recording, and the spans in it, counted from its beginning."""

    samples: np.ndarray
    spans: list[_Span]


def batches(recordings: Iterable[tuple[Audio, SpanTimes]]) -> Iterator[tuple[np.ndarray, Clips]]:
    """Yield clips for every span, with each span's running number over all recordings. Small ones share a batch."""
    pending: list[_Read] = []
    pending_samples = 0
    first_number = 0
    for audio, spans in recordings:
        for read in _reads(audio, spans, first_number):
            pending.append(read)
            pending_samples += _on_grid(len(read.samples))
            if pending_samples >= BATCH_SAMPLES:
                yield _joined(pending)
                pending = []
                pending_samples = 0
        first_number += 1 if spans is None else len(spans)
    if pending:
        yield _joined(pending)


def whole(audio: Audio) -> np.ndarray:
    """Read a recording as one unit. A short file is opened only once."""
    head = audio.read(0, BATCH_SAMPLES)
    _check_length(audio, len(audio))
    return head if len(audio) <= BATCH_SAMPLES else audio.read()


def _check_length(audio: Audio, samples: int) -> None:
    if samples > MAX_UNIT_SECONDS * RATE:
        raise EmemeError(
            f"{audio.name}: a unit of {samples / RATE:.0f} s is longer than the limit of {MAX_UNIT_SECONDS} s;"
            " cut it into windows, or use vad or fixed units"
        )


def _reads(audio: Audio, spans: SpanTimes, first_number: int) -> Iterator[_Read]:
    """Read the stretches of a recording that hold its spans."""
    if spans is None:
        samples = whole(audio)
        yield _Read(samples, [_Span(0, len(samples), first_number)])
        return
    in_samples = []
    for number, (start_time, end_time) in enumerate(spans[:, :2].tolist(), first_number):
        start = round(start_time * RATE / HOP) * HOP
        stop = max(round(end_time * RATE), start + 1)
        _check_length(audio, stop - start)
        in_samples.append(_Span(start, stop, number))
    for group in _neighbours(in_samples):
        begin = group[0].start
        samples = audio.read(begin, max(span.stop for span in group))
        inside = [_Span(start - begin, min(stop - begin, len(samples)), number) for start, stop, number in group]
        yield _Read(samples, inside)


def _neighbours(spans: list[_Span]) -> Iterator[list[_Span]]:
    """Group the spans that one read serves."""
    group: list[_Span] = []
    reach = 0
    for span in sorted(spans, key=lambda span: span.start):
        if group:
            is_full = span.stop > reach and span.start - group[0].start > BATCH_SAMPLES
            if is_full or span.start > reach + MAX_GAP:
                yield group
                group = []
                reach = 0
        group.append(span)
        reach = max(reach, span.stop)
    if group:
        yield group


def _joined(reads: list[_Read]) -> tuple[np.ndarray, Clips]:
    """Join reads into one signal, each starting on the grid. Return the spans' numbers and their clips."""
    silence = np.zeros(HOP, np.float32)
    pieces = []
    rows = []
    position = 0
    for samples, spans in reads:
        rows += [(number, position + start, position + stop) for start, stop, number in spans]
        size = _on_grid(len(samples))
        pieces += [samples, silence[: size - len(samples)]]
        position += size
    numbers, starts, stops = np.array(rows).T
    signal = reads[0].samples if len(reads) == 1 else np.concatenate(pieces)  # one read may be long: spare its copy
    return numbers, Clips(signal, starts, stops)
