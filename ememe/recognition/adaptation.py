"""Speaker adaptation without labels: move the speaker's mean features towards those of the training data."""

import numpy as np

from ememe.recognition.observations import Observations

PRIOR_SECONDS = 20.0  # after this much speech, half of the speaker's offset is removed


class Adapter:
    def __init__(self, center: np.ndarray) -> None:
        self.center, self.seconds = center, 0.0
        self._sum: np.ndarray | float = 0.0

    def learn(self, seen: Observations) -> None:
        weights = seen.per_row(seen.durations / (1 if seen.lengths is None else seen.lengths))
        self._sum = self._sum + weights @ (seen.acoustic - self.center[: seen.acoustic.shape[1]])
        self.seconds += float(seen.durations.sum())

    def apply(self, seen: Observations, learning: bool) -> None:
        """In place. When `learning`, each unit is adapted by those before it, as it would be live."""
        if not learning:
            seen.acoustic -= self._offset()
            return
        for unit in np.eye(len(seen), dtype=bool):
            offset = self._offset()
            self.learn(seen.take(unit))
            seen.acoustic[seen.per_row(unit)] -= offset

    def _offset(self) -> np.ndarray:
        return np.asarray(self._sum / (self.seconds + PRIOR_SECONDS), np.float32)
