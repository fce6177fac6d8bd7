"""Gaussian naive Bayes, on all features or on those that CFS selects."""

import numpy as np

from ememe.models.base import VARIANCE_FLOOR, Model, group_moments
from ememe.models.cfs import select_features


class NaiveBayes(Model):
    tunable = {"balanced": None}

    def __init__(self, balanced: bool = True) -> None:
        self.balanced = balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        shares = np.bincount(targets) / len(targets)
        self.means_, variances = group_moments(X, targets)
        overall = shares @ (variances + (self.means_ - shares @ self.means_) ** 2)
        # A feature that never varied in training gets the same wide density in every class.
        self.variances_ = np.where(overall > 1e-20, np.maximum(variances, VARIANCE_FLOOR * overall), 1.0)
        self.log_priors_ = np.zeros(len(shares)) if self.balanced else np.log(shares)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        distances = [np.square(X - mean) @ (1 / variance) for mean, variance in zip(self.means_, self.variances_)]
        return self.log_priors_ - 0.5 * (np.column_stack(distances) + np.log(self.variances_).sum(1))


class SelectiveNaiveBayes(NaiveBayes):
    """`selected_` lists the chosen columns. With none, the priors decide."""

    copies = 2.0

    def __init__(self, balanced: bool = True) -> None:
        self.balanced = balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self.selected_ = select_features(X, targets)
        super()._fit(X[:, self.selected_], targets, groups)

    def selected_columns(self) -> np.ndarray:
        return self.selected_

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return super()._scores(X[:, self.selected_])
