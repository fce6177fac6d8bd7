"""The contours that a unit makes of its frames: voicing decided, descriptors smoothed, deltas added."""

import numpy as np

from ememe.frontend.descriptors import CONTOURS, F0, LEVEL, STRENGTH
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, load, store

VOICING_THRESHOLD = 0.55
QUIET = 0.03  # frames under this share of the unit's highest level are unvoiced
MAX_JUMP = 0.2  # of F0 from one frame to the next

_THIRD = np.float32(1 / 3)


def contours(frames: np.ndarray, orders: int) -> np.ndarray:
    """Return a unit's 16 descriptors smoothed over 3 frames, followed by `orders - 1` orders of deltas."""
    series = np.empty((len(frames), CONTOURS * orders), np.float32)
    fill_contours(frames, np.empty(len(frames), np.float32), series)
    return series


@kernel()
def fill_contours(frames: np.ndarray, f0: np.ndarray, series: np.ndarray) -> None:
    """Write a unit's F0 in Hz, which is 0 where it is unvoiced, and its `contours`."""
    _fill_f0(frames, f0)
    last = len(frames) - 1
    for t in range(len(frames)):
        back, ahead = max(t - 1, 0), min(t + 1, last)
        summed = load(frames, (back, 0)) + load(frames, (t, 0)) + load(frames, (ahead, 0))  # CONTOURS equals LANES
        store(series, (t, 0), summed * _THIRD)
        series[t, F0] = (f0[back] + f0[t] + f0[ahead]) * _THIRD
    add_deltas(series)


@kernel()
def _fill_f0(frames: np.ndarray, f0: np.ndarray) -> None:
    count = len(frames)
    loudest = np.float32(0)
    for t in range(count):
        loudest = max(loudest, frames[t, LEVEL])
    for t in range(count):
        is_voiced = frames[t, STRENGTH] > VOICING_THRESHOLD and frames[t, LEVEL] > QUIET * loudest
        f0[t] = frames[t, F0] if is_voiced else 0
    if count < 3:
        return
    # A voice does not jump: a candidate that agrees with neither neighbour is chance.
    before = 0.0
    for t in range(count):
        candidate = f0[t]
        after = f0[t + 1] if t + 1 < count else 0.0
        if min(abs(candidate - before), abs(candidate - after)) > MAX_JUMP * candidate:
            f0[t] = 0
        before = candidate


@kernel()
def add_deltas(series: np.ndarray) -> None:
    """Fill the rest of each row with deltas of its first LANES columns, then theirs: regression over 5 frames."""
    last = len(series) - 1
    for source in range(0, series.shape[1] - LANES, LANES):
        for t in range(len(series)):
            near = load(series, (min(t + 1, last), source)) - load(series, (max(t - 1, 0), source))
            far = load(series, (min(t + 2, last), source)) - load(series, (max(t - 2, 0), source))
            store(series, (t, source + LANES), (near + 2 * far) * 0.1)
