"""A table of series of different lengths, and the nine statistics of each.

Each series is a row, padded with infinity, so that NumPy's vectorised sort gives every quantile at once.
"""

import math

import numpy as np

from ememe.features.frontend import names
from ememe.kernels import kernel

MEAN, MIN, MAX, RANGE, STD, MEDIAN, Q1, Q3, IQR = range(len(names.STATISTICS))
MAXIMA, MINIMA = 1, 2  # rows after their series
WITH_EXTREMA = 3  # rows


def new_table(rows: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an empty table, and the length of each of its series."""
    return np.full((rows, longest + 1), np.inf, np.float32), np.zeros(rows, np.int64)


@kernel()
def append(value: float, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    table[row, lengths[row]] = value
    lengths[row] += 1


@kernel()
def put(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    for i in range(len(values)):
        table[row, i] = values[i]
    lengths[row] = len(values)


@kernel()
def put_with_extrema(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    """Put a series, its local maxima and its local minima into three rows."""
    put(values, table, lengths, row)
    series, maxima, minima = table[row], table[row + MAXIMA], table[row + MINIMA]
    highs = lows = 0
    for t in range(len(values) - 2):
        # Extrema come at random, so a branch would be slow: every value is written, and only an extremum is kept.
        before, value, after = series[t], series[t + 1], series[t + 2]
        maxima[highs] = minima[lows] = value
        highs += 1 if (value > before) & (value >= after) else 0
        lows += 1 if (value < before) & (value <= after) else 0
    maxima[highs] = minima[lows] = math.inf
    lengths[row + MAXIMA] = highs
    lengths[row + MINIMA] = lows


@kernel()
def put_steps(
    values: np.ndarray, times: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int, with_distances: bool
) -> None:
    """Put into consecutive rows the size of the difference, the slope and the distance between adjacent extrema."""
    previous = -1
    for t in range(1, len(values) - 1):
        before, value, after = values[t - 1], values[t], values[t + 1]
        if (value > before and value >= after) or (value < before and value <= after):
            if previous >= 0:
                step = value - values[previous]
                seconds = times[t] - times[previous]
                append(abs(step), table, lengths, row)
                append(step / seconds, table, lengths, row + 1)
                if with_distances:
                    append(seconds, table, lengths, row + 2)
            previous = t


@kernel()
def quantile(ranked: np.ndarray, share: float) -> float:
    position = share * (len(ranked) - 1)
    below = int(position)
    above = min(below + 1, len(ranked) - 1)
    return ranked[below] + (position - below) * (ranked[above] - ranked[below])


def write_statistics(table: np.ndarray, lengths: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> None:
    """Sort the table, and write each row's statistics into `vector`, from that row's column on."""
    table.sort()
    _write_sorted(table, lengths, columns, vector)


@kernel(fastmath={"reassoc"})
def _write_sorted(table: np.ndarray, lengths: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> None:
    for row in range(len(table)):
        count = lengths[row]
        if count == 0:
            continue
        ranked = table[row][:count]
        total = squares = 0.0
        for i in range(count):
            total += ranked[i]
        mean = total / count
        for i in range(count):
            squares += (ranked[i] - mean) ** 2
        lower, upper = quantile(ranked, 0.25), quantile(ranked, 0.75)
        out = vector[columns[row] :]
        out[MEAN] = mean
        out[MIN] = ranked[0]
        out[MAX] = ranked[count - 1]
        out[RANGE] = ranked[count - 1] - ranked[0]
        out[STD] = math.sqrt(squares / count)
        out[MEDIAN] = quantile(ranked, 0.5)
        out[Q1] = lower
        out[Q3] = upper
        out[IQR] = upper - lower
