"""The power of a recording's channels over time, and sliding operations on it."""

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.views import View

FRAME = 320  # samples
FRAMES_PER_SECOND = RATE // FRAME
BAND_EDGES = (200, 500, 1000, 2000, 3400)  # Hz; a telephone passes these
TINY = 1e-12
_WINDOW = np.hanning(FRAME).astype(np.float32)


def band_powers(samples: np.ndarray) -> np.ndarray:
    """Return a row for each frame and a column for each band. The last frame is filled up with silence."""
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    bins = np.array(BAND_EDGES) * FRAME // RATE
    spectra = np.abs(np.fft.rfft(frames * _WINDOW)[:, : bins[-1]]) ** 2
    return np.add.reduceat(spectra, bins[:-1], axis=1) + np.float32(TINY)


def channel_powers(audio: Audio) -> list[np.ndarray]:
    """Return the `band_powers` of each channel."""
    channels = [View(audio, channel) for channel in range(audio.channels)]
    return [np.vstack([band_powers(block) for block in read_blocks(channel)]) for channel in channels]


def decibels(powers: np.ndarray) -> np.ndarray:
    """Return each frame's level over all bands."""
    return 10 * np.log10(powers.sum(axis=1))


def delayed(values: np.ndarray, frames: int) -> np.ndarray:
    """Move values later in time, or earlier for a negative number. The ends repeat."""
    return values[np.clip(np.arange(len(values)) - frames, 0, len(values) - 1)]


def nearby_max(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the largest value within `reach` frames of each frame. Truth values are so widened."""
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), mode="edge")
    largest = padded[: len(values)].copy()
    for shift in range(1, 2 * reach + 1):
        np.maximum(largest, padded[shift : shift + len(values)], out=largest)
    return largest


def frames_within(spans: np.ndarray, count: int) -> np.ndarray:
    """Tell which of `count` frames lie in one of the spans, whose times are seconds."""
    is_inside = np.zeros(count, bool)
    for first, stop in np.rint(spans * FRAMES_PER_SECOND).astype(int):
        is_inside[first:stop] = True
    return is_inside
