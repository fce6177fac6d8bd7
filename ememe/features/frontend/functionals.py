"""The 12 functionals of the 2009 challenge, pooled over a unit's contours."""

import math

import numpy as np

from ememe.features.clips import FrameIndex
from ememe.features.frontend import names
from ememe.features.frontend.descriptors import CONTOURS, fill_contours
from ememe.features.frontend.spectra import write_rows
from ememe.kernels import kernel
from ememe.kernels.lanes import (
    LANES,
    Block,
    full,
    load,
    maximum,
    minimum,
    narrow,
    new_block,
    sqrt,
    where,
    widen,
)

COUNT = len(names.FUNCTIONALS)
MEAN, STD, SKEWNESS, KURTOSIS, MIN, MAX, MIN_POSITION, MAX_POSITION, RANGE, OFFSET, SLOPE, ERROR = range(COUNT)


def pooled(series: np.ndarray) -> np.ndarray:
    """Return the functionals of each column of `series`, column after column."""
    length, width = series.shape
    padded = np.zeros((length, math.ceil(width / LANES) * LANES), np.float32)
    padded[:, :width] = series
    functionals = np.empty((width, COUNT), np.float32)
    _pool(padded, functionals)
    return functionals.reshape(-1)


def pooled_contours(frames: np.ndarray, index: FrameIndex, orders: int) -> np.ndarray:
    """Return a row for each unit, with the functionals of its contours."""
    longest = index.counts.max()
    f0 = np.empty(longest, np.float32)
    series = np.empty((longest, CONTOURS * orders), np.float32)
    functionals = np.empty((len(index.counts), CONTOURS * orders, COUNT), np.float32)
    _pool_units(frames, index.first, index.counts, f0, series, functionals)
    return functionals.reshape(len(functionals), -1)


@kernel()
def _pool_units(
    frames: np.ndarray, firsts: np.ndarray, counts: np.ndarray, f0: np.ndarray, series: np.ndarray, out: np.ndarray
) -> None:
    for unit in range(len(firsts)):
        first, count = firsts[unit], counts[unit]
        fill_contours(frames[first : first + count], f0, series[:count])
        _pool(series[:count], out[unit])


@kernel()
def _pool(series: np.ndarray, out: np.ndarray) -> None:
    """Write a row of functionals for each column of `series`, whose width is a multiple of LANES."""
    functionals = new_block(COUNT)
    for column in range(0, series.shape[1], LANES):
        _pool_lanes(series, column, functionals)
        write_rows(functionals, column, out)


@kernel()
def _pool_lanes(series: np.ndarray, column: int, out: Block) -> None:
    length = len(series)
    total = widen(0)
    low = high = load(series, (0, column))
    low_at = high_at = full(0)
    for t in range(length):
        values = load(series, (t, column))
        total += values
        low_at = where(values < low, t, low_at)
        high_at = where(values > high, t, high_at)
        low = minimum(low, values)
        high = maximum(high, values)
    mean = total / length

    squares = cubes = fourth_powers = trend = widen(0)
    middle = (length - 1) / 2
    for t in range(length):
        deviation = load(series, (t, column)) - mean
        square = deviation * deviation
        squares += square
        cubes += square * deviation
        fourth_powers += square * square
        trend += deviation * (t - middle)
    variance = squares / length
    std = sqrt(variance)
    varies = std > 1e-6 * sqrt(mean * mean) + 1e-12  # otherwise the higher moments would describe rounding
    time_spread = length * (length * length - 1.0) / 12
    slope = trend / time_spread if length > 1 else widen(0)

    out[MEAN] = narrow(mean)
    out[STD] = narrow(std)
    out[SKEWNESS] = narrow(where(varies, cubes / length / (variance * std), 0))
    out[KURTOSIS] = narrow(where(varies, fourth_powers / length / (variance * variance), 0))
    out[MIN] = low
    out[MAX] = high
    out[MIN_POSITION] = low_at / max(length - 1, 1)
    out[MAX_POSITION] = high_at / max(length - 1, 1)
    out[RANGE] = high - low
    out[OFFSET] = narrow(mean - slope * middle)
    out[SLOPE] = narrow(slope)
    out[ERROR] = narrow(maximum(variance - slope * slope * time_spread / length, 0))
