"""The outline of a recording's waveform, for pictures and pages."""

import numpy as np

from ememe.audio import RATE, Audio

BLOCK_SECONDS = 60  # of audio read at once


def peaks(audio: Audio, column_samples: int) -> np.ndarray:
    """Return the largest magnitude in each column of so many samples."""
    columns_per_block = max(1, BLOCK_SECONDS * RATE // column_samples)
    block_samples = columns_per_block * column_samples
    found = []
    for start in range(0, len(audio), block_samples):
        magnitudes = np.abs(audio.read(start, start + block_samples))
        found.append(np.maximum.reduceat(magnitudes, np.arange(0, len(magnitudes), column_samples)))
    return np.concatenate(found)
