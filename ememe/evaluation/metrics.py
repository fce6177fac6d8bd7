"""Scores of confusion matrices. There is one matrix per speaker, since speakers are what varies by chance.

A matrix has a row per reference class, and a column per class and one more for whatever got no known class.
"""

import numpy as np
import pandas as pd

RESAMPLES = 2000
RANDOM_SWAPS = 10_000
MAX_GROUPS = 1000  # more speakers than this are pooled, which changes no score and hardly an interval
MAX_EXACT_SPEAKERS = 14  # up to here, the significance test tries every way of swapping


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


def _percentages(correct: np.ndarray, totals: np.ndarray) -> np.ndarray:
    return 100 * correct / np.where(totals > 0, totals, np.nan)


def uar(matrix: np.ndarray) -> np.ndarray:
    """Return the unweighted average recall in percent. Leading axes are kept."""
    return np.nanmean(recalls(matrix), axis=-1)


def accuracy(matrix: np.ndarray) -> float:
    """Return the share of correct items in percent."""
    return float(100 * matrix.trace() / matrix.sum())


def interval(matrices: np.ndarray) -> tuple[float, float]:
    """Return the 95 % confidence interval of the UAR, by resampling speakers."""
    speakers = len(matrices)
    if speakers < 2:  # one speaker says nothing about the next
        return 0.0, 100.0
    times_drawn = resampled_speakers(speakers)
    correct = times_drawn @ matrices.diagonal(axis1=1, axis2=2)
    totals = times_drawn @ matrices.sum(axis=2)
    uars = np.nanmean(_percentages(correct, totals), axis=1)
    low, high = np.quantile(uars, [0.025, 0.975])
    return float(low), float(high)


def resampled_speakers(speakers: int) -> np.ndarray:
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
