"""Moving frames into lanes, and their values back into the rows of an array."""

import numpy as np

from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, gather


@kernel()
def read_frames(signal: np.ndarray, starts: np.ndarray, length: int, block: Block) -> Lanes:
    """Put the frame at each start into a lane, and return their means. `length` is a multiple of LANES."""
    total = full(0)
    for first in range(0, length, LANES):
        gather(signal, starts, first, block)
        part = full(0)  # summing in parts rounds less
        for i in range(first, first + LANES):
            part += block[i]
        total += part
    return total / length


@kernel()
def write_rows(columns: Block, first: int, out: np.ndarray) -> None:
    """Copy each lane into a row of `out`, from row `first` on and as far as there are rows."""
    for column in range(out.shape[1]):
        values = columns[column]
        for lane in range(min(LANES, len(out) - first)):
            out[first + lane, column] = values[lane]
