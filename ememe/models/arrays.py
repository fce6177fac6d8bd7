"""Array maths that several models share, and grouping items by their numbers."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

BLOCK_CELLS = 2_000_000  # so few that a temporary copy costs no memory worth counting


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """Normalise each row of scores to log probabilities. SciPy's version is slow to import and to call."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


def finite_matrix(X: ArrayLike) -> np.ndarray:
    """Return X as a matrix of float32 or float64, without a copy if it is one. Refuse NaN and infinity."""
    matrix = np.asarray(X)
    if matrix.dtype not in (np.float32, np.float64):
        matrix = matrix.astype(np.float64)
    # Any NaN or infinity shows in the extremes, and finding those needs no array of the matrix's size.
    is_finite = matrix.size == 0 or np.isfinite(matrix.min() + matrix.max())
    if matrix.ndim != 2 or not is_finite:
        raise ValueError("expected a matrix of finite numbers")
    return matrix


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Cut the rows of a matrix into slices of about `BLOCK_CELLS` cells."""
    step = max(1, BLOCK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def group_moments(X: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the means and the variances of the rows of each group. Groups are numbered from 0."""
    counts = np.bincount(groups)
    means = np.zeros((len(counts), X.shape[1]))
    variances = np.zeros_like(means)
    rows_by_group = np.split(np.argsort(groups, kind="stable"), np.cumsum(counts)[:-1])
    for group, members in enumerate(rows_by_group):
        if len(members) == 0:
            continue
        blocks = [members[block] for block in row_blocks(len(members), X.shape[1])]
        means[group] = sum(X[rows].sum(axis=0, dtype=np.float64) for rows in blocks) / len(members)
        variances[group] = sum(np.square(X[rows] - means[group]).sum(axis=0) for rows in blocks) / len(members)
    return means, variances


def example_weights(targets: np.ndarray, balanced: bool) -> np.ndarray:
    """Return weights that sum to the number of examples. With `balanced`, every class weighs the same."""
    if not balanced:
        return np.ones(len(targets))
    counts = np.bincount(targets)
    return len(targets) / (np.count_nonzero(counts) * counts[targets])


def inner_folds(groups: np.ndarray, count: int = 4) -> np.ndarray:
    """Return each example's fold. Speakers stay whole; a lone speaker's examples are cut into consecutive runs."""
    speakers, speaker_numbers = np.unique(groups, return_inverse=True)
    if len(speakers) == 1:
        return np.arange(len(groups)) * min(count, len(groups)) // len(groups)
    return speaker_numbers % count


def join_groups(groups: dict[int, list[int]], one: int, other: int) -> None:
    """Make one group of those of two items. `groups` has each item's, and a new item starts alone."""
    smaller, larger = sorted((groups.setdefault(each, [each]) for each in (one, other)), key=len)
    if smaller is not larger:
        larger.extend(smaller)
        groups.update(dict.fromkeys(smaller, larger))
