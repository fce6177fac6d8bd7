"""Telling a call, with a person on each channel, from one scene in stereo, and hearing each side alone."""

from itertools import combinations

import numpy as np

from ememe.audio import RATE, Audio
from ememe.audio.views import Muted, View
from ememe.segmentation.detector import find_speech
from ememe.speakers.cancelling import Cancelled, fit_path
from ememe.speakers.crosstalk import (
    LEAST_CONTRAST,
    Levels,
    are_separate,
    clear_contrast,
    crosstalk_frames,
    leaks_into,
)
from ememe.speakers.levels import FRAME, channel_powers, delayed, frames_within

MOST_SIDES = 16  # every pair is compared; more channels than this are an array of microphones
BACKGROUND_FRAMES = 40
LONGEST_DELAY = RATE // 2  # samples between two channels of one scene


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
