"""Weighted ridge regression with an unpenalised intercept, cross-validated for many penalties at little cost.

The two solvers give the same results. Both take X, the wanted outputs Y, and each example's weight and fold.
"""

import numpy as np

from ememe.models.arrays import row_blocks

MAX_BLOCK_WIDTH = 1000  # wider blocks still get as many rows as this width would, which keeps products fast


class DualRidge:
    """For fewer examples than features: solves systems of the examples' inner products."""

    def __init__(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self.X = X
        self.Y = Y
        self.weights = weights
        self.folds = folds
        self.gram = X @ X.T

    def held_out_outputs(self, penalties: list[float]) -> np.ndarray:
        """Return, for each penalty, every example's outputs from a fit to the other folds."""
        outputs = np.zeros((len(penalties), *self.Y.shape))
        for fold in np.unique(self.folds):
            held_out = self.folds == fold
            training = ~held_out
            training_gram = self.gram[np.ix_(training, training)]
            held_out_gram = self.gram[np.ix_(held_out, training)]
            for index, penalty in enumerate(penalties):
                duals, intercept = self._duals(training_gram, training, penalty)
                outputs[index, held_out] = held_out_gram @ duals + intercept
        return outputs

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the intercept of a fit to all examples."""
        duals, intercept = self._duals(self.gram, slice(None), penalty)
        return self.X.T @ duals.astype(self.X.dtype), intercept

    def _duals(self, gram: np.ndarray, rows: np.ndarray | slice, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the dual coefficients of some examples, and the intercept, which makes them sum to zero."""
        right_sides = np.column_stack([self.Y[rows], np.ones(len(gram))])
        solution = _solve(gram, penalty / self.weights[rows], right_sides)
        for_outputs = solution[:, :-1]
        for_ones = solution[:, -1]
        intercept = for_outputs.sum(axis=0) / for_ones.sum()
        return for_outputs - for_ones[:, None] * intercept, intercept


class PrimalRidge:
    """For more examples than features: solves the normal equations, whose sums are gathered per fold in one pass."""

    def __init__(self, X: np.ndarray, Y: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> None:
        self.X = X
        self.Y = Y
        self.folds = folds
        self.unknowns = X.shape[1] + 1  # for each output: the coefficients, then the intercept
        columns = self.unknowns + Y.shape[1]
        self.products = np.zeros((folds.max() + 1, columns, columns))  # of the columns [X, 1, Y], for each fold
        for fold in range(len(self.products)):
            for rows in self._blocks(fold):
                block = np.hstack([X[rows], np.ones((len(rows), 1)), Y[rows]], dtype=X.dtype)
                block *= np.sqrt(weights[rows, None]).astype(X.dtype)
                self.products[fold] += block.T @ block

    def held_out_outputs(self, penalties: list[float]) -> np.ndarray:
        """Return, for each penalty, every example's outputs from a fit to the other folds."""
        outputs = np.zeros((len(penalties), *self.Y.shape))
        for fold in range(len(self.products)):
            other_folds = self.products.sum(axis=0) - self.products[fold]
            fits = np.stack([self._fit(other_folds, penalty) for penalty in penalties]).astype(self.X.dtype)
            coefs = fits[:, :-1]
            intercepts = fits[:, -1:]
            for rows in self._blocks(fold):
                outputs[:, rows] = self.X[rows] @ coefs + intercepts
        return outputs

    def solve(self, penalty: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the intercept of a fit to all examples."""
        fit = self._fit(self.products.sum(axis=0), penalty)
        return fit[:-1], fit[-1]

    def _blocks(self, fold: int) -> list[np.ndarray]:
        """Return a fold's row numbers, in blocks."""
        members = np.flatnonzero(self.folds == fold)
        return [members[block] for block in row_blocks(len(members), min(self.unknowns, MAX_BLOCK_WIDTH))]

    def _fit(self, products: np.ndarray, penalty: float) -> np.ndarray:
        """Return the coefficients, with the intercept as their last row."""
        diagonal = np.append(np.full(self.unknowns - 1, penalty), 0)
        equations = products[: self.unknowns]
        return _solve(equations[:, : self.unknowns], diagonal, equations[:, self.unknowns :])


def _solve(matrix: np.ndarray, diagonal: np.ndarray, right_sides: np.ndarray) -> np.ndarray:
    """Solve a symmetric system after adding to its diagonal."""
    from scipy.linalg import cho_factor, cho_solve  # prediction does without it

    system = matrix.astype(np.float64)
    system[np.diag_indices_from(system)] += diagonal
    factor = cho_factor(system.T, overwrite_a=True, check_finite=False)  # transposed, LAPACK needs no copy
    return cho_solve(factor, right_sides, check_finite=False)
