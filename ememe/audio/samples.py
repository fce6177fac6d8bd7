"""Samples as ememe takes them: at one rate, mixed to one channel at full scale 1, and set to one level."""

import math
from numbers import Real

import numpy as np
import soxr

from ememe.errors import EmemeError

RATE = 16_000
HOP = 160  # every descriptor and every unit's start lies on this 10 ms grid
MIN_RATE = 4_000
MAX_RATE = 384_000
MAX_CHANNELS = 64
MAX_UNIT_SECONDS = 3600


def check_layout(name: str, rate: float, channels: int) -> None:
    """Refuse a sample rate or a number of channels that no recording has."""
    if not isinstance(rate, int | float | Real):
        raise EmemeError(f"{name}: the sample rate is a number, such as 16000, not {rate!r}")
    if not MIN_RATE <= rate <= MAX_RATE:
        raise EmemeError(f"{name}: a sample rate of {rate} Hz is outside {MIN_RATE}-{MAX_RATE}; resample the audio")
    if not 1 <= channels <= MAX_CHANNELS:
        raise EmemeError(f"{name}: {channels} channels, where the limit is {MAX_CHANNELS}; give (samples, channels)")


def resample(samples: np.ndarray, rate: float) -> np.ndarray:
    """Convert samples at `rate` to 16 kHz."""
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


# From channels at any scale to one channel at full scale 1.

SCALE_16 = 2.0**15
SCALE_24 = 2.0**23
SCALE_32 = 2.0**31
MAX_HEADROOM = 32  # floats may pass full scale, but not by more than 30 dB
MAX_AMPLITUDE = 1e6  # far above any headroom, far below where float32 powers overflow
COMPARED_FRAMES = 2048  # of one piece, evenly spread; enough to tell how its channels relate
MAX_STEP = 61  # between compared frames, so that a single word in a long piece is not missed


def checked_peak(frames: np.ndarray, name: str, limit: float) -> float:
    """Return the largest magnitude, which must be finite and below `limit`."""
    lowest, highest = float(frames.min()), float(frames.max())
    if not (lowest > -limit and highest < limit):
        raise EmemeError(f"{name}: holds non-finite or huge samples; export the audio again")
    return max(-lowest, highest)


