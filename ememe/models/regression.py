"""Regression of numbers, such as arousal and valence, whose outputs vary as much as the true values do."""

from dataclasses import dataclass, fields
from typing import Self

import numpy as np

from ememe.models.arrays import inner_folds, row_blocks
from ememe.models.ridge import DualRidge, PrimalRidge

ALPHAS = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]  # times the number of features, which are standardised
LANDMARKS = 100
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
    solver = DualRidge if examples < features else PrimalRidge
    ridge = solver(X, Y, np.ones(examples), inner_folds(speakers))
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
