"""The harmonics-to-noise ratio of 50 ms windows: how well each correlates with itself one period later."""

import math

import numpy as np

from ememe.frontend.frames import read_frames
from ememe.frontend.pitch import WINDOW, parabola_peak
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Lanes, log, maximum, minimum, narrow, new_block, sqrt, store, where, widen

MIN_HNR = -10.0
MAX_HNR = 40.0
COMPARED = WINDOW // 2  # samples

_TO_DECIBELS = 10 / math.log(10)


def harmonics_to_noise(signal: np.ndarray, offsets: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Return each window's HNR in dB. It looks at the full band, since the noise lies mostly above that of F0."""
    periodic = periods > 0
    lags = (periods[periodic] + 0.5).astype(np.int64)
    starts = offsets[periodic] + (WINDOW - COMPARED) // 2 - lags // 2
    found = np.empty(len(starts) + LANES, np.float32)  # lanes reach beyond the end
    _compare(signal, starts, starts + lags - 1, found)
    ratios = np.full(len(offsets), MIN_HNR, np.float32)
    ratios[periodic] = found[: len(starts)]
    return ratios


@kernel()
def pearson(count: int, sum_a: Lanes, sum_b: Lanes, sum_aa: Lanes, sum_bb: Lanes, sum_ab: Lanes) -> Lanes:
    """Return the correlation of two series from their sums, or 0 if either is constant."""
    spread = (sum_aa - sum_a * sum_a / count) * (sum_bb - sum_b * sum_b / count)
    return where(spread > 1e-30, (sum_ab - sum_a * sum_b / count) / sqrt(spread), 0)


@kernel()
def _compare(signal: np.ndarray, starts: np.ndarray, later_starts: np.ndarray, out: np.ndarray) -> None:
    """Correlate the samples at each start with those at its later start, and one and two samples after that."""
    early = new_block(COMPARED)
    late = new_block(COMPARED + LANES)
    for first in range(0, len(starts), LANES):
        read_frames(signal, starts[first:], COMPARED, early)
        read_frames(signal, later_starts[first:], COMPARED + LANES, late)
        sum_a = sum_b = sum_aa = sum_bb = sum_ab0 = sum_ab1 = sum_ab2 = widen(0)
        for i in range(COMPARED):
            a = widen(early[i])
            b = widen(late[i])
            sum_a += a
            sum_b += b
            sum_aa += a * a
            sum_bb += b * b
            sum_ab0 += a * b
            sum_ab1 += a * late[i + 1]
            sum_ab2 += a * late[i + 2]
        left = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab0)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[0], late[COMPARED])
        middle = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab1)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[1], late[COMPARED + 1])
        right = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab2)
        _, peak = parabola_peak(left, middle, right)
        harmonic_share = minimum(maximum(peak, 1e-6), 1 - 1e-6)
        decibels = _TO_DECIBELS * log(narrow(harmonic_share / (1 - harmonic_share)))
        store(out, first, minimum(maximum(decibels, MIN_HNR), MAX_HNR))


@kernel()
def _moved_on(total: Lanes, squares: Lanes, leaving: Lanes, entering: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sum and the sum of squares of a window that has moved by one sample."""
    return total - leaving + entering, squares - widen(leaving) * leaving + widen(entering) * entering
