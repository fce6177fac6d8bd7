"""Telling a call, with a person on each channel, from one scene in stereo, and separating its sides."""

from itertools import combinations

import numpy as np

from ememe.audio import RATE, Audio, AudioArray
from ememe.audio.recordings import Muted, View
from ememe.segmenters.crosstalk import (
    FRAME,
    LEAST_CONTRAST,
    Cancelled,
    Levels,
    are_separate,
    band_powers,
    channel_powers,
    clear_contrast,
    crosstalk_frames,
    delayed,
    fit_path,
    frames_within,
    leaks_into,
)
from ememe.segmenters.neural import find_speech

MOST_SIDES = 16  # every pair is compared; more channels than this are an array of microphones
BACKGROUND_FRAMES = 40
LONGEST_DELAY = RATE // 2  # samples between two channels of one scene

# For streams
HISTORY = 30 * RATE  # samples that are kept, to judge the channels by
STEP = 5 * FRAME  # samples that are passed on at once
LOOKAHEAD = 10 * FRAME  # samples that must follow them, to show whether the channel's own speech is about to start
CONTEXT = 60  # frames before them that have a bearing on it
SETTLED_STEPS = 20  # between estimates of the crosstalk, once every side has spoken


class Channels:
    """A recording's channels, and how they relate."""

    def __init__(self, audio: Audio, powers: list[np.ndarray] | None = None) -> None:
        self.audio = audio
        self.levels = {channel: Levels(own) for channel, own in enumerate(powers or channel_powers(audio))}

    def sides(self) -> list[int]:
        """Return the channels that have speech of their own: several for a call, and none for one scene.

        There is just one if the others hold only its crosstalk, and noise or music.
        """
        if not any(are_separate(*pair) for pair in combinations(self.levels.values(), 2)):
            return []
        # Music and noise also move between channels, so it is speech that must be separate.
        speech = {channel: self._speech_levels(channel) for channel in self.levels}
        sides: list[int] = []
        for channel in sorted(speech, key=lambda channel: -speech[channel].energy):
            if all(are_separate(speech[channel], speech[side]) for side in sides):
                sides.append(channel)
        if len(sides) > 1:
            return sorted(sides)
        (loudest,) = sides
        others = [levels for channel, levels in speech.items() if channel != loudest]
        return sides if all(clear_contrast(speech[loudest], other) >= LEAST_CONTRAST for other in others) else []

    def background(self, channel: int) -> np.ndarray:
        """Return some of a channel's quiet frames. After true silence, its hiss would sound like an event."""
        order = np.argsort(self.levels[channel].decibels, kind="stable")
        quiet = order[len(order) // 50 : len(order) // 10 + 1]
        starts = (FRAME * quiet[:: len(quiet) // BACKGROUND_FRAMES + 1]).tolist()
        frames = [self.audio.read_channel(channel, start, start + FRAME) for start in starts]
        frames.sort(key=np.var)  # a rumble or a hiss lies outside the bands
        return np.concatenate(frames[: len(frames) // 2 + 1])

    def scene_channel(self) -> int:
        """Return -1 for the mix, or the louder of two channels if one is a delayed copy, which would be an echo."""
        if len(self.levels) != 2:
            return -1
        louder = max(self.levels, key=lambda channel: self.levels[channel].energy)
        middle = int(self.levels[louder].decibels.argmax()) * FRAME
        start = max(0, middle - 2 * RATE)
        left, right = (self.audio.read_channel(channel, start, start + 4 * RATE) for channel in self.levels)
        return louder if _is_delayed_copy(left, right) else -1

    def _speech_levels(self, channel: int) -> Levels:
        powers = self.levels[channel].powers
        return Levels(powers, frames_within(find_speech(View(self.audio, channel)).stretches, len(powers)))


def _is_delayed_copy(one: np.ndarray, other: np.ndarray) -> bool:
    size = len(one) + LONGEST_DELAY
    products = np.abs(np.fft.irfft(np.fft.rfft(one, size) * np.fft.rfft(other, size).conj(), size))
    perfect = np.linalg.norm(one) * np.linalg.norm(other)
    return bool(products.max() > 0.8 * perfect and products[0] < 0.9 * products.max())


class Separator:
    """What each side of a call leaves in the others. Files and streams are both separated by it."""

    def __init__(self, channels: Channels, sides: list[int]) -> None:
        levels = {side: channels.levels[side] for side in sides}
        self.leaks = {side: leaks_into(side, levels) for side in sides}
        self._floors = {side: levels[side].floor for side in sides}
        self._backgrounds = {side: channels.background(side) for side in sides}

    def muted(self, audio: Audio, powers: dict[int, np.ndarray], start: int = 0) -> dict[int, Muted]:
        """Return each side, with its background in place of the frames that hold only crosstalk.

        `powers` are those of the audio's channels, and `start` is its position in a stream.
        """
        sides = {}
        for side, leaks in self.leaks.items():
            is_muted = crosstalk_frames(powers, side, self._floors[side], leaks)
            sides[side] = Muted(View(audio, side), is_muted, FRAME, np.roll(self._backgrounds[side], -start))
        return sides


def separate_recording(channels: Channels, sides: list[int]) -> dict[int, Muted]:
    """Return each side alone. A whole recording also shows how to subtract crosstalk while both sides talk."""
    separator = Separator(channels, sides)
    muted = separator.muted(channels.audio, {side: channels.levels[side].powers for side in sides})
    separated = {}
    for side, own in muted.items():
        paths = []
        for source, lag, _ in separator.leaks[side]:
            is_alone = own.is_muted & delayed(~muted[source].is_muted, lag)
            paths.append(fit_path(muted[source], View(channels.audio, side), lag, is_alone))
        cancelled = Cancelled(channels.audio, side, [path for path in paths if path])
        separated[side] = Muted(cancelled, own.is_muted, FRAME, own.noise)
    return separated


class _Columns(AudioArray):
    """Channels that are checked and at 16 kHz already, and that nobody will mix."""

    def __init__(self, samples: np.ndarray) -> None:
        self.name = "the stream"
        self.samples = samples
        self.channels = samples.shape[1]

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return np.ascontiguousarray(self.samples[start:stop, channel])


class RecentChannels:
    """The last half minute of a stream's channels, and their powers. Positions count from the stream's start."""

    def __init__(self, count: int) -> None:
        self._samples = np.zeros((2 * HISTORY, count), np.float32)
        self._powers = np.zeros((count, 2 * HISTORY // FRAME, band_powers(np.zeros(1)).shape[1]), np.float32)
        self._first = 0
        self.end = 0

    @property
    def start(self) -> int:
        return max(self._first, (self.end - HISTORY) // FRAME * FRAME)

    def append(self, samples: np.ndarray) -> None:
        """Take up to a second of samples, with a column for each channel."""
        if self.end + len(samples) - self._first > len(self._samples):
            self._samples = np.roll(self._samples, self._first - self.start, axis=0)
            self._powers = np.roll(self._powers, (self._first - self.start) // FRAME, axis=1)
            self._first = self.start
        used = self.end - self._first
        self._samples[used : used + len(samples)] = samples
        self.end += len(samples)
        first, stop = used // FRAME, (used + len(samples)) // FRAME
        if first < stop:
            for powers, channel in zip(self._powers, self._samples[first * FRAME : stop * FRAME].T):
                powers[first:stop] = band_powers(channel)

    def samples(self, start: int, stop: int) -> np.ndarray:
        return self._samples[start - self._first : min(stop, self.end) - self._first]

    def powers(self, start: int, stop: int) -> list[np.ndarray]:
        """Return each channel's whole frames between two positions, as far as they are kept."""
        first = (max(start, self.start) - self._first) // FRAME
        return list(self._powers[:, first : (min(stop, self.end) - self._first) // FRAME])

    def channels(self) -> Channels:
        """Compare the channels of what is kept, which must be a frame or more."""
        return Channels(_Columns(self.samples(self.start, self.end)), self.powers(self.start, self.end))

    def dominant(self, start: float, end: float) -> int | None:
        """Return the channel that is so much louder between two times that the others may be its crosstalk."""
        energies = np.array([powers.sum() for powers in self.powers(round(start * RATE), round(end * RATE))])
        second, loudest = np.sort(energies)[-2:]
        return int(energies.argmax()) if loudest > second * 10 ** (LEAST_CONTRAST / 10) else None


class LiveSides:
    """Passes on some channels without each other's crosstalk, from the position `start`, a little behind the stream."""

    def __init__(self, recent: RecentChannels, sides: list[int], start: int) -> None:
        self._recent = recent
        self._sides = sides
        self._position = start
        self._separator: Separator | None = None
        self._is_settled = False
        self._estimated_at = -1

    def read(self, last: bool) -> np.ndarray:
        """Return the samples that can be judged by now, with a column for each side."""
        stop = self._recent.end if last else (self._recent.end - LOOKAHEAD) // STEP * STEP
        if stop <= self._position:
            return np.zeros((0, len(self._sides)), np.float32)
        first, self._position = self._position, stop
        if self._recent.end < FRAME:
            return self._recent.samples(first, stop)[:, self._sides]
        start = max(self._recent.start, (first // FRAME - CONTEXT) * FRAME)
        audio = _Columns(self._recent.samples(start, stop))
        powers = dict(enumerate(self._recent.powers(start, self._recent.end)))
        sides = self._current_separator().muted(audio, powers, start)
        return np.column_stack([side.read(first - start) for side in sides.values()])

    def _current_separator(self) -> Separator:
        """Estimate the crosstalk anew when that is due. Once it is known both ways, a monologue must not undo that."""
        if self._separator and self._is_settled and self._recent.end - self._estimated_at < SETTLED_STEPS * STEP:
            return self._separator
        self._estimated_at = self._recent.end
        channels = self._recent.channels()
        first, *others = (channels.levels[side] for side in self._sides)
        have_all_spoken = all(are_separate(first, other) for other in others)
        if self._separator is None or have_all_spoken or not self._is_settled:
            self._is_settled = have_all_spoken
            self._separator = Separator(channels, self._sides)
        return self._separator
