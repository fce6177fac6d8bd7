"""Units of speech between pauses, by the neural detector, for recordings and streams alike."""

import math

import numpy as np

from ememe.segmentation.detector import SpeechDetector
from ememe.segmentation.speech import Speech

SLIVER = 0.1  # seconds; what a cut at the greatest length leaves over is no unit if it is shorter


def speech_units(speech: Speech, min_pause: float, max_length: float) -> np.ndarray:
    """Cut speech at each pause of `min_pause`, and where it has gone on for `max_length`."""
    return _without_slivers(_cut(speech, min_pause, max_length))


def _cut(speech: Speech, min_pause: float, max_length: float) -> np.ndarray:
    units = []
    for start, end in speech.between_pauses(min_pause).tolist():
        while (limit := round(start + max_length, 2)) < end:
            units.append((start, speech.within(start, limit).stretches[-1, 1]))
            start = speech.within(limit, end).stretches[0, 0]
        units.append((start, end))
    return np.reshape(units, (-1, 2))


def _without_slivers(units: np.ndarray) -> np.ndarray:
    return units[units[:, 1] - units[:, 0] >= SLIVER]


class PauseCutter:
    """Gives the units of `speech_units` as a stream goes on. Its owner feeds the detector first."""

    def __init__(self, detector: SpeechDetector, min_pause: float, max_length: float) -> None:
        self._detector = detector
        self._min_pause = min_pause
        self._max_length = max_length
        self.open_since: float | None = None
        self.needed_from = 0.0

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        units = _cut(self._detector.speech.within(self.needed_from, math.inf), self._min_pause, self._max_length)
        if len(units) and self._detector.settled < units[-1, 1] + self._min_pause - 1e-6:
            self.open_since = self.needed_from = float(units[-1, 0])
            return _without_slivers(units[:-1])
        self.open_since = None
        self.needed_from = self._detector.settled
        return _without_slivers(units)
