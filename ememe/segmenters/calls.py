"""Telling a call, with a person on each channel, from one scene in stereo, and hearing each side alone.

The sides of a call that arrives as a stream.
"""

from itertools import combinations

import numpy as np

from ememe.audio import RATE, Audio, AudioArray
from ememe.audio.recordings import Muted, View, looped
from ememe.segmenters.crosstalk import (
    FRAME,
    LEAST_CONTRAST,
    Cancelled,
    Leak,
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

HISTORY = 30 * RATE  # samples that are kept, to judge the channels by
STEP = 5 * FRAME  # samples that are passed on at once
LOOKAHEAD = 10 * FRAME  # samples that must follow them, to show whether the channel's own speech is about to start
CONTEXT = 60  # frames before them that have a bearing on it
SETTLED_STEPS = 20  # between estimates of the crosstalk, once every side has been heard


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

    def alone(self, sides: list[int]) -> dict[int, Muted]:
        """Return each side without the others: their crosstalk is subtracted, or where it is all there is, replaced."""
        levels = {side: self.levels[side] for side in sides}
        powers = {side: own.powers for side, own in levels.items()}
        leaks = {side: leaks_into(side, levels) for side in sides}
        is_muted = {side: crosstalk_frames(powers, side, levels[side].floor, leaks[side]) for side in sides}
        backgrounds = {side: self.background(side) for side in sides}

        def muted(side: int, audio: Audio) -> Muted:
            return Muted(audio, is_muted[side], FRAME, backgrounds[side])

        def cancelled(side: int) -> Audio:
            paths = []
            for source, lag, _ in leaks[side]:
                is_alone = is_muted[side] & delayed(~is_muted[source], lag)
                paths.append(fit_path(muted(source, View(self.audio, source)), View(self.audio, side), lag, is_alone))
            return Cancelled(self.audio, side, [path for path in paths if path])

        return {side: muted(side, cancelled(side)) for side in sides}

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
        self._floors: dict[int, np.ndarray] = {}
        self._backgrounds: dict[int, np.ndarray] = {}
        self._leaks: dict[int, list[Leak]] = {}
        self._is_settled = False
        self._estimated_at = -1

    def read(self, last: bool) -> np.ndarray:
        """Return the samples that can be judged by now, with a column for each side."""
        stop = self._recent.end if last else (self._recent.end - LOOKAHEAD) // STEP * STEP
        if stop <= self._position:
            return np.zeros((0, len(self._sides)), np.float32)
        samples = self._recent.samples(self._position, stop)[:, self._sides]
        if self._recent.end >= FRAME:
            self._estimate()
            noise = [looped(self._backgrounds[side], self._position, len(samples)) for side in self._sides]
            samples = np.where(self._is_crosstalk(len(samples)), np.column_stack(noise), samples)
        self._position = stop
        return samples

    def _is_crosstalk(self, count: int) -> np.ndarray:
        start = max(self._recent.start, (self._position // FRAME - CONTEXT) * FRAME)
        powers = dict(enumerate(self._recent.powers(start, self._recent.end)))
        by_side = [crosstalk_frames(powers, side, self._floors[side], self._leaks[side]) for side in self._sides]
        frames = (self._position - start + np.arange(count)) // FRAME
        return np.column_stack(by_side).take(frames, axis=0, mode="clip")

    def _estimate(self) -> None:
        """Estimate the crosstalk anew. Once it is known both ways, a monologue must not undo that."""
        if self._is_settled and self._recent.end - self._estimated_at < SETTLED_STEPS * STEP:
            return
        self._estimated_at = self._recent.end
        channels = self._recent.channels()
        levels = {side: channels.levels[side] for side in self._sides}
        first, *others = levels.values()
        have_all_spoken = all(are_separate(first, other) for other in others)
        if have_all_spoken or not self._is_settled:
            self._is_settled = have_all_spoken
            self._floors = {side: own.floor for side, own in levels.items()}
            self._backgrounds = {side: channels.background(side) for side in self._sides}
            self._leaks = {side: leaks_into(side, levels) for side in self._sides}
