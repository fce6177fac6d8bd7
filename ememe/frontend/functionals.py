"""The 12 functionals of the 2009 challenge, pooled over a unit's contours."""

import numpy as np

from ememe.frontend.descriptors import CONTOURS, contours
from ememe.kernels import kernel

COUNT = 12  # in the order of `names.FUNCTIONALS`


@kernel(error_model="numpy")
def pool(series: np.ndarray, out: np.ndarray) -> None:
    """Write the functionals of each column of `series` into `out`, column after column."""
    length, width = series.shape
    mean, low, high = np.zeros(width), series[0].copy(), series[0].copy()
    low_at, high_at = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for t in range(length):
        row, now = series[t], np.float32(t)
        for i in range(width):
            mean[i] += row[i]
        for i in range(width):
            low_at[i] = now if row[i] < low[i] else low_at[i]
            low[i] = min(low[i], row[i])
        for i in range(width):
            high_at[i] = now if row[i] > high[i] else high_at[i]
            high[i] = max(high[i], row[i])
    for i in range(width):
        mean[i] /= length
    second, third, fourth, trend = np.zeros(width), np.zeros(width), np.zeros(width), np.zeros(width)
    middle = (length - 1) / 2
    for t in range(length):
        row = series[t]
        for i in range(width):
            deviation = row[i] - mean[i]
            square = deviation * deviation
            second[i] += square
            third[i] += square * deviation
            fourth[i] += square * square
            trend[i] += deviation * (t - middle)
    time_spread = length * (length * length - 1.0) / 12
    for i in range(width):
        variance = second[i] / length
        deviation = np.sqrt(variance)
        varies = deviation > 1e-6 * abs(mean[i]) + 1e-12  # otherwise the higher moments would describe rounding
        slope = trend[i] / time_spread if length > 1 else 0.0
        values = out[i * COUNT :]
        values[0], values[1] = mean[i], deviation
        values[2] = third[i] / length / (variance * deviation) if varies else 0.0
        values[3] = fourth[i] / length / (variance * variance) if varies else 0.0
        values[4], values[5] = low[i], high[i]
        values[6], values[7] = low_at[i] / max(length - 1, 1), high_at[i] / max(length - 1, 1)
        values[8] = high[i] - low[i]
        values[9], values[10] = mean[i] - slope * middle, slope
        values[11] = max(0.0, variance - slope * slope * time_spread / length)


@kernel()
def pool_contours(frames: np.ndarray, first: np.ndarray, counts: np.ndarray, orders: int) -> np.ndarray:
    vectors = np.empty((len(first), CONTOURS * orders * COUNT), np.float32)
    for unit in range(len(first)):
        pool(contours(frames[first[unit] : first[unit] + counts[unit]], orders), vectors[unit])
    return vectors


def pooled(series: np.ndarray) -> np.ndarray:
    vector = np.empty(series.shape[1] * COUNT, np.float32)
    pool(series, vector)
    return vector
