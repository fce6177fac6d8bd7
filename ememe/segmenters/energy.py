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

_SILENCE_POWER = 10 ** (SILENCE_DB / 10)

# The detector's state is an array of frame numbers, which its kernels update in place.
_NOW = 0  # the next frame to read
_START = 1  # the start of the open unit, or _CLOSED
_END = 2  # the end of the speech so far
_PREVIOUS_END = 3  # the end of the last unit that was closed
_FLOOR_AT = 4
_PEAK_AT = 5  # of the open unit
_CLOSED = -1


@kernel()
def speech_threshold(floor: float, peak: float) -> float:
    """Return the level in dB above which a frame is speech."""
    return max(floor + MARGIN_DB, peak - RANGE_DB)


class LevelMeter:
    """The level in dB of each 10 ms, averaged with the two before it, for audio that comes in any block size."""

    def __init__(self) -> None:
        self._unused = np.zeros(0)
        self._last_powers = np.zeros(0)

    def feed(self, samples: np.ndarray) -> np.ndarray:
        """Return the levels of the frames that these samples complete."""
        samples = np.concatenate([self._unused, samples], dtype=float)
        count = len(samples) // HOP
        self._unused = samples[count * HOP :]
        frames = samples[: count * HOP].reshape(count, HOP)
        powers = np.vecdot(frames, frames) / HOP - (np.einsum("ij->i", frames) / HOP) ** 2
        # The first frame stands in for those before it.
        before = self._last_powers if len(self._last_powers) else powers[:1].repeat(2)
        powers = np.concatenate([before, powers])
        self._last_powers = powers[-2:]
        return 10 * np.log10(np.maximum((powers[2:] + powers[1:-1] + powers[:-2]) / 3, _SILENCE_POWER))


class EnergyCutter:
    """Finds the units of speech in audio that comes in any block size."""

    def __init__(self, min_pause: float, max_length: float) -> None:
        self._min_pause = round(min_pause * FRAMES_PER_SECOND)
        self._max_length = round(max_length * FRAMES_PER_SECOND)
        self._meter = LevelMeter()
        self._history = np.zeros(self._max_length + FLOOR_FRAMES + 2 * LOOK_BACK)  # the latest levels, as a ring
        self._state = np.zeros(_PEAK_AT + 1, np.int64)
        self._state[_START] = _CLOSED

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        """Return (start, end) in seconds of each unit that a pause, `max_length` or the `last` block has closed."""
        levels = self._meter.feed(samples)
        units = np.empty((len(levels) // MIN_SPEECH + 3, 2), np.int64)
        count = _detect(levels, self._history, self._state, self._min_pause, self._max_length, last, units)
        return units[:count] / FRAMES_PER_SECOND

    @property
    def open_since(self) -> float | None:
        """The start of the unit that is not closed yet, if there is one."""
        start = int(self._state[_START])
        return None if start == _CLOSED else start / FRAMES_PER_SECOND

    @property
    def needed_from(self) -> float:
        """No later unit starts before this time."""
        start = self._state[_NOW] if self._state[_START] == _CLOSED else self._state[_START]
        return int(max(self._state[_PREVIOUS_END], start - 2 * LOOK_BACK)) / FRAMES_PER_SECOND

    @property
    def due(self) -> float:
        """No unit is closed before this time. The first may be found by looking back, and so at any time."""
        now, start, end, previous_end = self._state[[_NOW, _START, _END, _PREVIOUS_END]].tolist()
        if start != _CLOSED:
            return min(end + self._min_pause, start + self._max_length) / FRAMES_PER_SECOND
        return (now + self._min_pause if previous_end else 0) / FRAMES_PER_SECOND


@kernel()
def _detect(
    levels: np.ndarray,
    history: np.ndarray,
    state: np.ndarray,
    min_pause: int,
    max_length: int,
    is_last: bool,
    units: np.ndarray,
) -> int:
    """Write the first frame and the end of each unit that closes, and return how many do."""
    count = 0
    for i in range(len(levels)):
        now = state[_NOW]
        history[now % len(history)] = levels[i]
        state[_NOW] += 1
        # Once a unit has ended the floor is known, and a fall, as when the microphone is muted, makes no noise speech.
        looks_back = levels[i] < _level(history, state[_FLOOR_AT]) and state[_PREVIOUS_END] == 0
        state[_FLOOR_AT] = _floor_frame(history, state[_FLOOR_AT], now)
        first = max(0, now - LOOK_BACK) if looks_back else now
        for t in range(first, now + 1):
            _extend_unit(history, state, t)
        has_paused = now + 1 - state[_END] >= min_pause
        is_full = now + 1 - state[_START] >= max_length
        if state[_START] != _CLOSED and (has_paused or is_full):
            count = _close_unit(history, state, max_length, units, count)
    if is_last and state[_START] != _CLOSED:
        count = _close_unit(history, state, max_length, units, count)
    return count


@kernel()
def _level(history: np.ndarray, frame: int) -> float:
    return history[frame % len(history)]


@kernel()
def _floor_frame(history: np.ndarray, floor_at: int, now: int) -> int:
    """Return the quietest of the last FLOOR_FRAMES, given the quietest before frame `now` came."""
    if _level(history, now) <= _level(history, floor_at):
        return now
    if floor_at > now - FLOOR_FRAMES:
        return floor_at
    floor_at = now
    for t in range(now - FLOOR_FRAMES + 1, now):
        if _level(history, t) < _level(history, floor_at):
            floor_at = t
    return floor_at


@kernel()
def _extend_unit(history: np.ndarray, state: np.ndarray, frame: int) -> None:
    """If a frame is speech, open a unit there or extend the open one."""
    is_open = state[_START] != _CLOSED
    level = _level(history, frame)
    floor = _level(history, state[_FLOOR_AT])
    peak = _level(history, state[_PEAK_AT]) if is_open else floor
    if level > speech_threshold(floor, peak):
        if not is_open:
            state[_START] = state[_PEAK_AT] = frame
        elif level > peak:
            state[_PEAK_AT] = frame
        state[_END] = max(state[_END], frame + 1)


@kernel()
def _close_unit(history: np.ndarray, state: np.ndarray, max_length: int, units: np.ndarray, count: int) -> int:
    """Trim the open unit by what is now known of floor and peak, add it to `count` units, and return their number.

    Noise that merely grew louder vanishes here.
    """
    threshold = speech_threshold(_level(history, state[_FLOOR_AT]), _level(history, state[_PEAK_AT]))
    earliest = max(state[_PREVIOUS_END], state[_START] - LOOK_BACK, state[_END] - max_length)
    first = last = speech_frames = 0
    for t in range(earliest, state[_END]):
        if _level(history, t) > threshold:
            if speech_frames == 0:
                first = t
            last = t
            speech_frames += 1
    state[_START] = _CLOSED
    state[_PREVIOUS_END] = state[_END]
    if speech_frames < MIN_SPEECH:
        return count
    units[count, 0], units[count, 1] = first, last + 1
    return count + 1


def detect_speech(audio: Audio, start: float, end: float, min_pause: float, max_length: float) -> np.ndarray:
    """Return (start, end) in seconds of the units between two times of a recording."""
    detector = EnergyCutter(min_pause, max_length)
    found = [detector.feed(block) for block in read_blocks(audio, start, end)]
    return (np.vstack([*found, detector.feed(np.zeros(0, np.float32), last=True)]) + start).round(7)