class Mixer:
    """Learns a recording's scale and its channels' polarities from what it is shown, and mixes by them.

    All arrays are shaped (frames, channels).
    """

    def __init__(self) -> None:
        self.peak = 0.0
        self.full_scale = 1.0
        self.has_only_integers = True
        self._covariance: np.ndarray | None = None
        self._signs: list[int] = []

    def observe(self, frames: np.ndarray, name: str) -> None:
        if frames.dtype == np.int16:
            self.full_scale = SCALE_16
        else:
            self._observe_scale(frames, name)
        if frames.shape[1] > 1:
            self._observe_channels(frames)

    def mono(self, frames: np.ndarray, channel: int = -1) -> np.ndarray:
        """Return one channel, or for -1 the mean of all with inverted ones turned over. May share memory."""
        if channel >= 0:
            frames = frames[:, channel, None]
        if frames.dtype == np.int16:
            frames = np.multiply(frames, np.float32(1 / SCALE_16), dtype=np.float32)
        elif self.full_scale != 1:
            frames = np.multiply(frames, np.float32(1 / self.full_scale), dtype=np.float32)
        channels = frames.shape[1]
        if channels == 1:
            return np.ascontiguousarray(frames[:, 0], dtype=np.float32)
        total = np.zeros(len(frames), np.float32)
        for sign, samples in zip(self._signs, frames.T.astype(np.float32, copy=False), strict=True):
            if sign > 0:
                total += samples
            else:
                total -= samples
        total /= channels
        return total

    def _observe_scale(self, frames: np.ndarray, name: str) -> None:
        peak = checked_peak(frames, name, 2 * SCALE_32)
        if self.has_only_integers and frames.dtype.kind == "f":
            self.has_only_integers = peak.is_integer() and np.array_equal(frames, np.rint(frames))
        self.peak = max(self.peak, peak)
        if frames.dtype == np.int32:
            # Sound cards and files leave the low byte empty, and a true 32-bit recording is never this faint.
            is_widened = self.peak <= SCALE_16 and (self.full_scale == SCALE_16 or bool((frames & 0xFF).any()))
            self.full_scale = SCALE_16 if is_widened else SCALE_32
        elif self.peak > 1 and (self.has_only_integers or self.full_scale > 1 or _is_beyond_headroom(frames, peak)):
            self.full_scale = _integer_scale(self.peak, name)
        elif peak >= MAX_AMPLITUDE:
            checked_peak(frames, name, MAX_AMPLITUDE)

    def _observe_channels(self, frames: np.ndarray) -> None:
        step = min(len(frames) // COMPARED_FRAMES + 1, MAX_STEP)
        channels = np.array(frames[::step].T, np.float64, order="C")
        if frames.dtype == np.int16:
            self.peak = max(self.peak, float(np.abs(channels).max()))
        channels -= channels.mean(axis=1, keepdims=True)
        covariance = step * (channels @ channels.T)
        self._covariance = covariance if self._covariance is None else self._covariance + covariance
        self._signs = _polarities(self._covariance)


def _is_beyond_headroom(frames: np.ndarray, peak: float) -> bool:
    """Tell loud samples throughout from a click in ordinary audio."""
    return peak > MAX_HEADROOM and bool(np.count_nonzero(np.abs(frames) > 2) > 0.02 * np.count_nonzero(frames))


def _integer_scale(peak: float, name: str) -> float:
    """Return the full scale of the integer PCM that these numbers came from. Filtering may have doubled the peak."""
    if peak <= 2 * SCALE_16:
        return SCALE_16
    if peak > 2 * SCALE_24:
        return SCALE_32
    raise EmemeError(f"{name}: huge samples, up to {peak:.0f}, may be of 24 or of 32 bits; scale them to -1..1")


def _polarities(covariance: np.ndarray) -> list[int]:
    """Return -1 for each channel that would cancel over half the power when added to those before it, else 1."""
    signs = [1]
    power = covariance[0, 0]
    for channel in range(1, len(covariance)):
        apart = power + covariance[channel, channel]
        shared = 2 * covariance[channel, :channel] @ signs
        signs.append(-1 if apart + shared < apart / 2 else 1)
        power = apart + signs[-1] * shared
    return signs


# Preparing a clip for its features.

SPEECH_DB = -23.0  # the RMS that units are brought to, below full scale
QUIETEST = 1e-10  # an RMS; digital silence stays silent
EDGE_DB = 30.0  # below a clip's peak
LONGEST_EDGE = round(0.3 * RATE)
SHORTEST_PIECE = 800  # samples that give every encoder two steps


def at_level(samples: np.ndarray, level: float) -> np.ndarray:
    """Apply the one gain that gives an RMS of `level` dB. A constant offset is removed, and nothing is clipped."""
    centred = samples - samples.mean()
    return centred * np.float32(10 ** (level / 20) / max(float(centred.std()), QUIETEST))


def loud_range(samples: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of a clip without its quiet edges, which last `LONGEST_EDGE` at most."""
    if len(samples) <= HOP:
        return 0, len(samples)
    powers = _moving_sums(np.square(samples[1:] - samples.mean()).astype(np.float64), HOP)
    is_loud = powers >= powers.max() * 10 ** (-EDGE_DB / 10)
    before, after = int(is_loud.argmax()), int(is_loud[::-1].argmax())
    return min(before, LONGEST_EDGE), len(samples) - min(after, LONGEST_EDGE)


def _moving_sums(values: np.ndarray, length: int) -> np.ndarray:
    """Sum each run of so many values, by halves. A cumulative sum takes several times as long."""
    if length % 2:
        count = len(values) - length + 1
        return sum((values[shift:][:count] for shift in range(1, length)), values[:count])
    halves = _moving_sums(values, length // 2)
    return halves[length // 2 :] + halves[: -(length // 2)]


def split_evenly(samples: np.ndarray, longest: int) -> list[np.ndarray]:
    """Split samples into the fewest equal pieces of at most `longest`."""
    return np.array_split(samples, math.ceil(len(samples) / longest))


def pad_short(samples: np.ndarray) -> np.ndarray:
    """Pad samples with silence to the `SHORTEST_PIECE` that an encoder takes."""
    if len(samples) >= SHORTEST_PIECE:
        return samples
    return np.pad(samples, (0, SHORTEST_PIECE - len(samples)))
