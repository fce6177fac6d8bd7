"""Weighted ridge regression, cross-validated for many penalties at little cost, and the regressor of numbers."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ememe.models.arrays import inner_folds, row_blocks

# The two solvers give the same results, with an unpenalised intercept. Both take X, the wanted outputs Y, and each
# example's weight and fold.

MAX_BLOCK_WIDTH = 1000  # wider blocks still get as many rows as this width would, which keeps products fast


def ridge_solver(X: np.ndarray, Y: np.ndarray, weights: np.ndarray, folds: np.ndarray) -> DualRidge | PrimalRidge:
    """Return the solver that is quicker for the shape of X."""
    examples, features = X.shape
    return (DualRidge if examples < features else PrimalRidge)(X, Y, weights, folds)


class DualRidge:
    """A ridge for fewer examples than features. It solves systems of the examples' inner products."""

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
    """A ridge for more examples than features. It solves the normal equations, summed per fold in one pass."""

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


# Regression of numbers, such as arousal and valence, whose outputs vary as much as the true values do.

ALPHAS = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]  # times the number of features, which are standardised
LANDMARKS = 100  # of a head
LEAST_TO_BEND = 200  # examples
BEND_PENALTY = 3.0
CALIBRATION_EXAMPLES = 20_000


@dataclass
class Head:
    """Predicts standardised targets that the same examples have.

    A ridge gives an output for each target and for each hint. Ratings seldom rise in a straight line with such outputs,
    so bumps around some landmarks among them then bend each target's. These are fitted to the outputs for speakers whom
    the ridge did not see. So is a last stretch: the concordance correlation is highest if predictions vary as much as
    the truth.
    """

    columns: np.ndarray  # its targets, among the regressor's
    coef: np.ndarray
    intercept: np.ndarray
    landmarks: np.ndarray
    heights: np.ndarray  # of each landmark's bump, for each target
    stretch: np.ndarray

    @classmethod
    def train(cls, X: np.ndarray, wanted: np.ndarray, columns: np.ndarray, speakers: np.ndarray, alpha: float) -> Self:
        """Fit to `wanted`, which holds the standardised targets and then the hints."""
        coef, intercept, held_out = _ridge(X, wanted, speakers, [alpha] if alpha else ALPHAS)
        sample = np.random.default_rng(0).permutation(len(X))[:CALIBRATION_EXAMPLES]
        outputs, truth = held_out[sample], wanted[sample, : len(columns)]
        landmarks = outputs[:LANDMARKS] if len(X) >= LEAST_TO_BEND else outputs[:0]
        bumps = _bumps(outputs, landmarks)
        penalty = BEND_PENALTY * _bumps(landmarks, landmarks) + 1e-6 * np.eye(len(landmarks))
        straight = outputs[:, : len(columns)]
        heights = np.linalg.solve(bumps.T @ bumps + penalty, bumps.T @ (truth - straight))
        return cls(columns, coef, intercept, landmarks, heights, 1 / _deviation(straight + bumps @ heights))

    def predict(self, X: np.ndarray) -> np.ndarray:
        outputs = X @ self.coef.astype(np.float64) + self.intercept  # in float64, so that batching changes no digit
        return self.stretch * (outputs[:, : len(self.columns)] + _bumps(outputs, self.landmarks) @ self.heights)


