"""Turns of speech, and the sliding windows inside them that episodes are decoded from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ememe.annotation import TURN_PAUSE
from ememe.audio import RATE
from ememe.segmentation.base import Segmenter
from ememe.segmentation.spans import Recording, Spans
from ememe.segmentation.speech import Speech
from ememe.segmentation.vad import detect_speech

LONGEST_PIECE = 60  # seconds that the energy detector follows at once; longer speech is joined again


def find_turns(recording: Recording, start: float, end: float, is_neural: bool) -> np.ndarray:
    """Find the speech between pauses of a second or more."""
    if is_neural:
        return recording.speech.within(start, end).between_pauses(TURN_PAUSE)
    return Speech(detect_speech(recording.audio, start, end, TURN_PAUSE, LONGEST_PIECE)).between_pauses(TURN_PAUSE)


def heard_in(recording: Recording, skips_pauses: bool) -> Speech:
    """Return the time that a recording's windows hear: its speech, or else all of it."""
    return recording.speech if skips_pauses else Speech([0, len(recording.audio) / RATE])


def sliding_windows(duration: float, window: float, hop: float) -> np.ndarray:
    """Return windows that cover all of `duration`. The last one ends with it."""
    last_start = max(0.0, np.floor((duration - window) * 100 + 1e-6) / 100)
    starts = np.unique(np.append(np.arange(0, last_start, hop), last_start).round(2))
    return np.column_stack([starts, np.minimum(starts + window, duration)])


@dataclass
class WindowSegmenter(Segmenter):
    """With the neural detector, `window` and `hop` count seconds of speech, so a window may reach across a pause."""

    window: float
    hop: float
    is_neural: bool

    def segment(self, recording: Recording) -> Iterator[Spans]:
        for windows in self.windows_by_turn(recording, 0.0, len(recording.audio) / RATE):
            yield replace(Spans.of(recording, windows), offsets=windows[:, 0] - windows[0, 0])

    def windows_by_turn(self, recording: Recording, start: float, end: float) -> Iterator[np.ndarray]:
        """Yield the windows of each turn of speech between two times."""
        heard = heard_in(recording, self.is_neural)
        for turn_start, turn_end in heard.to_spoken(find_turns(recording, start, end, self.is_neural)):
            yield heard.to_recorded(turn_start + sliding_windows(turn_end - turn_start, self.window, self.hop))
