"""Discretisation and correlation by entropy, for feature selection.

Information is entropy in bits times the number of examples. All functions take the table of `xlogx_table`, which
spares them every logarithm in their inner loops.
"""

import numpy as np

from ememe.kernels import kernel


def xlogx_table(examples: int) -> np.ndarray:
    """Return x * log2(x) for each count from 0 to `examples`."""
    counts = np.arange(examples + 1)
    return counts * np.log2(np.maximum(counts, 1))


@kernel()
def discretise(values: np.ndarray, orders: np.ndarray, targets: np.ndarray, xlogx: np.ndarray) -> np.ndarray:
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
def symmetric_uncertainty(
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
