"""Correlation-based feature selection (Hall 1998), with the search and the details of Weka's.

A feature's relevance is its symmetric uncertainty with the class, and its redundancy that with another feature.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ememe.models.arrays import row_blocks
from ememe.models.entropy import discretise, symmetric_uncertainty, xlogx_table

PATIENCE = 5  # the length of the queue, and how many expansions may gain nothing
MIN_GAIN = 1e-5

Redundancy = Callable[[int], np.ndarray]  # of one feature with each


class Subset(NamedTuple):
    features: list[int]
    merit: float


def select_features(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the sorted numbers of the columns that say much about the class and little about each other."""
    xlogx = xlogx_table(len(X))
    binned = np.empty((X.shape[1], len(X)), np.uint16)  # a row for each feature
    for features in row_blocks(*binned.shape):
        values = np.ascontiguousarray(X[:, features].T)
        binned[features] = discretise(values, values.argsort(axis=1), targets, xlogx)

    candidates = np.flatnonzero(binned.max(axis=1) > 0)  # a feature with one bin says nothing, and is never chosen
    if len(candidates) == 0:
        return candidates
    binned = binned[candidates]
    bin_counts = binned.max(axis=1).astype(np.int64) + 1
    relevance = _rounded_as_weka(symmetric_uncertainty(binned, bin_counts, targets.astype(np.uint16), xlogx))

    @cache
    def redundancy(feature: int) -> np.ndarray:
        values = symmetric_uncertainty(binned, bin_counts, binned[feature], xlogx)
        return _rounded_as_weka(np.where(values < 1e-6, 1.0, values))  # Weka takes no correlation for a full one

    chosen = _best_first(relevance, redundancy)
    chosen = _with_locally_predictive(chosen, relevance, redundancy)
    return candidates[sorted(chosen)]


def _rounded_as_weka(correlations: np.ndarray) -> np.ndarray:
    return correlations.astype(np.float32).astype(np.float64)


def _best_first(relevance: np.ndarray, redundancy: Redundancy) -> list[int]:
    """Search forward for the subset of most merit, always extending the best one in the queue."""
    best = Subset([], 0.0)
    queue = [best]
    expansions_without_gain = 0
    while queue and expansions_without_gain < PATIENCE:
        members = queue.pop(0).features
        merits = _merits_with_one_more(members, relevance, redundancy)
        expansions_without_gain += 1
        # Weka goes through the features in order, and each must beat the best so far by MIN_GAIN.
        for feature in np.flatnonzero(merits > best.merit + MIN_GAIN).tolist():
            if merits[feature] > best.merit + MIN_GAIN:
                best = Subset([*members, feature], merits[feature])
                expansions_without_gain = 0
        for feature in np.argsort(-merits, kind="stable")[:PATIENCE].tolist():
            if feature not in members:
                queue.append(Subset([*members, feature], merits[feature]))
        queue = sorted(queue, key=lambda subset: -subset.merit)[:PATIENCE]
    return best.features


def _merits_with_one_more(members: list[int], relevance: np.ndarray, redundancy: Redundancy) -> np.ndarray:
    """Return a subset's merit with each feature added to it, and minus infinity for those that it has."""
    with_members = np.zeros(len(relevance))
    for member in members:
        with_members += redundancy(member)
    among_members = with_members[members].sum() - sum(redundancy(member)[member] for member in members)
    merits = (relevance[members].sum() + relevance) / np.sqrt(len(members) + 1 + among_members + 2 * with_members)
    merits[members] = -np.inf
    return merits


def _with_locally_predictive(chosen: list[int], relevance: np.ndarray, redundancy: Redundancy) -> list[int]:
    """Add each feature that correlates with no chosen one more than with the class, the most relevant first."""
    chosen = list(chosen)
    for feature in np.argsort(-relevance, kind="stable").tolist():
        if feature not in chosen and all(redundancy(other)[feature] <= relevance[feature] for other in chosen):
            chosen.append(feature)
    return chosen
