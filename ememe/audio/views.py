"""Parts of a recording that read as recordings of their own, without a copy."""

import numpy as np

from ememe.audio.arrays import AudioArray
from ememe.audio.opening import Audio
from ememe.audio.rates import RATE
from ememe.errors import EmemeError


class View(AudioArray):
    """One channel of a recording, or for -1 their mix, between two times. Positions count from `start`."""

    def __init__(self, audio: Audio, channel: int = -1, start: float = 0.0, end: float | None = None) -> None:
        if channel >= audio.channels:
            raise EmemeError(f"{audio.name}: has no channel {channel}; its {audio.channels} count from 0")
        self.name = audio.name
        self._audio = audio
        self._channel = channel
        self._first = round(start * RATE)
        self._stop = len(audio) if end is None else min(round(end * RATE), len(audio))

    def __len__(self) -> int:
        return self._stop - self._first

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        last = self._stop if stop is None else min(self._first + stop, self._stop)
        if self._channel < 0:
            return self._audio.read(self._first + start, last)
        return self._audio.read_channel(self._channel, self._first + start, last)


class Muted(View):
    """A recording with a loop of `noise` in the frames for which `is_muted` is true."""

    def __init__(self, audio: Audio, is_muted: np.ndarray, frame: int, noise: np.ndarray) -> None:
        super().__init__(audio)
        self.is_muted = is_muted
        self._frame = frame
        self._noise = noise

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        samples = super().read(start, stop)
        first, skipped = divmod(start, self._frame)
        frames = self.is_muted[first : first + len(samples) // self._frame + 2]
        is_muted = frames.repeat(self._frame)[skipped : skipped + len(samples)]
        return np.where(is_muted, looped(self._noise, start, len(samples)), samples)


def looped(samples: np.ndarray, start: int, count: int) -> np.ndarray:
    """Return `count` samples from the position `start` of an endless loop."""
    return np.resize(np.roll(samples, -start), count)
