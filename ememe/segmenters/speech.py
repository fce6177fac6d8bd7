"""When someone speaks in a recording, and the recording without its pauses."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio import RATE, Audio, AudioArray

SPEECH_TABLE = "reco2speech"  # in a Kaldi data directory
LEAST_SPEECH = 0.25  # seconds that a unit needs, or that share of it if it lasts under a second
LONGEST_SKIP = 2 * RATE  # reading across a shorter pause is cheaper than reading twice


class Speech:
    """Stretches of speech, as rows of start and end in the order of time. They do not overlap.

    Besides the recording's own time there is spoken time, a clock that stands still in pauses.
    """

    def __init__(self, stretches: ArrayLike) -> None:
        self.stretches = np.asarray(stretches, float).reshape(-1, 2)

    @cached_property
    def _spoken_edges(self) -> np.ndarray:
        return np.append(0, np.diff(self.stretches).cumsum()).round(7)

    @classmethod
    def union(cls, stretches: ArrayLike) -> Speech:
        """Join stretches that come in any order, and may overlap."""
        rows = np.array(stretches, float).reshape(-1, 2)
        rows = rows[np.argsort(rows[:, 0])]
        rows[:, 1] = np.maximum.accumulate(rows[:, 1])
        return cls(cls(rows).between_pauses(1 / RATE))

    @property
    def seconds(self) -> float:
        return float(self._spoken_edges[-1])

    def within(self, start: float, end: float) -> Speech:
        """Return what lies between two times."""
        first = np.searchsorted(self.stretches[:, 1], start, "right")
        stop = np.searchsorted(self.stretches[:, 0], end)
        return Speech(self.stretches[first:stop].clip(start, end))

    def between_pauses(self, min_pause: float) -> np.ndarray:
        """Join the stretches that no pause of `min_pause` separates."""
        if not len(self.stretches):
            return self.stretches
        starts, ends = self.stretches.T
        is_break = starts[1:] - ends[:-1] >= min_pause - 1e-6
        return np.column_stack([starts[np.append(True, is_break)], ends[np.append(is_break, True)]])

    def to_spoken(self, times: np.ndarray) -> np.ndarray:
        """Count the seconds of speech before each time."""
        if not len(self.stretches):
            return np.zeros_like(times)
        numbers = np.maximum(np.searchsorted(self.stretches[:, 0], times, "right") - 1, 0)
        starts, ends = self.stretches[numbers, 0], self.stretches[numbers, 1]
        return (self._spoken_edges[numbers] + np.clip(times, starts, ends) - starts).round(7)

    def to_recorded(self, spans: np.ndarray) -> np.ndarray:
        """Turn spans of spoken time into the recording's. None of them starts or ends with a pause."""
        joints = self._spoken_edges[1:-1]
        spans = spans.round(7)
        numbers = np.column_stack([np.searchsorted(joints, spans[:, 0], "right"), np.searchsorted(joints, spans[:, 1])])
        return (self.stretches[numbers, 0] + spans - self._spoken_edges[numbers]).round(7)

    def seconds_in(self, spans: np.ndarray) -> np.ndarray:
        """Count the seconds of speech in each span."""
        return np.diff(self.to_spoken(spans))[:, 0]

    def is_in(self, spans: np.ndarray) -> np.ndarray:
        """Tell which spans hold enough speech to be labelled."""
        seconds = self.seconds_in(spans)
        return (seconds > 0) & (seconds >= LEAST_SPEECH * np.minimum(1, np.diff(spans)[:, 0]) - 1e-6)

    def to_text(self) -> str:
        """Write the edges on one line, for a Kaldi table."""
        return " ".join(map(str, self.stretches.ravel().tolist()))

    @classmethod
    def from_text(cls, text: str) -> Speech:
        return cls([float(edge) for edge in text.split()])


class SpokenAudio(AudioArray):
    """A recording without its pauses. Positions count spoken time."""

    def __init__(self, audio: Audio, speech: Speech) -> None:
        self.name = audio.name
        self._audio = audio
        self._speech = speech

    def __len__(self) -> int:
        return round(self._speech.seconds * RATE)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        stop = len(self) if stop is None else min(stop, len(self))
        if stop <= start:
            return np.zeros(0, np.float32)
        (recorded,) = self._speech.to_recorded(np.array([[start, stop]]) / RATE)
        stretches = (self._speech.within(*recorded).stretches * RATE).round().astype(int)
        pieces = []
        for near in np.split(stretches, np.flatnonzero(stretches[1:, 0] - stretches[:-1, 1] > LONGEST_SKIP) + 1):
            begin = int(near[0, 0])
            samples = self._audio.read(begin, int(near[-1, 1]))
            pieces += [samples[first:last] for first, last in near - begin]
        return np.concatenate(pieces)
