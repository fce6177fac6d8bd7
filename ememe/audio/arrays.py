"""Audio in memory."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio.mixing import Mixer
from ememe.audio.rates import MAX_CHANNELS, check_layout, resample
from ememe.errors import EmemeError


def as_samples(samples: Any, name: str) -> np.ndarray:
    """Convert an array, tensor or list to an array of one or two axes that holds floats or signed PCM."""
    try:
        if hasattr(samples, "detach"):  # a torch tensor, on any device
            samples = samples.detach().cpu()
            samples = samples.float() if samples.is_floating_point() else samples
        array = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise EmemeError(f"{name}: is no array of samples ({error})") from None
    is_pcm = array.dtype.kind == "i" and array.dtype.itemsize > 1
    if array.ndim not in (1, 2) or not (is_pcm or array.dtype.kind == "f"):
        raise EmemeError(f"{name}: expected float, int16 or int32 samples, got {array.dtype} of shape {array.shape}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def as_frames(samples: ArrayLike, name: str) -> np.ndarray:
    """Shape a whole recording as (samples, channels). One or two channels may also come first, as in torch."""
    frames = as_samples(samples, name)
    if not frames.size:
        raise EmemeError(f"{name}: has no samples")
    if frames.ndim == 1:
        frames = frames[:, None]
    elif len(frames) <= 2 and frames.shape[1] > len(frames):
        frames = frames.T
    if frames.shape[1] > min(len(frames), MAX_CHANNELS):
        raise EmemeError(
            f"{name}: the shape {frames.shape} would be {frames.shape[1]} channels;"
            f" give (samples, channels) with at most {MAX_CHANNELS}, or a list of recordings"
        )
    return frames


class AudioArray:
    """Audio in memory. Positions count 16 kHz samples."""

    channels = 1

    def __init__(self, samples: ArrayLike, rate: float | None, name: str = "audio") -> None:
        if rate is None:
            raise EmemeError(f"{name}: an array needs its sample rate, such as rate=16000")
        check_layout(name, rate, 1)
        self.name = name
        frames = as_frames(samples, name)
        self.channels = frames.shape[1]
        mixer = Mixer()
        mixer.observe(frames, name)
        self.samples = resample(mixer.mono(frames), rate)
        if not len(self.samples):
            raise EmemeError(f"{name}: has no samples")
        if self.channels > 1:
            self._convert_channel = cache(lambda channel: resample(mixer.mono(frames, channel), rate))

    def __len__(self) -> int:
        return len(self.samples)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.samples[start:stop]

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return self.read(start, stop) if self.channels == 1 else self._convert_channel(channel)[start:stop]
