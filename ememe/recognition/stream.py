"""Recognition of audio as it arrives."""

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio import BlockReader
from ememe.errors import EmemeError
from ememe.recognition.channel_stream import Listener, NewVoice, listener_for
from ememe.recognition.pipeline import Pipeline
from ememe.recognition.results import Reporter, Result
from ememe.segmentation.live import LiveSegmenter
from ememe.speakers.choice import Choice, checked_choice

SHORTEST_PROVISIONAL = 0.3  # seconds


class Voice:
    """Cuts and labels one speaker's samples."""

    def __init__(
        self, segmenter: LiveSegmenter, pipeline: Pipeline, reporter: Reporter, provisional: float | None
    ) -> None:
        self._segmenter = segmenter
        self._pipeline = pipeline
        self._reporter = reporter
        self._provisional = provisional
        self._last_provisional = 0.0

    def advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        results = []
        if spans := self._segmenter.feed(samples, last):
            results += self._reporter.results(self._pipeline.label_speech(spans))
        if self._is_provisional_due():
            self._last_provisional = self._segmenter.now
            early = self._pipeline.label_speech(self._segmenter.open_unit(), is_provisional=True)
            results += [Result({**result, "provisional": True}) for result in self._reporter.results(early)]
        return results

    def _is_provisional_due(self) -> bool:
        since, now = self._segmenter.open_since, self._segmenter.now
        if self._provisional is None or since is None:
            return False
        return now - since >= SHORTEST_PROVISIONAL and now - max(since, self._last_provisional) >= self._provisional


class Stream:
    """Takes blocks of samples, and returns each unit's result as soon as the unit ends. See `Recognizer.stream`."""

    def __init__(self, rate: float, channels: Choice, new_voice: NewVoice) -> None:
        self._reader = BlockReader(rate)
        self._channels = checked_choice(channels)
        self._new_voice = new_voice
        self._listener: Listener | None = None  # until samples show how many channels there are
        self._is_closed = False

    def feed(self, samples: ArrayLike | bytes) -> list[Result]:
        """Take any number of samples, as floats or 16-bit PCM. Return the results of the units that they complete."""
        if self._is_closed:
            raise EmemeError("the stream is closed; open another with Recognizer.stream")
        return self._advance(self._reader.feed(samples), last=False)

    def close(self) -> list[Result]:
        """End the stream, and return the results of its last units."""
        if self._is_closed:
            return []
        self._is_closed = True
        return self._advance(self._reader.close(), last=True)

    def _advance(self, samples: np.ndarray, last: bool) -> list[Result]:
        if self._listener is None:
            if not len(samples):
                return []
            self._listener = listener_for(self._channels, samples.shape[1], self._new_voice)
        return self._listener.advance(samples, last)
