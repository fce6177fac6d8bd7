"""Speaker adaptation: removing what a voice, a room and a microphone add to every score of a class.

A speaker's mean scores are that offset plus the emotions that they show. Where they show only one, the two cannot be
told apart, so the offset is removed only as far as their units are seen to differ in class.
"""

from dataclasses import dataclass

import numpy as np

from ememe.models.arrays import log_softmax

HALF_SECONDS = 10.0  # after this much speech, half of the offset is removed
LONGEST_UNIT = 5.0  # seconds; a longer unit is no better evidence
LOWEST_SCORE = -15.0  # some models' log probabilities have no bound
SAME = 0.15  # the variety that chance gives to the units of one emotion
MIXED = 0.28  # and that from which on they count as several
CLASS_LEAD = 4.0  # how far speech of a class raises its log probability over the others'
NEUTRAL_LEAD = 2.0  # the same for neutral speech, which stands out less
NEUTRAL_TRUST = 0.8  # an offset in neutral speech holds only in part for other speech
NEUTRAL_HALF_SECONDS = 1.0


@dataclass
class Adapter:
    """Estimates one speaker's offset from log probabilities. Arrays are replaced, never changed, so a copy is cheap."""

    priors: np.ndarray  # that the model's probabilities assume
    softening: float = 1.0  # see `Model.softening`; it is undone while the offset is estimated
    class_scores: np.ndarray | None = None  # see `Model.class_scores_`
    seconds: float = 0.0
    # Sums over the units so far, weighted by their seconds.
    scores: np.ndarray | float = 0.0
    probabilities: np.ndarray | float = 0.0
    entropies: float = 0.0
    shares: np.ndarray | float = 0.0  # the probabilities after adaptation
    neutral_offset: np.ndarray | float = 0.0
    mixed_offset: np.ndarray | float = 0.0

    def apply(self, log_probabilities: np.ndarray) -> np.ndarray:
        return log_probabilities - (self.neutral_offset + self.mixed_offset) / self.softening

    def learn(self, log_probabilities: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Learn from units in the order of time. Return each as adapted by those up to it, as it would be live."""
        adapted = np.empty_like(log_probabilities)
        scores = self._comparable(log_probabilities - self.neutral_offset / self.softening)
        for row, weight in enumerate(np.minimum(seconds, LONGEST_UNIT)):
            if weight > 0:
                self._learn_unit(scores[row], float(weight))
            adapted[row] = self.apply(log_probabilities[row])
        return adapted

    def learn_neutral(self, log_probabilities: np.ndarray, seconds: np.ndarray, neutral: int) -> None:
        """Learn from units that are known to be of the class `neutral`."""
        mean = np.average(self._comparable(log_probabilities), axis=0, weights=seconds)
        offset = mean - self._expected_scores(NEUTRAL_LEAD)[neutral]
        offset -= np.delete(offset, neutral).mean()
        offset[neutral] = min(offset[neutral], offset[neutral] / 2)  # a lead is as often a good model as an offset
        self.neutral_offset = NEUTRAL_TRUST * offset * seconds.sum() / (seconds.sum() + NEUTRAL_HALF_SECONDS)

    def _learn_unit(self, scores: np.ndarray, seconds: float) -> None:
        self.seconds += seconds
        self.scores = self.scores + seconds * scores
        self.probabilities = self.probabilities + seconds * np.exp(scores)
        self.entropies += seconds * _entropy(np.exp(scores))
        self.shares = self.shares + seconds * np.exp(log_softmax((scores - self.mixed_offset)[None])[0])
        # The variety is the mutual information of unit and class, as a share of the most that it can be.
        information = _entropy(self.probabilities / self.seconds) - self.entropies / self.seconds
        trust = np.clip((information / np.log(len(scores)) - SAME) / (MIXED - SAME), 0, 1)
        unexplained = self.scores - self.shares @ self._expected_scores(CLASS_LEAD)
        self.mixed_offset = trust * (unexplained - unexplained.mean()) / (self.seconds + HALF_SECONDS)

    def _expected_scores(self, lead: float) -> np.ndarray:
        """Return a row of scores for speech of each class. A ridge only raises that class's own, by about `lead`."""
        return lead * np.eye(len(self.priors)) if self.class_scores is None else self.softening * self.class_scores

    def _comparable(self, log_probabilities: np.ndarray) -> np.ndarray:
        """Return the log probabilities that the model would give with even priors and no softening."""
        return log_softmax((log_probabilities - np.log(self.priors)) * self.softening).clip(min=LOWEST_SCORE)


def new_seconds(times: np.ndarray) -> np.ndarray:
    """Return the seconds that each span adds to those before it, so that overlapping windows count once."""
    starts, ends = times.T
    covered_until = np.maximum.accumulate(np.append(starts[:1], ends[:-1]))
    return (ends - np.maximum(starts, covered_until)).clip(min=0)


def _entropy(probabilities: np.ndarray) -> float:
    return float(-probabilities @ np.log(probabilities))
