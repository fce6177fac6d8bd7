"""Correlation-based feature selection (Hall 1998), with the search and the details of Weka's."""

from collections.abc import Callable
from functools import cache

import numpy as np

from ememe.kernels import kernel
from ememe.models.base import row_blocks

PATIENCE = 5  # the length of the queue, and how many expansions may gain nothing
MIN_GAIN = 1e-5


def select_features(X: np.ndarray, targets: np.ndarray) -> np.ndarray:
    counts = np.arange(len(X) + 1)
    xlogx = counts * np.log2(np.maximum(counts, 1))
    binned = np.empty(X.shape[::-1], np.uint16)
    for part in row_blocks(len(binned), len(X)):
        values = np.ascontiguousarray(X[:, part].T)
        binned[part] = _discretise(values, values.argsort(1), targets, xlogx)
    useful = np.flatnonzero(binned.max(1) > 0)  # a feature with one bin says nothing, and is never chosen
    if not len(useful):
        return useful
    binned = binned[useful]
    sizes = binned.max(1).astype(np.int64) + 1
    relevance = _uncertainty(binned, sizes, targets.astype(np.uint16), xlogx).astype(np.float32).astype(np.float64)

    @cache
    def redundancy(feature: int) -> np.ndarray:
        values = _uncertainty(binned, sizes, binned[feature], xlogx)
        return np.where(values < 1e-6, 1.0, values).astype(np.float32).astype(np.float64)  # Weka keeps float32

    chosen = list(_best_first(relevance, redundancy))
    for feature in np.argsort(-relevance, kind="stable").tolist():
        if feature not in chosen and all(redundancy(other)[feature] <= relevance[feature] for other in chosen):
            chosen.append(feature)
    return useful[sorted(chosen)]


def _best_first(relevance: np.ndarray, redundancy: Callable[[int], np.ndarray]) -> tuple[int, ...]:
    best: tuple[int, ...] = ()
    queue, best_merit, stale = [(0.0, best)], 0.0, 0
    while queue and stale < PATIENCE:
        subset = queue.pop(0)[1]
        members = list(subset)
        overlap = sum((redundancy(member) for member in members), np.zeros(len(relevance)))
        inside = overlap[members].sum() - sum(redundancy(member)[member] for member in members)
        merits = (relevance[members].sum() + relevance) / np.sqrt(len(members) + 1 + inside + 2 * overlap)
        merits[members] = -np.inf
        stale += 1
        for feature in np.flatnonzero(merits > best_merit + MIN_GAIN).tolist():
            if merits[feature] > best_merit + MIN_GAIN:
                best, best_merit, stale = (*subset, feature), merits[feature], 0
        leaders = np.argsort(-merits, kind="stable")[:PATIENCE].tolist()
        queue += [(merits[feature], (*subset, feature)) for feature in leaders if feature not in subset]
        queue = sorted(queue, key=lambda entry: -entry[0])[:PATIENCE]
    return best


@kernel()
def _information(counts: np.ndarray, xlogx: np.ndarray) -> float:
    """Entropy in bits, times the number of examples."""
    total, bits = 0, 0.0
    for count in counts:
        total += count
        bits -= xlogx[count]
    return bits + xlogx[total]


@kernel(error_model="numpy")
def _best_cut(values: np.ndarray, classes: np.ndarray, class_count: int, xlogx: np.ndarray) -> int:
    """Where sorted values split under Fayyad and Irani's MDL rule, or 0."""
    size = len(values)
    whole, left = np.zeros(class_count, np.int64), np.zeros(class_count, np.int64)
    for k in classes:
        whole[k] += 1
    before = _information(whole, xlogx)
    inside, best, cut, candidates = xlogx[size] - before, before, 0, 0
    for i in range(1, size):
        k = classes[i - 1]
        left[k] += 1
        inside += xlogx[left[k]] - xlogx[left[k] - 1] + xlogx[whole[k] - left[k]] - xlogx[whole[k] - left[k] + 1]
        if values[i - 1] < values[i]:
            candidates += 1
            after = xlogx[i] + xlogx[size - i] - inside
            if after < best - 1e-9:
                best, cut = after, i
    if not cut:
        return 0
    left[:] = 0
    for k in classes[:cut]:
        left[k] += 1
    right, present = whole - left, np.count_nonzero(whole)
    delta = np.log2(3.0**present - 2) - present * before / size
    delta += np.count_nonzero(left) * _information(left, xlogx) / cut
    delta += np.count_nonzero(right) * _information(right, xlogx) / (size - cut)
    return cut if before - best > np.log2(candidates) + delta else 0


@kernel()
def _discretise(values: np.ndarray, orders: np.ndarray, targets: np.ndarray, xlogx: np.ndarray) -> np.ndarray:
    binned, class_count = np.empty(values.shape, np.uint16), targets.max() + 1
    for feature in range(len(values)):
        order = orders[feature]
        ranked, classes = values[feature][order], targets[order]
        pending, number = [(0, len(order))], 0
        while pending:
            start, stop = pending.pop()
            cut = _best_cut(ranked[start:stop], classes[start:stop], class_count, xlogx)
            if cut:
                pending.append((start + cut, stop))
                pending.append((start, start + cut))
            else:
                for i in range(start, stop):
                    binned[feature, order[i]] = number
                number += 1
    return binned


@kernel(error_model="numpy")
def _uncertainty(binned: np.ndarray, sizes: np.ndarray, other: np.ndarray, xlogx: np.ndarray) -> np.ndarray:
    """Symmetric uncertainty of every feature with `other`."""
    width = np.int64(other.max()) + 1
    own = _information(np.bincount(other.astype(np.int64)), xlogx)
    result = np.empty(len(binned))
    joint, margin = np.empty(sizes.max() * width, np.int64), np.empty(sizes.max(), np.int64)
    for feature in range(len(binned)):
        row, cells = binned[feature], sizes[feature] * width
        joint[:cells] = 0
        for i in range(len(row)):
            joint[np.uint64(row[i] * width + other[i])] += 1
        margin[:] = 0
        for cell in range(cells):
            margin[cell // width] += joint[cell]
        apart = own + _information(margin, xlogx)
        result[feature] = 2 * (apart - _information(joint[:cells], xlogx)) / apart
    return result
