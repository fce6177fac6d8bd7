"""Whether a recogniser's confidence can be trusted, and what is gained by abstaining below a threshold."""

from typing import TypedDict

import numpy as np
import pandas as pd

from ememe.evaluation import metrics

THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
BINS = 10


class Threshold(TypedDict):
    """What `--min-score` gives at one value. The rest are percentages."""

    threshold: float
    coverage: float
    accuracy: float
    accuracy_low: float
    accuracy_high: float


class Bin(TypedDict):
    """The answers of about one confidence, in percent."""

    confidence: float
    accuracy: float
    share: float


class Confidence(TypedDict):
    thresholds: list[Threshold]
    bins: list[Bin]


def best_probabilities(decisions: pd.DataFrame) -> np.ndarray:
    """Return the probability of the class that each decision chose."""
    best = np.zeros(len(decisions))
    for name, rows in decisions.groupby("hyp").indices.items():
        best[rows] = decisions[f"p({name})"].iloc[rows].astype(float)
    return best


def assess(decisions: pd.DataFrame, correct: np.ndarray, amounts: np.ndarray, whole: float) -> Confidence:
    """Relate confidence to accuracy.

    Each decision answers for some `amounts` of the `whole` test, in units or seconds, of which `correct` are right.
    """
    best = best_probabilities(decisions)
    speakers = pd.factorize(decisions["speaker"], sort=True)[0] % metrics.MAX_GROUPS
    times_drawn = metrics.resampled_speakers(speakers.max() + 1)
    thresholds: list[Threshold] = []
    for threshold in THRESHOLDS:
        is_kept = best >= threshold
        answered, right = np.bincount(speakers, amounts * is_kept), np.bincount(speakers, correct * is_kept)
        coverage = _percent(answered.sum() / whole)
        if not answered.any() or (thresholds and thresholds[-1]["coverage"] == coverage):
            continue
        low, high = _accuracy_interval(right, answered, times_drawn)
        accuracy = _percent(right.sum() / answered.sum())
        thresholds.append(
            Threshold(threshold=threshold, coverage=coverage, accuracy=accuracy, accuracy_low=low, accuracy_high=high)
        )
    return Confidence(thresholds=thresholds, bins=_bins(best, correct, amounts))


def _accuracy_interval(right: np.ndarray, answered: np.ndarray, times_drawn: np.ndarray) -> tuple[float, float]:
    """Return the 95 % interval over speakers, but no narrower than Wilson's, since a few answers may all be right."""
    if np.count_nonzero(answered) < 2:  # one speaker says nothing about the next
        return 0.0, 100.0
    totals = times_drawn @ answered
    low, high = np.quantile((times_drawn @ right)[totals > 0] / totals[totals > 0], [0.025, 0.975])
    count, share, z = answered.sum(), min(1.0, right.sum() / answered.sum()), 1.96
    middle = (count * share + z**2 / 2) / (count + z**2)
    margin = z * np.sqrt(count * share * (1 - share) + z**2 / 4) / (count + z**2)
    return _percent(min(low, middle - margin)), _percent(max(high, middle + margin))


def _bins(best: np.ndarray, correct: np.ndarray, amounts: np.ndarray) -> list[Bin]:
    numbers = np.minimum((best * BINS).astype(int), BINS - 1)
    sums = [np.bincount(numbers, weights) for weights in (amounts, amounts * best, correct)]
    return [
        Bin(confidence=_percent(sure / size), accuracy=_percent(right / size), share=_percent(size / amounts.sum()))
        for size, sure, right in zip(*sums)
        if size > 0
    ]


def _percent(share: float) -> float:
    return round(100 * float(share), 2) + 0.0  # never -0.0
