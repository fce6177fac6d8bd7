"""Units of one length, for recordings and streams alike."""

import numpy as np

from ememe.audio import RATE


class FixedCutter:
    """Cuts every `length` seconds. With `join`, a unit waits until no remainder can be left to join it.

    A remainder under `shortest` seconds is no unit, unless it is the only one.
    """

    def __init__(self, length: float, join: bool, shortest: float = 0.0) -> None:
        self._length = round(length * RATE)
        self._join = join
        self._shortest = round(shortest * RATE)
        self._start = 0  # of the open unit
        self._heard = 0

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        return self.advance(len(samples), last)

    def advance(self, sample_count: int, last: bool) -> np.ndarray:
        """Do as `feed`, given only the number of samples."""
        self._heard += sample_count
        complete = (self._heard - self._start) // self._length
        if self._join:
            complete = max(0, complete - 1)
        edges = [self._start + self._length * i for i in range(complete + 1)]
        remainder = self._heard - edges[-1]
        if last and remainder > 0 and (remainder >= self._shortest or edges[-1] == 0):
            edges.append(self._heard)
        self._start = self._heard if last else edges[-1]
        return np.column_stack([edges[:-1], edges[1:]]) / RATE

    @property
    def open_since(self) -> float | None:
        return self.needed_from if self._heard > self._start else None

    @property
    def needed_from(self) -> float:
        return self._start / RATE
