"""The one sample rate that ememe works at, and the limits on what it takes in."""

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
