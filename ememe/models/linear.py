"""A ridge classifier that picks its regularisation and calibrates its probabilities on unseen training speakers."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ememe.models.arrays import inner_folds, log_softmax
from ememe.models.base import Model
from ememe.models.ridge import DualRidge, PrimalRidge

ALPHAS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # times the number of features, which are standardised
SHARPNESS = np.geomspace(0.5, 50, 41)  # candidates for the factor that turns outputs into log probabilities
CALIBRATION_EXAMPLES = 20_000


class Fit(NamedTuple):
    loss: float  # on the inner folds
    alpha: float
    coef: np.ndarray
    intercept: np.ndarray


class Linear(Model):
    """A ridge classifier with calibrated probabilities.

    The penalty is `alpha` times the number of features. An `alpha` of 0 is chosen from `ALPHAS` by the log loss of
    the inner folds.
    """

    learns_numbers = True
    learns_shares = True
    tunable = {"alpha": (0, 1e6), "balanced": None}

    def __init__(self, alpha: float = 0.0, balanced: bool = True) -> None:
        self.alpha = alpha
        self.balanced = balanced

    @classmethod
    def bytes_needed(cls, rows: int, columns: int) -> float:
        gram_matrices = 6 * 8 * min(rows, columns) ** 2
        return super().bytes_needed(rows, columns) + gram_matrices

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self._fit_shares(X, np.eye(len(self.classes_))[targets], groups)

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        _, self.alpha_, coef, self.intercept_ = self._ridge_fit(X, shares, groups, ALPHAS)
        self.coef_ = coef.astype(np.float32)

    def _ridge_fit(
        self,
        X: np.ndarray,
        shares: np.ndarray,
        groups: np.ndarray,
        candidates: Sequence[float],
        guess: np.ndarray | None = None,
    ) -> Fit:
        """Choose among the `candidates` for alpha. The coefficients shrink towards a `guess`, or else towards zero."""
        examples, features = X.shape
        guessed_outputs = 0.0 if guess is None else X @ guess
        wanted, weights = _weighted(shares, self.balanced)
        solver = DualRidge if examples < features else PrimalRidge
        ridge = solver(X, wanted - guessed_outputs, weights, inner_folds(groups))

        alphas = [self.alpha] if self.alpha else candidates
        held_out = ridge.held_out_outputs([alpha * features for alpha in alphas])
        held_out += guessed_outputs
        sample = self._calibration_rows(groups)
        losses = np.array([_log_losses(outputs[sample], wanted[sample], weights[sample]) for outputs in held_out])
        best_alpha, best_sharpness = map(int, np.unravel_index(losses.argmin(), losses.shape))

        coef, intercept = ridge.solve(alphas[best_alpha] * features)
        if guess is not None:
            coef = coef + guess
        sharpness = SHARPNESS[best_sharpness]
        return Fit(losses.min(), alphas[best_alpha], coef * sharpness, intercept * sharpness)

    def _calibration_rows(self, groups: np.ndarray) -> np.ndarray:
        return np.arange(0, len(groups), len(groups) // CALIBRATION_EXAMPLES + 1)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.astype(np.float64) + self.intercept_  # in float64, so that batching changes no digit


def _weighted(shares: np.ndarray, balanced: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each example's wanted outputs and its weight. This is the same as making each vote an example."""
    if balanced:
        totals = shares.sum(axis=0)
        shares = shares * (len(shares) / (len(totals) * totals))
    weights = shares.sum(axis=1)
    return shares / weights[:, None], weights


def _log_losses(outputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return the weighted log loss of the outputs at each `SHARPNESS`."""
    return [-weights @ np.einsum("ij,ij->i", log_softmax(outputs * factor), wanted) for factor in SHARPNESS]
