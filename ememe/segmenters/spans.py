"""What travels along the chain: recordings, and spans of time in them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ememe.audio import Audio
from ememe.formats.annotations import Word
from ememe.segmenters.neural import find_speech
from ememe.segmenters.speech import Speech


@dataclass
class Recording:
    """Audio, with whatever is known of what is said in it."""

    audio: Audio
    words: Sequence[Word] = ()
    text: str | None = None
    known_speech: Speech | None = None

    @property
    def speech(self) -> Speech:
        """When someone speaks. Unless that is known, the detector runs at first use."""
        if self.known_speech is None:
            self.known_speech = find_speech(self.audio)
        return self.known_speech


@dataclass
class Spans:
    """Spans of time in one recording or several. Every array has a row for each span, and times are in seconds."""

    recordings: Sequence[Recording]
    sources: np.ndarray  # the number of its recording
    feature_times: np.ndarray  # start and end of what its features describe
    scored_times: np.ndarray  # start and end of what its label is for; the features of `word3` describe more
    offsets: np.ndarray  # from the start of its turn
    texts: np.ndarray
    speakers: np.ndarray  # numbers; spans with the same one are the same person
    context_times: np.ndarray  # start and end of what is analysed at once; a window pools some of those frames

    @classmethod
    def of(cls, recording: Recording, times: np.ndarray) -> Spans:
        """Make spans of one recording and one speaker, with no text."""
        zeros = np.zeros(len(times), np.int64)
        texts = np.full(len(times), "", object)
        return cls([recording], zeros, times, times, np.zeros(len(times)), texts, zeros, times)

    def __len__(self) -> int:
        return len(self.feature_times)

    @property
    def durations(self) -> np.ndarray:
        return self.feature_times[:, 1] - self.feature_times[:, 0]

    def take(self, rows: np.ndarray) -> Spans:
        """Select spans by their numbers, or by a mask."""
        return Spans(
            self.recordings,
            self.sources[rows],
            self.feature_times[rows],
            self.scored_times[rows],
            self.offsets[rows],
            self.texts[rows],
            self.speakers[rows],
            self.context_times[rows],
        )

    def with_times(self, times: np.ndarray) -> Spans:
        return replace(self, feature_times=times, scored_times=times, context_times=times)

    def by_recording(self) -> Iterator[tuple[Recording, np.ndarray]]:
        """Yield each recording that has spans, with their numbers."""
        order = np.argsort(self.sources, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(self.sources[order])) + 1):
            if len(rows):
                yield self.recordings[self.sources[rows[0]]], rows
