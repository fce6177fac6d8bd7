"""The measures, computed from arrays: of classes, of numbers, of confidence, and of the raters' agreement.

Speakers are what varies by chance, so each has their own confusion matrix or sums, and intervals resample them.
A matrix has a row per reference class, and a column per class and one more for whatever got no known class.
"""

from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

RESAMPLES = 2000
RANDOM_SWAPS = 10_000
MAX_GROUPS = 1000  # more speakers than this are pooled, which changes no score and hardly an interval
MAX_EXACT_SPEAKERS = 14  # up to here, the significance test tries every way of swapping
CONFIDENCE_THRESHOLDS = (0.0, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
CONFIDENCE_BINS = 10


# Classes.


def confusions(
    speakers: pd.Series, refs: pd.Series, amounts: np.ndarray, classes: list[str]
) -> tuple[list, np.ndarray]:
    """Return the sorted speakers and a confusion matrix for each.

    `amounts` has a row per item, which says how much of the item goes to each column.
    """
    speaker_numbers, names = pd.factorize(speakers, sort=True)
    matrices = np.zeros((min(len(names), MAX_GROUPS), len(classes), len(classes) + 1))
    rows = pd.Index(classes).get_indexer(refs)
    np.add.at(matrices, (speaker_numbers % MAX_GROUPS, rows), amounts)
    if len(names) > MAX_GROUPS:
        return [f"group {number}" for number in range(1, MAX_GROUPS + 1)], matrices
    return names.tolist(), matrices


def recalls(matrix: np.ndarray) -> np.ndarray:
    """Return each class's recall in percent, or NaN for a class without items. Leading axes are kept."""
    return _percentages(matrix.diagonal(axis1=-2, axis2=-1), matrix.sum(axis=-1))


def uar(matrix: np.ndarray) -> np.ndarray:
    """Return the unweighted average recall in percent. Leading axes are kept."""
    return np.nanmean(recalls(matrix), axis=-1)


def accuracy(matrix: np.ndarray) -> float:
    """Return the share of correct items in percent."""
    return float(100 * matrix.trace() / matrix.sum())


def _percentages(correct: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return 100 * correct / np.where(totals > 0, totals, np.nan)


def interval(matrices: np.ndarray) -> tuple[float, float]:
    """Return the 95 % confidence interval of the UAR, by resampling speakers."""
    speakers = len(matrices)
    if speakers < 2:  # one speaker says nothing about the next
        return 0.0, 100.0
    times_drawn = _resampled_speakers(speakers)
    correct = times_drawn @ matrices.diagonal(axis1=1, axis2=2)
    totals = times_drawn @ matrices.sum(axis=2)
    uars = np.nanmean(_percentages(correct, totals), axis=1)
    low, high = np.quantile(uars, [0.025, 0.975])
    return float(low), float(high)


def _resampled_speakers(speakers: int) -> np.ndarray:
    """Return how often each speaker is drawn, with a row for each resample."""
    return np.random.default_rng(0).multinomial(speakers, np.full(speakers, 1 / speakers), RESAMPLES)


def chance_of_lead(first: np.ndarray, second: np.ndarray) -> float:
    """Return the two-sided p of two systems' difference in UAR on the same items.

    This is a paired permutation test, which swaps the systems speaker by speaker.
    """
    totals = first.sum(axis=(0, 2))
    has_items = totals > 0
    more_correct = (first - second).diagonal(axis1=1, axis2=2)
    speaker_gains = (more_correct[:, has_items] / totals[has_items]).sum(axis=1)
    swapped_leads = np.abs(_swaps(len(speaker_gains)) @ speaker_gains)
    return float(np.mean(swapped_leads >= abs(speaker_gains.sum()) - 1e-12))


def _swaps(speakers: int) -> np.ndarray:
    """Return a row for each way of swapping that is tried, with -1 for a swapped speaker and 1 for the others."""
    if speakers <= MAX_EXACT_SPEAKERS:
        bits = (np.arange(2**speakers)[:, None] >> np.arange(speakers)) & 1
        return 2 * bits - 1
    signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (RANDOM_SWAPS, speakers))
    signs[0] = 1  # the observed outcome counts too, so that p is never 0
    return signs


# Numbers.


class Concordance(NamedTuple):
    """How well numbers agree with their reference: Lin's concordance correlation, Pearson's, and the mean error."""

    ccc: np.ndarray
    correlation: np.ndarray
    mean_error: np.ndarray  # absolute, in the target's own units


def ccc(ref: ArrayLike, hyp: ArrayLike) -> float:
    """Return the concordance correlation: 1 if the numbers are equal, and less for any other mean, scale or order."""
    return float(concordance(_summands(ref, hyp).sum(axis=0)).ccc)


def speaker_sums(speaker_numbers: np.ndarray, ref: ArrayLike, hyp: ArrayLike) -> np.ndarray:
    """Return a row of sums for each speaker. Speakers are numbered from 0."""
    groups = speaker_numbers % MAX_GROUPS
    return np.column_stack([np.bincount(groups, column) for column in _summands(ref, hyp).T])


def _summands(ref: ArrayLike, hyp: ArrayLike) -> np.ndarray:
    # No score depends on a shift of both, and squares of small numbers lose no digits.
    shift = np.mean(np.asarray(ref, float))
    x = np.asarray(ref, float) - shift
    y = np.asarray(hyp, float) - shift
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y, np.abs(x - y)])


