"""How well raters agree beyond chance: Fleiss' kappa and Krippendorff's alpha.

Items may have different numbers of raters, but each needs two. A measure is NaN if all raters always say the same.
"""

import numpy as np


def pair_agreement(counts: np.ndarray) -> np.ndarray:
    """Return for each item the share of its pairs of raters who agree. `counts` has a column for each class."""
    raters = counts.sum(axis=1)
    return (counts * (counts - 1)).sum(axis=1) / (raters * (raters - 1))


def fleiss_kappa(counts: np.ndarray) -> float:
    """Return Fleiss' kappa, in which every item weighs the same."""
    class_shares = (counts / counts.sum(axis=1, keepdims=True)).mean(axis=0)
    return _beyond_chance(1 - pair_agreement(counts).mean(), 1 - class_shares @ class_shares)


def nominal_alpha(counts: np.ndarray) -> float:
    """Return Krippendorff's alpha for classes, in which every vote weighs the same."""
    observed = np.average(pair_agreement(counts), weights=counts.sum(axis=1))
    by_chance = pair_agreement(counts.sum(axis=0, keepdims=True))[0]
    return _beyond_chance(1 - observed, 1 - by_chance)


def interval_alpha(items: np.ndarray, values: np.ndarray) -> float:
    """Return Krippendorff's alpha for numbers. `items` says for each value which item it rates."""
    _, numbers, raters = np.unique(items, return_inverse=True, return_counts=True)
    means = np.bincount(numbers, values) / raters
    variances = np.bincount(numbers, (values - means[numbers]) ** 2) / (raters - 1)
    return _beyond_chance(np.average(variances, weights=raters), values.var(ddof=1))


def _beyond_chance(disagreement: float, by_chance: float) -> float:
    return float(1 - disagreement / by_chance) if by_chance > 1e-12 else float("nan")
