"""How well numbers agree with their reference: Lin's concordance correlation (CCC), Pearson's, and the mean error.

All three follow from a few sums. There is one row of sums per speaker, since speakers are what varies by chance.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ememe.evaluation import metrics


class Agreement(NamedTuple):
    ccc: np.ndarray
    correlation: np.ndarray
    mean_error: np.ndarray  # absolute, in the target's own units


def ccc(ref: ArrayLike, hyp: ArrayLike) -> float:
    """Return the concordance correlation: 1 if the numbers are equal, and less for any other mean, scale or order."""
    return float(agreement(_terms(ref, hyp).sum(axis=0)).ccc)


def speaker_sums(speaker_numbers: np.ndarray, ref: ArrayLike, hyp: ArrayLike) -> np.ndarray:
    """Return a row of sums for each speaker. Speakers are numbered from 0."""
    groups = speaker_numbers % metrics.MAX_GROUPS
    return np.column_stack([np.bincount(groups, column) for column in _terms(ref, hyp).T])


def _terms(ref: ArrayLike, hyp: ArrayLike) -> np.ndarray:
    # No score depends on a shift of both, and squares of small numbers lose no digits.
    shift = np.mean(np.asarray(ref, float))
    x = np.asarray(ref, float) - shift
    y = np.asarray(hyp, float) - shift
    return np.column_stack([np.ones(len(x)), x, y, x * x, y * y, x * y, np.abs(x - y)])


def agreement(sums: np.ndarray) -> Agreement:
    """Score a row of sums, or each of several rows. What does not vary has no correlation with anything."""
    _, x, y, xx, yy, xy, error = np.moveaxis(sums / sums[..., :1], -1, 0)
    ref_variance = np.maximum(xx - x * x, 0)
    hyp_variance = np.maximum(yy - y * y, 0)
    covariance = xy - x * y
    return Agreement(
        ccc=_ratio(2 * covariance, ref_variance + hyp_variance + (x - y) ** 2),
        correlation=_ratio(covariance, np.sqrt(ref_variance * hyp_variance)),
        mean_error=error,
    )


def _ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    return np.clip(above / np.where(below > 0, below, np.inf), -1, 1)


def intervals(sums: np.ndarray) -> Agreement:
    """Return the low and the high end of each score's 95 % confidence interval, by resampling speakers."""
    if len(sums) < 2:  # one speaker says nothing about the next
        return Agreement(np.array([-1.0, 1.0]), np.array([-1.0, 1.0]), np.array([0.0, np.inf]))
    resampled = agreement(metrics.resampled_speakers(len(sums)) @ sums)
    return Agreement(*(np.quantile(scores, [0.025, 0.975]) for scores in resampled))