def concordance(sums: np.ndarray) -> Concordance:
    """Score a row of sums, or each of several rows. What does not vary has no correlation with anything."""
    _, x, y, xx, yy, xy, error = np.moveaxis(sums / sums[..., :1], -1, 0)
    ref_variance = np.maximum(xx - x * x, 0)
    hyp_variance = np.maximum(yy - y * y, 0)
    covariance = xy - x * y
    return Concordance(
        ccc=_ratio(2 * covariance, ref_variance + hyp_variance + (x - y) ** 2),
        correlation=_ratio(covariance, np.sqrt(ref_variance * hyp_variance)),
        mean_error=error,
    )


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.clip(above / np.where(below > 0, below, np.inf), -1, 1)


def concordance_intervals(sums: np.ndarray) -> Concordance:
    """Return the low and the high end of each score's 95 % confidence interval, by resampling speakers."""
    if len(sums) < 2:  # one speaker says nothing about the next
        return Concordance(np.array([-1.0, 1.0]), np.array([-1.0, 1.0]), np.array([0.0, np.inf]))
    resampled = concordance(_resampled_speakers(len(sums)) @ sums)
    return Concordance(*(np.quantile(scores, [0.025, 0.975]) for scores in resampled))


# Confidence.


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
    """How far a system's probabilities can be trusted, and what it gains by abstaining below a threshold."""

    thresholds: list[Threshold]
    bins: list[Bin]


def assess_confidence(decisions: pd.DataFrame, correct: np.ndarray, amounts: np.ndarray, whole: float) -> Confidence:
    """Relate confidence to accuracy.

    Each decision answers for some `amounts` of the `whole` test, in units or seconds, of which `correct` are right.
    """
    best = _best_probabilities(decisions)
    speakers = pd.factorize(decisions["speaker"], sort=True)[0] % MAX_GROUPS
    times_drawn = _resampled_speakers(speakers.max() + 1)
    thresholds: list[Threshold] = []
    for threshold in CONFIDENCE_THRESHOLDS:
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
    return Confidence(thresholds=thresholds, bins=_confidence_bins(best, correct, amounts))


def _best_probabilities(decisions: pd.DataFrame) -> np.ndarray:
    """Return the probability of the class that each decision chose."""
    best = np.zeros(len(decisions))
    for name, rows in decisions.groupby("hyp").indices.items():
        best[rows] = decisions[f"p({name})"].iloc[rows].astype(float)
    return best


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


def _confidence_bins(best: np.ndarray, correct: np.ndarray, amounts: np.ndarray) -> list[Bin]:
    numbers = np.minimum((best * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    sums = [np.bincount(numbers, weights) for weights in (amounts, amounts * best, correct)]
    return [
        Bin(confidence=_percent(sure / size), accuracy=_percent(right / size), share=_percent(size / amounts.sum()))
        for size, sure, right in zip(*sums)
        if size > 0
    ]


def _percent(share: float) -> float:
    return round(100 * float(share), 2) + 0.0  # never -0.0


# Raters. Each item needs two or more. A measure is NaN if all raters always say the same.


def fleiss_kappa(counts: np.ndarray) -> float:
    """Return Fleiss' kappa, in which every item weighs the same. `counts` has a column for each class."""
    class_shares = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    return _beyond_chance(1 - _pair_agreement(counts).mean(), 1 - class_shares @ class_shares)


def nominal_alpha(counts: np.ndarray) -> float:
    """Return Krippendorff's alpha for classes, in which every vote weighs the same."""
    observed = np.average(_pair_agreement(counts), weights=counts.sum(axis=1))
    by_chance = _pair_agreement(counts.sum(axis=0, keepdims=True))[0]
    return _beyond_chance(1 - observed, 1 - by_chance)


def interval_alpha(items: np.ndarray, values: np.ndarray) -> float:
    """Return Krippendorff's alpha for numbers. `items` says for each value which item it rates."""
    _, numbers, raters = np.unique(items, return_inverse=True, return_counts=True)
    means = np.bincount(numbers, values) / raters
    variances = np.bincount(numbers, (values - means[numbers]) ** 2) / (raters - 1)
    return _beyond_chance(np.average(variances, weights=raters), values.var(ddof=1))


def _pair_agreement(counts: np.ndarray) -> np.ndarray:
    """Return for each item the share of its pairs of raters who agree."""
    raters = counts.sum(axis=1)
    return (counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1))


def _beyond_chance(disagreement: float, by_chance: float) -> float:
    return float(1 - disagreement / by_chance) if by_chance > 1e-12 else float("nan")
