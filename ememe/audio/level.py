"""Bringing samples to one level, and finding where they start and stop being loud."""

import numpy as np

from ememe.audio.rates import HOP, RATE

SPEECH_DB = -23.0  # the RMS at which units are heard, below full scale
QUIETEST = 1e-10  # an RMS; digital silence stays silent
EDGE_DB = 30.0  # below a clip's peak
LONGEST_EDGE = round(0.3 * RATE)


def at_level(samples: np.ndarray, level: float) -> np.ndarray:
    """Apply the one gain that gives an RMS of `level` dB. A constant offset is removed, and nothing is clipped."""
    centred = samples - samples.mean()
    return centred * np.float32(10 ** (level / 20) / max(float(centred.std()), QUIETEST))


def loud_range(samples: np.ndarray) -> tuple[int, int]:
    """Return the start and stop of a clip without its quiet edges, which last `LONGEST_EDGE` at most."""
    if len(samples) <= HOP:
        return 0, len(samples)
    sums = np.cumsum(np.square(samples - samples.mean()), dtype=np.float64)
    powers = sums[HOP:] - sums[:-HOP]
    is_loud = powers >= powers.max() * 10 ** (-EDGE_DB / 10)
    before, after = int(is_loud.argmax()), int(is_loud[::-1].argmax())
    return min(before, LONGEST_EDGE), len(samples) - min(after, LONGEST_EDGE)
