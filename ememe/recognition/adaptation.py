"""Speaker adaptation without labels: move the speaker's mean features towards those of the training data."""

from dataclasses import dataclass

import numpy as np

from ememe.features.featurizer import Features

PRIOR_SECONDS = 20.0  # after this much speech, half of the speaker's offset is removed


@dataclass
class Adapter:
    center: np.ndarray  # the mean features of training
    seconds: float = 0.0  # of the speaker's speech so far
    weighted_sum: np.ndarray | float = 0.0  # of its distances from the center, by seconds

    def learn(self, features: Features) -> None:
        for unit, seconds in zip(_units(features), features.durations):
            self._learn_unit(unit, seconds)

    def apply(self, features: Features) -> None:
        """Remove the speaker's offset, in place."""
        features.acoustic -= self._offset()

    def apply_and_learn(self, features: Features) -> None:
        """Adapt each unit in place by those before it, as it would be live."""
        for unit, seconds in zip(_units(features), features.durations):
            offset = self._offset()
            self._learn_unit(unit, seconds)
            unit -= offset

    def _learn_unit(self, rows: np.ndarray, seconds: float) -> None:
        distance = (rows - self.center[: rows.shape[1]]).mean(0, dtype=np.float64)
        self.weighted_sum = self.weighted_sum + seconds * distance
        self.seconds += float(seconds)

    def _offset(self) -> np.ndarray:
        return np.asarray(self.weighted_sum / (self.seconds + PRIOR_SECONDS), np.float32)


def _units(features: Features) -> list[np.ndarray]:
    """Return a view of each unit's rows."""
    counts = np.ones(len(features), int) if features.frame_counts is None else features.frame_counts
    return np.split(features.acoustic, np.cumsum(counts))[:-1]
