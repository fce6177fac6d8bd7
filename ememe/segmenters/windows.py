"""What episodes are decoded from: sliding windows over each turn, and cues for where a boundary may fall.

With the neural detector, a phrase is analysed in contexts of a few seconds, and each window pools some of its context's
frames. A context is then a span too, and comes before its windows.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ememe.audio import Audio, read_blocks
from ememe.segmenters.energy import FRAMES_PER_SECOND, LevelMeter
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speech import Speech, SpokenAudio

PHRASE_PAUSE = 0.4  # seconds that end a phrase
CONTEXT_LENGTH = 5  # in windows
CONTEXT_OVERLAP = 4 / 3  # so speech is analysed under 1.4 times

STEP = 0.05  # seconds between the times at which a boundary may fall
FRAMES_PER_STEP = round(STEP * FRAMES_PER_SECOND)
DEEP_DIP = 40.0  # dB below the speech around it, at which a dip counts as silence
NEAR_PAUSE = 0.4  # seconds of speech, across which a boundary moves into a pause


def sliding_windows(duration: float, window: float, hop: float) -> np.ndarray:
    """Return windows that cover all of `duration`. The last one ends with it."""
    last_start = max(0.0, np.floor((duration - window) * 100 + 1e-6) / 100)
    starts = np.unique(np.append(np.arange(0, last_start, hop), last_start).round(2))
    return np.column_stack([starts, np.minimum(starts + window, duration)])


def windows_in_contexts(turn: Speech, window: float, hop: float) -> tuple[np.ndarray, np.ndarray]:
    """Return a turn's contexts and windows, and the context of each. `window` and `hop` count seconds of speech."""
    overlap = CONTEXT_OVERLAP * window
    # Where contexts overlap, windows keep off their edges, and the two contexts' windows just continue each other.
    margin = round((overlap - max(0.0, window - hop)) / 2, 2)
    times, contexts = [], []
    for start, end in turn.to_spoken(turn.between_pauses(PHRASE_PAUSE)):
        for context in start + _overlapping(end - start, CONTEXT_LENGTH * window, overlap):
            first = context[0] + margin if context[0] > start else start
            last = context[1] - margin if context[1] < end - 1e-6 else context[1]
            windows = first + sliding_windows(last - first, window, hop)
            spans = [context, *windows] if len(windows) > 1 else [context]
            times += spans
            contexts += [context] * len(spans)
    order = np.argsort(np.array(times)[:, 0].round(7), kind="stable")
    return turn.to_recorded(np.array(times)[order]), turn.to_recorded(np.array(contexts)[order])


def _overlapping(duration: float, length: float, overlap: float) -> np.ndarray:
    """Cover `duration` with equal spans of about `length`."""
    count = max(1, round((duration - overlap) / (length - overlap)))
    starts = np.linspace(0, duration - overlap, count + 1).round(2)
    return np.column_stack([starts[:-1], np.append((starts[1:-1] + overlap).round(2), duration)])


class Contexts:
    """Tells which of some spans are contexts, and which are windows in them. A short context is its own window."""

    def __init__(self, spans: Spans) -> None:
        places = np.column_stack([spans.sources, spans.context_times])
        self.numbers = np.unique(places, axis=0, return_inverse=True)[1].ravel()  # of each span's context
        is_context = (np.abs(spans.feature_times - spans.context_times) < 1e-6).all(axis=1)
        self.rows = np.flatnonzero(is_context)[np.argsort(self.numbers[is_context])]  # of each context's own span
        self.is_window = ~is_context | (np.bincount(self.numbers) == 1)[self.numbers]


def windows_by_turn(spans: Spans) -> list[np.ndarray]:
    """Return the numbers of each turn's windows. Spans must be in the order of time, and offsets grow within a turn."""
    has_moved = np.diff(spans.feature_times[:, 0]) != 0
    starts_turn = (has_moved & (np.diff(spans.offsets) <= 0)) | (np.diff(spans.sources) != 0)
    is_window = Contexts(spans).is_window
    return [rows[is_window[rows]] for rows in np.split(np.arange(len(spans)), np.flatnonzero(starts_turn) + 1)]


class WindowedTurn(NamedTuple):
    """One turn's windows, and cues for its boundaries. All times are the spoken time of `analysed`."""

    analysed: Speech
    windows: np.ndarray
    loudness: np.ndarray  # at the start of each step: 0 in a deep dip, 1 at a peak
    quietest: np.ndarray  # for each step, the pause or the lowest level near its start
    word_edges: np.ndarray  # half-way between neighbouring words, if the words are known

    @property
    def start(self) -> float:
        return self.windows[0, 0]

    @property
    def end(self) -> float:
        return self.windows[-1, 1]


def measure_turn(recording: Recording, analysed: Speech, windows: np.ndarray) -> WindowedTurn:
    """Find the dips, pauses and words of the turn that some windows cover."""
    spoken = analysed.to_spoken(windows)
    start, end = spoken[0, 0], spoken[-1, 1]
    steps = np.arange(max(1, round((end - start) / STEP)))
    depth = _depth_below_peaks(SpokenAudio(recording.audio, analysed), start, end)
    near = (steps[:, None] * FRAMES_PER_STEP + np.arange(-2, 3)).clip(0, len(depth) - 1)
    deepest = near[steps, depth[near].argmax(1)]
    loudness = 1 - (depth[deepest] / DEEP_DIP).clip(0, 1)
    quietest = start + deepest / FRAMES_PER_SECOND
    for pause in analysed.to_spoken(analysed.within(windows[0, 0], windows[-1, 1]).stretches[1:, 0]):
        first, stop = np.round((pause - start + np.array([-NEAR_PAUSE, NEAR_PAUSE])) / STEP).astype(int)
        quietest[max(first, 0) : stop + 1] = pause
    return WindowedTurn(analysed, spoken, loudness, quietest, _word_edges(recording, analysed, start, end))


def _depth_below_peaks(audio: Audio, start: float, end: float) -> np.ndarray:
    """Measure how many dB each frame lies below the loudest one within half a second."""
    meter = LevelMeter()
    blocks = [meter.feed(block) for block in read_blocks(audio, start, end)]
    levels = np.concatenate([np.zeros(0), *blocks])[1:]  # the meter's smoothing lags by one frame
    if not len(levels):
        return np.zeros(1)
    padded = np.pad(levels, FRAMES_PER_SECOND // 2, "edge")
    return sliding_window_view(padded, FRAMES_PER_SECOND + 1).max(1) - levels


def _word_edges(recording: Recording, analysed: Speech, start: float, end: float) -> np.ndarray:
    ((first, last),) = analysed.to_recorded(np.array([[start, end]]))
    words = [word for word in recording.words if word.end > first and word.start < last]
    return analysed.to_spoken(np.sort([(before.end + after.start) / 2 for before, after in zip(words, words[1:])]))
