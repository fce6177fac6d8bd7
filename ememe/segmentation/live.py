"""Cutting audio as it arrives. A file is cut in the same way, so that it gives a stream's units."""

from collections import deque
from collections.abc import Callable, Iterator
from typing import Protocol

import numpy as np

from ememe.audio import RATE, AudioArray, read_blocks
from ememe.segmentation.base import Segmenter
from ememe.segmentation.detector import SpeechDetector
from ememe.segmentation.spans import Recording, Spans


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


class LiveSegmenter(Segmenter):
    """Cuts one stream, and holds no more audio than its open unit needs. Spans are valid until the next `feed`.

    A unit is given out once the detector has settled which of it is speech.
    """

    def __init__(self, make_cutter: Callable[[SpeechDetector], Cutter]) -> None:
        self._detector = SpeechDetector()
        self._cutter = make_cutter(self._detector)
        self._waiting = np.zeros((0, 2))
        self._audio = RecentAudio("the stream")

    def segment(self, recording: Recording) -> Iterator[Spans]:
        self._audio.name = recording.audio.name
        for block in read_blocks(recording.audio):
            if spans := self.feed(block):
                yield spans
        if spans := self.feed(np.zeros(0, np.float32), last=True):
            yield spans

    def feed(self, samples: np.ndarray, last: bool = False) -> Spans | None:
        """Return the units that these samples complete, if any."""
        needed_from = self._waiting[0, 0] if len(self._waiting) else self._cutter.needed_from
        self._audio.forget_before(round(needed_from * RATE))
        self._detector.forget_before(needed_from)
        self._audio.append(samples)
        self._detector.feed(samples, last)
        times = np.vstack([self._waiting, self._cutter.feed(samples, last)])
        is_settled = times[:, 1] <= self._detector.settled
        self._waiting = times[~is_settled]
        return self._spans(times[is_settled]) if is_settled.any() else None

    @property
    def now(self) -> float:
        return len(self._audio) / RATE

    @property
    def open_since(self) -> float | None:
        return None if len(self._waiting) else self._cutter.open_since

    def open_unit(self) -> Spans:
        """Return the unit that has not ended yet, as far as it has come."""
        return self._spans(np.array([[self.open_since, self.now]]))

    def _spans(self, times: np.ndarray) -> Spans:
        return Spans.of(Recording(self._audio, known_speech=self._detector.speech), times)
