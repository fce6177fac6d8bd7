"""The first part of the chain: from samples to spans."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator

import numpy as np

from ememe.audio import RATE
from ememe.segmentation.spans import Recording, Spans


class Segmenter(ABC):
    @abstractmethod
    def segment(self, recording: Recording) -> Iterator[Spans]:
        """Yield a recording's spans in the order of time, some at a time."""


class WholeRecordingSegmenter(Segmenter):
    """Asks `find_spans(recording, start, end)` for all spans at once."""

    def __init__(self, find_spans: Callable[[Recording, float, float], np.ndarray]) -> None:
        self._find_spans = find_spans

    def segment(self, recording: Recording) -> Iterator[Spans]:
        yield Spans.of(recording, self._find_spans(recording, 0.0, len(recording.audio) / RATE))