@dataclass
class Regressor:
    """A map from standardised features to numbers. Every array has a column for each target."""

    heads: list[Head]
    targets: np.ndarray  # their names
    mean: np.ndarray  # of the training values, like the next three
    deviation: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def linear(cls, coef: np.ndarray, intercept: np.ndarray, targets: list[str]) -> Self:
        """Make one that is a straight line, kept between -1 and 1."""
        ones = np.ones(len(targets))
        no_bumps = np.zeros((0, len(targets)))
        head = Head(np.arange(len(targets)), coef, intercept, no_bumps, no_bumps, stretch=ones)
        return cls([head], np.array(targets), mean=0 * ones, deviation=ones, lowest=-ones, highest=ones)

    @classmethod
    def train(
        cls,
        X: np.ndarray,
        values: dict[str, np.ndarray],
        speakers: np.ndarray,
        labels: np.ndarray | None = None,
        alpha: float = 0,
    ) -> Self:
        """Fit each target to the examples that have it, while others hold NaN.

        Any `labels` serve as hints, since classes tell much of their examples' numbers. An `alpha` of 0 is chosen.
        """
        Y = np.column_stack(list(values.values())).astype(np.float64)
        mean, deviation = np.nanmean(Y, axis=0), np.nanstd(Y, axis=0)
        standardised = (Y - mean) / np.maximum(deviation, 1e-12)
        hints = np.zeros((len(Y), 0)) if labels is None else labels[:, None] == np.unique(labels)
        heads = []
        patterns, pattern_of_target = np.unique(~np.isnan(Y), axis=1, return_inverse=True)
        for number, is_rated in enumerate(patterns.T):
            columns = np.flatnonzero(pattern_of_target.ravel() == number)
            rows = slice(None) if is_rated.all() else is_rated  # a slice spares a copy of the corpus
            wanted = np.hstack([standardised[rows][:, columns], hints[rows] - hints[rows].mean(axis=0)])
            heads.append(Head.train(X[rows], wanted, columns, speakers[rows], alpha))
        return cls(heads, np.array(list(values)), mean, deviation, np.nanmin(Y, axis=0), np.nanmax(Y, axis=0))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each example's values, which stay within the range of the training values."""
        standardised = np.zeros((len(X), len(self.targets)))
        for rows in row_blocks(*X.shape):
            for head in self.heads:
                standardised[rows, head.columns] = head.predict(X[rows])
        return (self.mean + self.deviation * standardised).clip(self.lowest, self.highest)

    def level_scores(self, values: np.ndarray) -> np.ndarray:
        """Score values against the mean and each target's high and low level, as if those were classes."""
        axes = np.eye(len(self.targets))
        levels = np.vstack([np.zeros(len(axes)), axes, -axes])
        standardised = (values - self.mean) / np.maximum(self.deviation, 1e-12)
        return -0.5 * np.square(standardised[:, None] - levels).sum(axis=2)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return all that training learned, as arrays that can be stored without pickling."""
        state = {name: array for name, array in vars(self).items() if name != "heads"}
        for number, head in enumerate(self.heads):
            state |= {f"{number}.{name}": array for name, array in vars(head).items()}
        return state

    @classmethod
    def from_state(cls, state: dict[str, np.ndarray]) -> Self:
        count = sum(name.endswith(".columns") for name in state)
        heads = [Head(*(state[f"{number}.{each.name}"] for each in fields(Head))) for number in range(count)]
        return cls(heads, **{name: array for name, array in state.items() if "." not in name})


def _ridge(
    X: np.ndarray, Y: np.ndarray, speakers: np.ndarray, alphas: list[float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return coefficients, intercepts, and outputs for unseen speakers, all scaled so that those have a variance of 1.

    Each column of Y gets the penalty at which they correlate best with it.
    """
    examples, features = X.shape
    ridge = ridge_solver(X, Y, np.ones(examples), inner_folds(speakers))
    candidates = ridge.held_out_outputs([alpha * features for alpha in alphas])
    best = np.argmax([(outputs * Y).mean(axis=0) / _deviation(outputs) for outputs in candidates], axis=0)

    fits = {choice: ridge.solve(alphas[choice] * features) for choice in set(best)}
    coef = np.column_stack([fits[choice][0][:, column] for column, choice in enumerate(best)])
    intercept = np.array([fits[choice][1][column] for column, choice in enumerate(best)])
    held_out = np.column_stack([candidates[choice, :, column] for column, choice in enumerate(best)])
    spread = _deviation(held_out)
    return (coef / spread).astype(np.float32), intercept / spread, held_out / spread


def _bumps(outputs: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Tell how near each row of outputs is to each landmark, from 1 down to 0."""
    squares = np.square(outputs).sum(axis=1)[:, None] + np.square(landmarks).sum(axis=1) - 2 * outputs @ landmarks.T
    return np.exp(-squares / (2 * outputs.shape[1]))


def _deviation(matrix: np.ndarray) -> np.ndarray:
    return np.maximum(matrix.std(axis=0), 1e-12)
