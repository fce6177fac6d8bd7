"""Gaussian naive Bayes, on all features or on those that CFS selects."""

import numpy as np

from ememe.models.arrays import group_moments
from ememe.models.cfs import select_features
from ememe.models.estimator import VARIANCE_FLOOR, Model


class NaiveBayes(Model):
    """Gaussian naive Bayes. With `balanced`, all classes have the same prior."""

    tunable = {"balanced": None}

    def __init__(self, balanced: bool = True) -> None:
        self.balanced = balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        shares = np.bincount(targets) / len(targets)
        self.means_, variances = group_moments(X, targets)
        overall_mean = shares @ self.means_
        overall_variance = shares @ (variances + (self.means_ - overall_mean) ** 2)
        floored = np.maximum(variances, VARIANCE_FLOOR * overall_variance)
        # A feature that never varied in training gets the same wide density in every class.
        self.variances_ = np.where(overall_variance > 1e-20, floored, 1.0)
        self.log_priors_ = np.zeros(len(shares)) if self.balanced else np.log(shares)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        distances = [np.square(X - mean) @ (1 / variance) for mean, variance in zip(self.means_, self.variances_)]
        log_determinants = np.log(self.variances_).sum(axis=1)
        return self.log_priors_ - 0.5 * (np.column_stack(distances) + log_determinants)


class SelectiveNaiveBayes(NaiveBayes):
    """Gaussian naive Bayes after correlation-based feature selection.

    `selected_` lists the chosen columns. If there are none, the priors decide.
    """

    copies = 2.0

    def selected_columns(self) -> np.ndarray:
        return self.selected_

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self.selected_ = select_features(X, targets)
        super()._fit(X[:, self.selected_], targets, groups)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return super()._scores(X[:, self.selected_])
