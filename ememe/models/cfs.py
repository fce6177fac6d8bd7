"""Correlation-based feature selection (Hall 1998), with the search and the details of Weka's.

A feature's relevance is its symmetric uncertainty with the class, and its redundancy that with another feature.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from ememe.kernels import kernel
from ememe.models.arrays import row_blocks

PATIENCE = 5  # the length of the queue, and how many expansions may gain nothing
MIN_GAIN = 1e-5

Redundancy = Callable[[int], np.ndarray]  # of one feature with each


class _Subset(NamedTuple):
    features: list[int]
    merit: float


def select_features(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the sorted numbers of the columns that say much about the class and little about each other."""
    xlogx = _xlogx_table(len(X))
    binned = np.empty((X.shape[1], len(X)), np.uint16)  # a row for each feature
    for features in row_blocks(*binned.shape):
        values = np.ascontiguousarray(X[:, features].T)
        binned[features] = _discretise(values, values.argsort(axis=1), targets, xlogx)

    candidates = np.flatnonzero(binned.max(axis=1) > 0)  # a feature with one bin says nothing, and is never chosen
    if len(candidates) == 0:
        return candidates
    binned = binned[candidates]
    bin_counts = binned.max(axis=1).astype(np.int64) + 1
    relevance = _rounded_as_weka(_symmetric_uncertainty(binned, bin_counts, targets.astype(np.uint16), xlogx))

    @cache
    def redundancy(feature: int) -> np.ndarray:
        values = _symmetric_uncertainty(binned, bin_counts, binned[feature], xlogx)
        return _rounded_as_weka(np.where(values < 1e-6, 1.0, values))  # Weka takes no correlation for a full one

    chosen = _best_first(relevance, redundancy)
    chosen = _with_locally_predictive(chosen, relevance, redundancy)
    return candidates[sorted(chosen)]


def _rounded_as_weka(correlations: np.ndarray) -> np.ndarray:
    return correlations.astype(np.float32).astype(np.float64)


def _best_first(relevance: np.ndarray, redundancy: Redundancy) -> list[int]:
    """Search forward for the subset of most merit, always extending the best one in the queue."""
    best = _Subset([], 0.0)
    queue = [best]
    expansions_without_gain = 0
    while queue and expansions_without_gain < PATIENCE:
        members = queue.pop(0).features
        merits = _merits_with_one_more(members, relevance, redundancy)
        expansions_without_gain += 1
        # Weka goes through the features in order, and each must beat the best so far by MIN_GAIN.
        for feature in np.flatnonzero(merits > best.merit + MIN_GAIN).tolist():
            if merits[feature] > best.merit + MIN_GAIN:
                best = _Subset([*members, feature], merits[feature])
                expansions_without_gain = 0
        for feature in np.argsort(-merits, kind="stable")[:PATIENCE].tolist():
            if feature not in members:
                queue.append(_Subset([*members, feature], merits[feature]))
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


# Discretisation and correlation by entropy. Information is entropy in bits times the number of examples.


def _xlogx_table(examples: int) -> np.ndarray:
    """Return x * log2(x) for each count from 0 to `examples`. It spares the inner loops every logarithm."""
    counts = np.arange(examples + 1)
    return counts * np.log2(np.maximum(counts, 1))


@kernel()
def _discretise(values: np.ndarray, orders: np.ndarray, targets: np.ndarray, xlogx: np.ndarray) -> np.ndarray:
    """Return each value's bin, by Fayyad and Irani's method. A row is a feature, and `orders` sorts each row."""
    binned = np.empty(values.shape, np.uint16)
    class_count = targets.max() + 1
    for feature in range(len(values)):
        order = orders[feature]
        sorted_values = values[feature][order]
        sorted_targets = targets[order]
        pending = [(0, len(order))]  # ranges still to be cut, the lowest on top
        next_bin = 0
        while pending:
            start, stop = pending.pop()
            cut = _best_cut(sorted_values[start:stop], sorted_targets[start:stop], class_count, xlogx)
            if cut > 0:
                pending.append((start + cut, stop))
                pending.append((start, start + cut))
            else:
                for position in range(start, stop):
                    binned[feature, order[position]] = next_bin
                next_bin += 1
    return binned


@kernel()
def _best_cut(values: np.ndarray, targets: np.ndarray, class_count: int, xlogx: np.ndarray) -> int:
    """Return where to cut sorted values, or 0 if no cut passes the minimum description length (MDL) rule."""
    size = len(values)
    whole = _class_counts(targets, class_count)
    uncut = _information(whole, xlogx)

    # Move the examples to the left side one by one, keeping the sum of xlogx over both sides' class counts.
    left = np.zeros(class_count, np.int64)
    class_terms = xlogx[size] - uncut
    least = uncut
    cut = 0
    candidates = 0
    for position in range(1, size):
        target = targets[position - 1]
        left[target] += 1
        on_left = left[target]
        on_right = whole[target] - on_left
        class_terms += xlogx[on_left] - xlogx[on_left - 1] + xlogx[on_right] - xlogx[on_right + 1]
        if values[position - 1] < values[position]:
            candidates += 1
            information = xlogx[position] + xlogx[size - position] - class_terms
            if information < least - 1e-9:
                least = information
                cut = position
    if cut == 0:
        return 0

    left = _class_counts(targets[:cut], class_count)
    right = whole - left
    present = np.count_nonzero(whole)
    cost = np.log2(3.0**present - 2) - present * uncut / size
    cost += np.count_nonzero(left) * _information(left, xlogx) / cut
    cost += np.count_nonzero(right) * _information(right, xlogx) / (size - cut)
    return cut if uncut - least > np.log2(candidates) + cost else 0


@kernel()
def _symmetric_uncertainty(
    binned: np.ndarray, bin_counts: np.ndarray, other: np.ndarray, xlogx: np.ndarray
) -> np.ndarray:
    """Return the symmetric uncertainty of each row of `binned` with `other`, from 0 to 1."""
    other_bins = np.int64(other.max()) + 1
    other_information = _information(np.bincount(other.astype(np.int64)), xlogx)
    joint = np.empty(bin_counts.max() * other_bins, np.int64)  # a flat table of counts, reused for each feature
    marginal = np.empty(bin_counts.max(), np.int64)
    uncertainties = np.empty(len(binned))
    for feature in range(len(binned)):
        row = binned[feature]
        cells = bin_counts[feature] * other_bins
        joint[:cells] = 0
        for example in range(len(row)):
            joint[np.uint64(row[example] * other_bins + other[example])] += 1  # unsigned indices spare numba a check
        marginal[:] = 0
        for cell in range(cells):
            marginal[cell // other_bins] += joint[cell]
        separate = other_information + _information(marginal, xlogx)
        uncertainties[feature] = 2 * (separate - _information(joint[:cells], xlogx)) / separate
    return uncertainties


@kernel()
def _class_counts(targets: np.ndarray, class_count: int) -> np.ndarray:
    counts = np.zeros(class_count, np.int64)
    for target in targets:
        counts[target] += 1
    return counts


@kernel()
def _information(counts: np.ndarray, xlogx: np.ndarray) -> float:
    total = 0
    bits = 0.0
    for count in counts:
        total += count
        bits -= xlogx[count]
    return bits + xlogx[total]
