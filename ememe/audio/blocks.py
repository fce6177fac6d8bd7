"""Live audio, a block at a time."""

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ememe.audio.arrays import as_samples
from ememe.audio.bytestream import ByteStream
from ememe.audio.mixing import SCALE_16, Mixer
from ememe.audio.rates import RATE, check_layout
from ememe.errors import EmemeError

USUAL_MAX_CHANNELS = 8
NEGLIGIBLE_PEAK = 0.01


class BlockReader:
    """Turns a stream's blocks into 16 kHz float32. What earlier blocks showed of layout and scale still holds.

    A result has the mix as its first column. If the stream began with several channels, a column for each follows.
    """

    def __init__(self, rate: float, name: str = "the stream") -> None:
        check_layout(name, rate, 1)
        self._name = name
        self._bytes = ByteStream(round(rate), name)
        self._rate = rate
        self._columns = 0  # until the first samples have come
        self._resampler: soxr.ResampleStream | None = None
        self._mixers: dict[tuple[str, int], Mixer] = {}  # by type of sample and number of channels
        self._channel_axis = 1
        self._channels = 0  # until a block with two axes has shown them

    def feed(self, samples: ArrayLike | bytes) -> np.ndarray:
        """Convert an array or tensor, or bytes of WAV or raw 16-bit PCM. The result shares no memory with them."""
        if isinstance(samples, memoryview) and samples.itemsize > 1:
            samples = np.asarray(samples)
        if isinstance(samples, bytes | bytearray | memoryview):
            return self._convert(self._bytes.feed(bytes(samples)), last=False)
        array = as_samples(samples, self._name)
        return self._convert([self._as_frames(array)] if array.size else [], last=False)

    def close(self) -> np.ndarray:
        """Return the last samples, which the resampler has held back."""
        return self._convert(self._bytes.feed(b"", last=True), last=True)

    def _convert(self, blocks: list[np.ndarray], last: bool) -> np.ndarray:
        if blocks and not self._columns:
            channels = blocks[0].shape[1]
            self._columns = 1 if channels == 1 else 1 + channels
            if self._rate != RATE:
                self._resampler = soxr.ResampleStream(self._rate, RATE, self._columns)
        # This also copies, as it must: sound cards reuse their buffers.
        nothing = np.zeros((0, self._columns or 1), np.float32)
        samples = np.concatenate([nothing, *(self._with_mix(frames) for frames in blocks)])
        return self._resampler.resample_chunk(samples, last) if self._resampler else samples

    def _as_frames(self, array: np.ndarray) -> np.ndarray:
        if array.ndim == 1 or array.size == 1:
            return array.reshape(-1, 1)
        if array.shape[self._channel_axis] != self._channels:
            self._channel_axis = self._find_channel_axis(*array.shape)
            self._channels = array.shape[self._channel_axis]
            check_layout(self._name, RATE, self._channels)
        return array if self._channel_axis == 1 else array.T

    def _find_channel_axis(self, rows: int, columns: int) -> int:
        if rows > max(columns, 2):
            return 1
        if rows <= 2 and columns > USUAL_MAX_CHANNELS:
            return 0
        raise EmemeError(
            f"{self._name}: cannot tell the channels in a block of shape {(rows, columns)};"
            " give longer blocks as (samples, channels), or mono blocks with one axis"
        )

    def _with_mix(self, frames: np.ndarray) -> np.ndarray:
        key = ("float" if frames.dtype.kind == "f" else frames.dtype.char, frames.shape[1])
        if key not in self._mixers:
            self._mixers[key] = Mixer()
        mixer = self._mixers[key]
        scale_before = _live_scale(mixer)
        peak_before = mixer.peak
        mixer.observe(frames, self._name)
        scale = _live_scale(mixer)
        if scale > scale_before and peak_before > NEGLIGIBLE_PEAK * scale_before:
            raise EmemeError(
                f"{self._name}: samples reach {mixer.peak:.0f}, after blocks that were taken to have"
                f" full scale {scale_before:.0f}; give int16, or floats from -1 to 1"
            )
        channels = [min(channel, frames.shape[1] - 1) for channel in range(-1, self._columns - 1)]
        samples = np.column_stack([mixer.mono(frames, channel) for channel in channels])
        return samples if scale == mixer.full_scale else samples / np.float32(scale)


def _live_scale(mixer: Mixer) -> float:
    """A stream that has held only -1, 0 and 1 so far is 16-bit silence, not a square wave at full scale."""
    return SCALE_16 if mixer.has_only_integers and mixer.full_scale == 1 else mixer.full_scale
