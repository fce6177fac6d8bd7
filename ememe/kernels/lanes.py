"""Sixteen numbers that a kernel computes with at once, in the processor's vector registers.

Lanes take + - * / and comparisons, with each other or with a number, and `lanes[i]` is one of them. Every lane goes
through the same instructions, so a value never depends on its lane or on its neighbours.

The bodies here say in NumPy what each function means, and run under NUMBA_DISABLE_JIT=1. Compiled kernels get the
instructions of `lanes_ir` instead.
"""

from typing import Any

import numpy as np

LANES = 16

Lanes = Any  # float32, unless `widen` made them
Block = Any  # a row of lanes at each index


class _Values(np.ndarray):
    """Lanes in NumPy. As with numbers, += makes new ones and leaves alone whatever else names the old ones."""

    def __iadd__(self, other: Any) -> Any:  # type: ignore[misc]
        return self + other


def full(value: float) -> Lanes:
    return np.full(LANES, value, np.float32).view(_Values)


def widen(values: Lanes | float) -> Lanes:
    return np.full(LANES, values, np.float64).view(_Values)


def narrow(values: Lanes) -> Lanes:
    return values.astype(np.float32)


def load(array: np.ndarray, index: int | tuple[int, int]) -> Lanes:
    """Read the values from `array[index]` on. Like every function here, it does not check bounds."""
    start = np.ravel_multi_index(np.atleast_1d(index), array.shape)
    return array.reshape(-1)[start : start + LANES].copy()


def store(array: np.ndarray, index: int | tuple[int, int], values: Lanes) -> None:
    """Write the values from `array[index]` on."""
    start = np.ravel_multi_index(np.atleast_1d(index), array.shape)
    array.reshape(-1)[start : start + LANES] = values


def new_block(rows: int) -> Block:
    """Reserve rows on the stack, until the calling kernel returns. They hold nothing yet."""
    return np.empty((rows, LANES), np.float32)


def gather(signal: np.ndarray, starts: np.ndarray, row: int, block: Block) -> None:
    """Fill LANES rows, from `row` on, so that block[i][lane] is signal[starts[lane] + i].

    Where there are fewer starts than lanes, the last one is repeated.
    """
    for lane in range(LANES):
        start = starts[min(lane, len(starts) - 1)] + row
        block[row : row + LANES, lane] = signal[start : start + LANES]


def where(condition: Lanes, if_true: Lanes, if_false: Lanes) -> Lanes:
    return np.where(condition, if_true, if_false)


def minimum(a: Lanes, b: Lanes) -> Lanes:
    return np.where(b < a, b, a)


def maximum(a: Lanes, b: Lanes) -> Lanes:
    return np.where(b > a, b, a)


def sqrt(values: Lanes) -> Lanes:
    return np.sqrt(values)


def log(values: Lanes) -> Lanes:
    """Take the natural logarithm of positive, normal float32 values."""
    return np.log(values)
