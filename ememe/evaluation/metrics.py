"""Scores of confusion matrices. There is one matrix per speaker, since speakers are what varies by chance.

A matrix has a row per reference class, and a column per class and one more for whatever got no known class.
"""

import numpy as np
import pandas as pd

RESAMPLES = 2000
MOST_GROUPS = 1000  # more speakers than this are pooled, which changes no score and hardly an interval
EXACT_UP_TO = 14


def confusions(
    speakers: pd.Series, refs: pd.Series, amounts: np.ndarray, classes: list[str]
) -> tuple[list, np.ndarray]:
    """`amounts` has a row per item: how much of it went to each column."""
    groups, names = pd.factorize(speakers, sort=True)
    matrices = np.zeros((min(len(names), MOST_GROUPS), len(classes), len(classes) + 1))
    np.add.at(matrices, (groups % MOST_GROUPS, pd.Index(classes).get_indexer(refs)), amounts)
    return names.tolist() if len(names) <= MOST_GROUPS else [f"group {i + 1}" for i in range(MOST_GROUPS)], matrices


def recalls(matrix: np.ndarray) -> np.ndarray:
    """In percent; NaN for a class without items. Leading axes are kept."""
    totals = matrix.sum(-1)
    return 100 * matrix.diagonal(0, -2, -1) / np.where(totals > 0, totals, np.nan)


def uar(matrix: np.ndarray) -> np.ndarray:
    return np.nanmean(recalls(matrix), axis=-1)


def accuracy(matrix: np.ndarray) -> float:
    return float(100 * matrix.trace() / matrix.sum())


def interval(matrices: np.ndarray) -> tuple[float, float]:
    """95 % of the UAR, by resampling speakers. One speaker says nothing about the next."""
    if len(matrices) < 2:
        return 0.0, 100.0
    draws = np.random.default_rng(0).multinomial(len(matrices), np.full(len(matrices), 1 / len(matrices)), RESAMPLES)
    right, totals = draws @ matrices.diagonal(0, 1, 2), draws @ matrices.sum(2)
    low, high = np.quantile(np.nanmean(100 * right / np.where(totals > 0, totals, np.nan), axis=1), [0.025, 0.975])
    return float(low), float(high)


def chance_of_lead(first: np.ndarray, second: np.ndarray) -> float:
    """Two-sided p of the difference in UAR on the same items, by swapping the two systems speaker by speaker."""
    totals = first.sum((0, 2))
    gains = ((first - second).diagonal(0, 1, 2)[:, totals > 0] / totals[totals > 0]).sum(1)
    if len(gains) <= EXACT_UP_TO:
        signs = (np.arange(2 ** len(gains))[:, None] >> np.arange(len(gains)) & 1) * 2 - 1
    else:
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.int8), (5 * RESAMPLES, len(gains)))
        signs[0] = 1
    return float(np.mean(np.abs(signs @ gains) >= abs(gains.sum()) - 1e-12))
