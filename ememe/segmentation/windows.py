"""Turns of speech, and the sliding windows inside them that episodes are decoded from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ememe.annotation import TURN_PAUSE
from ememe.audio import RATE, Audio
from ememe.segmentation.base import Segmenter
from ememe.segmentation.spans import Recording, Spans
from ememe.segmentation.vad import detect_speech

LONGEST_PIECE = 60  # seconds that the detector follows at once; longer speech is joined again


def find_turns(audio: Audio, start: float, end: float) -> np.ndarray:
    """Find the speech between pauses of a second or more."""
    speech = detect_speech(audio, start, end, TURN_PAUSE, LONGEST_PIECE)
    if not len(speech):
        return speech
    ends_turn = speech[1:, 0] - speech[:-1, 1] >= TURN_PAUSE
    return np.column_stack([speech[np.append(True, ends_turn), 0], speech[np.append(ends_turn, True), 1]])


def sliding_windows(duration: float, window: float, hop: float) -> np.ndarray:
    """Return windows that cover all of `duration`. The last one ends with it."""
    last_start = max(0.0, np.floor((duration - window) * 100 + 1e-6) / 100)
    starts = np.unique(np.append(np.arange(0, last_start, hop), last_start).round(2))
    return np.column_stack([starts, np.minimum(starts + window, duration)])


@dataclass
class WindowSegmenter(Segmenter):
    window: float
    hop: float

    def segment(self, recording: Recording) -> Iterator[Spans]:
        for windows in self.windows_by_turn(recording.audio, 0.0, len(recording.audio) / RATE):
            yield replace(Spans.of(recording, windows), offsets=windows[:, 0] - windows[0, 0])

    def windows_by_turn(self, audio: Audio, start: float, end: float) -> Iterator[np.ndarray]:
        """Yield the windows of each turn of speech between two times."""
        for turn_start, turn_end in find_turns(audio, start, end):
            yield (turn_start + sliding_windows(turn_end - turn_start, self.window, self.hop)).round(7)
