"""A ridge classifier that picks its regularisation and calibrates its probabilities on unseen training speakers."""

import numpy as np

from ememe.models.base import Model, example_weights, inner_folds, log_softmax, row_blocks

ALPHAS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # times the number of features, which are standardised
SHARPNESS = np.geomspace(0.5, 50, 41)  # candidates for the factor that turns outputs into log probabilities
CALIBRATION_EXAMPLES = 20_000


class Linear(Model):
    """An `alpha` of 0 is chosen from `ALPHAS` by the log loss of the inner folds."""

    tunable = {"alpha": (0, 1e6), "balanced": None}

    def __init__(self, alpha: float = 0.0, balanced: bool = True) -> None:
        self.alpha, self.balanced = alpha, balanced

    @classmethod
    def bytes_needed(cls, rows: int, columns: int) -> float:
        gram_matrices = 6 * 8 * min(rows, columns) ** 2
        return super().bytes_needed(rows, columns) + gram_matrices

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        weights, folds = example_weights(targets, self.balanced), inner_folds(groups)
        wanted = np.eye(len(self.classes_))[targets]
        ridge = (_Dual if len(X) < X.shape[1] else _Primal)(X, wanted, weights, folds)
        alphas = [self.alpha] if self.alpha else ALPHAS
        sample = slice(None, None, len(X) // CALIBRATION_EXAMPLES + 1)
        held_out = ridge.held_out([alpha * X.shape[1] for alpha in alphas])
        losses = np.array([_log_losses(outputs[sample], targets[sample], weights[sample]) for outputs in held_out])
        best, sharpness = np.unravel_index(losses.argmin(), losses.shape)
        self.alpha_ = alphas[best]
        coef, intercept = ridge.solve(self.alpha_ * X.shape[1])
        self.coef_ = (coef * SHARPNESS[sharpness]).astype(np.float32)
        self.intercept_ = intercept * SHARPNESS[sharpness]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.astype(np.float64) + self.intercept_  # so that batching changes no digit


def _log_losses(outputs: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> list[float]:
    rows = np.arange(len(targets))
    return [-weights @ log_softmax(outputs * factor)[rows, targets] for factor in SHARPNESS]


def _solve(matrix: np.ndarray, diagonal: np.ndarray, right: np.ndarray) -> np.ndarray:
    from scipy.linalg import cho_factor, cho_solve  # prediction does without it

    system = matrix.astype(np.float64)
    system[np.diag_indices_from(system)] += diagonal
    return cho_solve(cho_factor(system.T, overwrite_a=True, check_finite=False), right, check_finite=False)


class _Dual:
    """For fewer examples than features: systems of the examples' inner products."""

    def __init__(self, X: np.ndarray, wanted: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self.X, self.wanted, self.weights, self.folds = X, wanted, weights, folds
        self.gram = X @ X.T

    def _duals(self, gram: np.ndarray, rows: np.ndarray | slice, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        solved = _solve(gram, penalty / self.weights[rows], np.column_stack([self.wanted[rows], np.ones(len(gram))]))
        intercept = solved[:, :-1].sum(0) / solved[:, -1].sum()
        return solved[:, :-1] - solved[:, -1:] * intercept, intercept

    def held_out(self, penalties: list[float]) -> np.ndarray:
        outputs = np.zeros((len(penalties), *self.wanted.shape))
        for held in (self.folds == fold for fold in np.unique(self.folds)):
            inner, across = self.gram[np.ix_(~held, ~held)], self.gram[np.ix_(held, ~held)]
            for output, penalty in zip(outputs, penalties):
                duals, intercept = self._duals(inner, ~held, penalty)
                output[held] = across @ duals + intercept
        return outputs

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        duals, intercept = self._duals(self.gram, slice(None), penalty)
        return self.X.T @ duals.astype(self.X.dtype), intercept


class _Primal:
    """For more examples than features: sums of products per inner fold, gathered in one pass."""

    def __init__(self, X: np.ndarray, wanted: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self.X, self.folds, self.width = X, folds, X.shape[1] + 1
        self.sums = np.zeros((folds.max() + 1, *(self.width + wanted.shape[1],) * 2))
        for fold, total in enumerate(self.sums):
            for rows in self._blocks(fold):
                block = np.hstack([X[rows], np.ones((len(rows), 1)), wanted[rows]], dtype=X.dtype)
                block *= np.sqrt(weights[rows, None]).astype(X.dtype)
                total += block.T @ block

    def _blocks(self, fold: int) -> list[np.ndarray]:
        members = np.flatnonzero(self.folds == fold)
        return [members[rows] for rows in row_blocks(len(members), min(self.width, 1000))]

    def _fitted(self, sums: np.ndarray, penalty: float) -> np.ndarray:
        diagonal = np.append(np.full(self.width - 1, penalty), 0)
        return _solve(sums[: self.width, : self.width], diagonal, sums[: self.width, self.width :])

    def held_out(self, penalties: list[float]) -> np.ndarray:
        outputs = np.zeros((len(penalties), len(self.X), self.sums.shape[1] - self.width))
        for fold, own in enumerate(self.sums):
            others = self.sums.sum(0) - own
            fitted = np.stack([self._fitted(others, penalty) for penalty in penalties]).astype(self.X.dtype)
            for rows in self._blocks(fold):
                outputs[:, rows] = self.X[rows] @ fitted[:, :-1] + fitted[:, -1:]
        return outputs

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        fitted = self._fitted(self.sums.sum(0), penalty)
        return fitted[:-1], fitted[-1]
