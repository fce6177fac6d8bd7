"""Voice activity by energy alone, causal and relative to the noise floor. Recipes and streams share it."""

import numpy as np

from ememe.audio import HOP, RATE, Audio, read_blocks
from ememe.kernels import kernel

FRAMES_PER_SECOND = RATE // HOP
SILENCE_DB = -90.0  # one step of 16-bit audio; digital silence counts as this
MARGIN_DB = 10.0  # speech lies this far above the floor
RANGE_DB = 40.0  # and no further than this below its own peak
FLOOR_FRAMES = 500  # the floor is the lowest level of the last 5 s
LOOK_BACK = 100  # speech at the very start shows only once the level has dipped
MIN_SPEECH = 8  # frames; fewer are a click
SMOOTHING = 3


@kernel()
def speech_threshold(floor: float, peak: float) -> float:
    return max(floor + MARGIN_DB, peak - RANGE_DB)


@kernel(fastmath={"reassoc"})
def _powers(samples: np.ndarray) -> np.ndarray:
    powers = np.empty(len(samples) // HOP)
    for t in range(len(powers)):
        frame = samples[t * HOP :]
        total = squares = 0.0
        for i in range(HOP):
            total += frame[i]
            squares += np.float64(frame[i]) ** 2
        powers[t] = squares / HOP - (total / HOP) ** 2
    return powers


class LevelMeter:
    """The level in dB of each 10 ms, averaged with the two before it, for audio that comes in any block size."""

    def __init__(self) -> None:
        self._samples = np.zeros(0, np.float32)
        self._powers = np.zeros(0)

    def feed(self, samples: np.ndarray) -> np.ndarray:
        samples = np.concatenate([self._samples, samples])
        self._samples = samples[len(samples) // HOP * HOP :]
        new = _powers(samples)
        if not len(new):
            return new
        powers = np.concatenate([self._powers if len(self._powers) else np.full(SMOOTHING - 1, new[0]), new])
        self._powers = powers[1 - SMOOTHING :]
        smooth = (powers[2:] + powers[1:-1] + powers[:-2]) / SMOOTHING
        return 10 * np.log10(np.maximum(smooth, 10 ** (SILENCE_DB / 10)))


# The detector's state, in frames: the next to read, the open unit's start (-1: none), the end of its speech,
# the end of the previous unit, and where the floor and the open unit's peak lie.
_NOW, _START, _END, _FREE, _FLOOR_AT, _PEAK_AT = range(6)


@kernel()
def _close(history: np.ndarray, state: np.ndarray, units: np.ndarray, count: int, longest: int) -> int:
    """Trim the open unit by what is now known of floor and peak. Noise that merely grew louder vanishes here."""
    size = len(history)
    threshold = speech_threshold(history[state[_FLOOR_AT] % size], history[state[_PEAK_AT] % size])
    first = last = -1
    speech = 0
    for t in range(max(state[_FREE], state[_START] - LOOK_BACK, state[_END] - longest), state[_END]):
        if history[t % size] > threshold:
            first, last, speech = first if speech else t, t, speech + 1
    state[_START], state[_FREE] = -1, state[_END]
    if speech < MIN_SPEECH:
        return count
    units[count, 0], units[count, 1] = first, last + 1
    return count + 1


@kernel()
def _detect(
    levels: np.ndarray, history: np.ndarray, state: np.ndarray, min_pause: int, longest: int, flush: bool
) -> np.ndarray:
    units, count, size = np.empty((len(levels) // MIN_SPEECH + 3, 2), np.int64), 0, len(history)
    for level in levels:
        now = state[_NOW]
        history[now % size] = level
        state[_NOW] += 1
        # Once a unit has ended the floor is known, and a fall, as when the microphone is muted, makes no noise speech.
        looks_back = level < history[state[_FLOOR_AT] % size] and state[_FREE] == 0
        if level <= history[state[_FLOOR_AT] % size]:
            state[_FLOOR_AT] = now
        elif state[_FLOOR_AT] <= now - FLOOR_FRAMES:
            state[_FLOOR_AT] = now
            for t in range(now - FLOOR_FRAMES + 1, now):
                if history[t % size] < history[state[_FLOOR_AT] % size]:
                    state[_FLOOR_AT] = t
        floor = history[state[_FLOOR_AT] % size]
        for t in range(max(0, now - LOOK_BACK) if looks_back else now, now + 1):
            is_open = state[_START] >= 0
            peak = history[state[_PEAK_AT] % size] if is_open else floor
            if history[t % size] > speech_threshold(floor, peak):
                if not is_open:
                    state[_START] = state[_PEAK_AT] = t
                elif history[t % size] > peak:
                    state[_PEAK_AT] = t
                state[_END] = max(state[_END], t + 1)
        if state[_START] >= 0 and (now + 1 - state[_END] >= min_pause or now + 1 - state[_START] >= longest):
            count = _close(history, state, units, count, longest)
    if flush and state[_START] >= 0:
        count = _close(history, state, units, count, longest)
    return units[:count]


class VoiceDetector:
    """Feed it samples; it returns (start, end) in seconds of each unit that a pause or `max_length` has closed."""

    def __init__(self, min_pause: float, max_length: float) -> None:
        self._limits = round(min_pause * FRAMES_PER_SECOND), round(max_length * FRAMES_PER_SECOND)
        self._meter = LevelMeter()
        self._history = np.zeros(self._limits[1] + FLOOR_FRAMES + 2 * LOOK_BACK)
        self._state = np.array([0, -1, 0, 0, 0, 0])

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        units = _detect(self._meter.feed(samples), self._history, self._state, *self._limits, last)
        return units / FRAMES_PER_SECOND

    @property
    def open_since(self) -> float | None:
        return None if self._state[_START] < 0 else int(self._state[_START]) / FRAMES_PER_SECOND

    @property
    def needed_from(self) -> float:
        """No later unit starts before this time."""
        start = self._state[_NOW] if self._state[_START] < 0 else self._state[_START]
        return int(max(self._state[_FREE], start - 2 * LOOK_BACK)) / FRAMES_PER_SECOND


def detect_speech(audio: Audio, start: float, end: float, min_pause: float, max_length: float) -> np.ndarray:
    """The units between two times of a recording."""
    detector = VoiceDetector(min_pause, max_length)
    found = [detector.feed(block) for block in read_blocks(audio, start, end)]
    return (np.vstack([*found, detector.feed(np.zeros(0, np.float32), last=True)]) + start).round(7)
