"""Turns of speech, and the sliding windows inside them that episodes are decoded from."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ememe.audio import RATE
from ememe.formats.annotations import TURN_PAUSE
from ememe.segmenters.energy import detect_speech
from ememe.segmenters.spans import Recording, Segmenter, Spans
from ememe.segmenters.speech import Speech

CLEAR_PAUSE = 0.4  # seconds; it ends a phrase
PIECE_LENGTH = 5  # in windows
PIECE_OVERLAP = 4 / 3  # so speech is analysed under 1.4 times
LONGEST_STRETCH = 60  # seconds that the energy detector follows at once; longer speech is joined again


def find_turns(
    recording: Recording, start: float, end: float, is_neural: bool, pause: float = TURN_PAUSE
) -> np.ndarray:
    """Find the speech between pauses of at least `pause` seconds."""
    if is_neural:
        return recording.speech.within(start, end).between_pauses(pause)
    return Speech(detect_speech(recording.audio, start, end, TURN_PAUSE, LONGEST_STRETCH)).between_pauses(pause)


def heard_in(recording: Recording, skips_pauses: bool) -> Speech:
    """Return the time that a recording's windows hear: its speech, or else all of it."""
    return recording.speech if skips_pauses else Speech([0, len(recording.audio) / RATE])


def sliding_windows(duration: float, window: float, hop: float) -> np.ndarray:
    """Return windows that cover all of `duration`. The last one ends with it."""
    last_start = max(0.0, np.floor((duration - window) * 100 + 1e-6) / 100)
    starts = np.unique(np.append(np.arange(0, last_start, hop), last_start).round(2))
    return np.column_stack([starts, np.minimum(starts + window, duration)])


def overlapping_pieces(duration: float, length: float, overlap: float) -> np.ndarray:
    """Cover `duration` with equal pieces of about `length`."""
    count = max(1, round((duration - overlap) / (length - overlap)))
    starts = np.linspace(0, duration - overlap, count + 1).round(2)
    return np.column_stack([starts[:-1], np.append((starts[1:-1] + overlap).round(2), duration)])


@dataclass
class WindowSegmenter(Segmenter):
    """Cuts turns into windows.

    With the neural detector, `window` and `hop` count seconds of speech. Each phrase is then cut into pieces, which
    are analysed once, and each piece is a span before its windows.
    """

    window: float
    hop: float
    is_neural: bool
    turn_pause: float

    def segment(self, recording: Recording) -> Iterator[Spans]:
        for times, pieces in self.windows_by_turn(recording, 0.0, len(recording.audio) / RATE):
            yield replace(Spans.of(recording, times), offsets=times[:, 0] - times[0, 0], context_times=pieces)

    def windows_by_turn(
        self, recording: Recording, start: float, end: float
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the spans of each turn of speech between two times, and the piece of each."""
        for turn_start, turn_end in find_turns(recording, start, end, self.is_neural, self.turn_pause):
            if self.is_neural:
                yield self._pieces_and_windows(recording.speech.within(turn_start, turn_end))
            else:
                windows = (turn_start + sliding_windows(turn_end - turn_start, self.window, self.hop)).round(7)
                yield windows, windows

    def _pieces_and_windows(self, turn: Speech) -> tuple[np.ndarray, np.ndarray]:
        overlap = PIECE_OVERLAP * self.window
        # Where pieces overlap, windows keep off their edges, and the two pieces' windows just continue each other.
        margin = round((overlap - max(0.0, self.window - self.hop)) / 2, 2)
        times, pieces = [], []
        for start, end in turn.to_spoken(turn.between_pauses(CLEAR_PAUSE)):
            for piece in start + overlapping_pieces(end - start, PIECE_LENGTH * self.window, overlap):
                first = piece[0] + margin if piece[0] > start else start
                last = piece[1] - margin if piece[1] < end - 1e-6 else piece[1]
                windows = first + sliding_windows(last - first, self.window, self.hop)
                spans = [piece, *windows] if len(windows) > 1 else [piece]
                times += spans
                pieces += [piece] * len(spans)
        order = np.argsort(np.array(times)[:, 0].round(7), kind="stable")
        return turn.to_recorded(np.array(times)[order]), turn.to_recorded(np.array(pieces)[order])
