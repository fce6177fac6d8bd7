"""Units of one length, for recordings and streams alike."""

import numpy as np

from ememe.audio import RATE


class FixedCutter:
    """Has the interface of `VoiceDetector`. With `join`, a unit waits until no remainder can be left to join it."""

    def __init__(self, length: float, join: bool = True) -> None:
        self._length, self._join = round(length * RATE), join
        self._start = self._heard = 0

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        return self.advance(len(samples), last)

    def advance(self, samples: int, last: bool) -> np.ndarray:
        self._heard += samples
        whole = max(0, (self._heard - self._start) // self._length - self._join)
        edges = [self._start + self._length * i for i in range(whole + 1)]
        if last and self._heard > edges[-1]:
            edges.append(self._heard)
        self._start = edges[-1]
        return np.column_stack([edges[:-1], edges[1:]]) / RATE

    @property
    def open_since(self) -> float | None:
        return self.needed_from if self._heard > self._start else None

    @property
    def needed_from(self) -> float:
        return self._start / RATE


def sliding_windows(duration: float, window: float, hop: float) -> np.ndarray:
    """Windows that cover all of `duration`; the last one ends with it."""
    last = max(0.0, np.floor((duration - window) * 100 + 1e-6) / 100)
    starts = np.unique(np.append(np.arange(0, last, hop), last).round(2))
    return np.column_stack([starts, np.minimum(starts + window, duration)])
