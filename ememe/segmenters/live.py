"""Cutting audio as it arrives. A file is cut in the same way, so that it gives a stream's units."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from ememe.audio import RATE, AudioArray, read_blocks
from ememe.segmenters.neural import SpeechTracker
from ememe.segmenters.spans import Recording, Spans


class Cutter(Protocol):
    """Decides causally where units start and end. Times are seconds from the first sample."""

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """Return the start and end of each unit that these samples complete."""

    @property
    def open_since(self) -> float | None:
        """The start of the unit that has not ended yet."""

    @property
    def needed_from(self) -> float:
        """No later unit starts before this time."""

    @property
    def due(self) -> float:
        """No unit is complete before the samples reach this time."""


class RecentAudio(AudioArray):
    """The latest samples of a stream, read by their positions in the whole stream."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._blocks = deque[np.ndarray]()
        self._first = 0  # the position of the first sample that is kept
        self._length = 0

    def __len__(self) -> int:
        return self._length

    def append(self, samples: np.ndarray) -> None:
        if len(samples):
            self._blocks.append(samples)
            self._length += len(samples)

    def forget_before(self, position: int) -> None:
        while self._blocks and self._first + len(self._blocks[0]) <= position:
            self._first += len(self._blocks.popleft())

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        stop = self._length if stop is None else stop
        return np.concatenate(self._blocks)[start - self._first : stop - self._first]


class LiveSegmenter:
    """Cuts one stream, and holds no more audio than its open unit needs. Spans are valid until the next `feed`.

    A unit is given out once the tracker has settled which of it is speech. Samples are analysed only when a unit may
    have ended, since a few blocks take little more time than one.
    """

    def __init__(self, make_cutter: Callable[[SpeechTracker], Cutter]) -> None:
        self._tracker = SpeechTracker()
        self._cutter = make_cutter(self._tracker)
        self._waiting = np.zeros((0, 2))
        self._audio = RecentAudio("the stream")
        self._unanalysed: list[np.ndarray] = []

    def segment(self, recording: Recording) -> Iterator[Spans]:
        """Cut a whole recording as if it were a stream."""
        self._audio.name = recording.audio.name
        for block in read_blocks(recording.audio):
            if spans := self.feed(block):
                yield spans
        if spans := self.feed(np.zeros(0, np.float32), last=True):
            yield spans

    def feed(self, samples: np.ndarray, last: bool = False) -> Spans | None:
        """Return the units that these samples complete, if any."""
        self._audio.append(samples)
        self._unanalysed.append(samples)
        if last or len(self._waiting) or self.now >= self._cutter.due:
            return self._analyse(last)
        return None

    def _analyse(self, last: bool) -> Spans | None:
        samples = np.concatenate(self._unanalysed)
        self._unanalysed.clear()
        needed_from = self._waiting[0, 0] if len(self._waiting) else self._cutter.needed_from
        self._audio.forget_before(round(needed_from * RATE))
        self._tracker.forget_before(needed_from)
        self._tracker.feed(samples, last)
        times = np.concatenate([self._waiting, self._cutter.feed(samples, last)])
        if not len(times):
            return None
        is_settled = times[:, 1] <= self._tracker.settled
        self._waiting = times[~is_settled]
        return self._spans(times[is_settled]) if is_settled.any() else None

    @property
    def now(self) -> float:
        return len(self._audio) / RATE

    @property
    def open_since(self) -> float | None:
        if self._unanalysed:
            self._analyse(last=False)  # no unit is due
        return None if len(self._waiting) else self._cutter.open_since

    def open_unit(self) -> Spans:
        """Return the unit that has not ended yet, as far as it has come."""
        return self._spans(np.array([[self.open_since, self.now]]))

    def _spans(self, times: np.ndarray) -> Spans:
        return Spans.of(Recording(self._audio, known_speech=self._tracker.speech), times)


class FixedCutter:
    """Cuts every `length` seconds. With `join`, a unit waits until no remainder can be left to join it.

    A remainder under `shortest` seconds is no unit, unless it is the only one.
    """

    def __init__(self, length: float, join: bool, shortest: float = 0.0) -> None:
        self._length = round(length * RATE)
        self._join = join
        self._shortest = round(shortest * RATE)
        self._start = 0  # of the open unit
        self._received = 0

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        return self.advance(len(samples), last)

    def advance(self, sample_count: int, last: bool) -> np.ndarray:
        """Do as `feed`, given only the number of samples."""
        self._received += sample_count
        complete = (self._received - self._start) // self._length
        if self._join:
            complete = max(0, complete - 1)
        edges = [self._start + self._length * i for i in range(complete + 1)]
        remainder = self._received - edges[-1]
        if last and remainder > 0 and (remainder >= self._shortest or edges[-1] == 0):
            edges.append(self._received)
        self._start = self._received if last else edges[-1]
        return np.column_stack([edges[:-1], edges[1:]]) / RATE

    @property
    def open_since(self) -> float | None:
        return self.needed_from if self._received > self._start else None

    @property
    def needed_from(self) -> float:
        return self._start / RATE

    @property
    def due(self) -> float:
        return (self._start + self._length) / RATE
