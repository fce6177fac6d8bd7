"""Bringing samples to one level."""

import numpy as np

SPEECH_DB = -23.0  # the RMS at which units are heard, below full scale
QUIETEST = 1e-10  # an RMS; digital silence stays silent


def at_level(samples: np.ndarray, level: float) -> np.ndarray:
    """Apply the one gain that gives an RMS of `level` dB. A constant offset is removed, and nothing is clipped."""
    centred = samples - samples.mean()
    return centred * np.float32(10 ** (level / 20) / max(float(centred.std()), QUIETEST))
