"""Ridge regression of numbers, such as arousal and valence, whose outputs vary as much as the true values do."""

from dataclasses import dataclass

import numpy as np

from ememe.models.arrays import inner_folds, row_blocks
from ememe.models.ridge import DualRidge, PrimalRidge

ALPHAS = [0.003, 0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]  # times the number of features, which are standardised


@dataclass
class Regressor:
    """A linear map from standardised features to numbers. Every array has a column for each target."""

    targets: np.ndarray  # their names
    coef: np.ndarray
    intercept: np.ndarray
    mean: np.ndarray  # of the training values, like the next three
    deviation: np.ndarray
    lowest: np.ndarray
    highest: np.ndarray

    @classmethod
    def train(cls, X: np.ndarray, values: dict[str, np.ndarray], speakers: np.ndarray, alpha: float = 0) -> "Regressor":
        """Fit each target to the examples that have it, while others hold NaN. An `alpha` of 0 is chosen."""
        Y = np.column_stack(list(values.values())).astype(np.float64)
        coef = np.zeros((X.shape[1], Y.shape[1]), np.float32)
        intercept = np.zeros(Y.shape[1])
        # Targets that the same examples have share one set of equations.
        patterns, pattern_of_target = np.unique(~np.isnan(Y), axis=1, return_inverse=True)
        for number, is_rated in enumerate(patterns.T):
            columns = pattern_of_target.ravel() == number
            rows = slice(None) if is_rated.all() else is_rated  # a slice spares a copy of the corpus
            fit = _calibrated_ridge(X[rows], Y[rows][:, columns], speakers[rows], [alpha] if alpha else ALPHAS)
            coef[:, columns], intercept[columns] = fit
        names = np.array(list(values))
        return cls(names, coef, intercept, np.nanmean(Y, 0), np.nanstd(Y, 0), np.nanmin(Y, 0), np.nanmax(Y, 0))

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return each example's values, which stay within the range of the training values."""
        coef = self.coef.astype(np.float64)  # so that batching changes no digit
        values = np.zeros((len(X), len(self.targets)))
        for rows in row_blocks(*X.shape):
            values[rows] = X[rows] @ coef + self.intercept
        return values.clip(self.lowest, self.highest)

    def level_scores(self, values: np.ndarray) -> np.ndarray:
        """Score values against the mean and each target's high and low level, as if those were classes."""
        axes = np.eye(len(self.targets))
        levels = np.vstack([np.zeros(len(axes)), axes, -axes])
        standardised = (values - self.mean) / np.maximum(self.deviation, 1e-12)
        return -0.5 * np.square(standardised[:, None] - levels).sum(axis=2)


def _calibrated_ridge(
    X: np.ndarray, Y: np.ndarray, speakers: np.ndarray, alphas: list[float]
) -> tuple[np.ndarray, np.ndarray]:
    """Return coefficients and intercepts, with each target's penalty and scale chosen on unseen speakers.

    A ridge shrinks its outputs towards the mean. They agree best with the truth, as the concordance correlation
    measures it, once they are stretched to its variance.
    """
    examples, features = X.shape
    mean = Y.mean(axis=0)
    centered = Y - mean
    solver = DualRidge if examples < features else PrimalRidge
    ridge = solver(X, centered, np.ones(examples), inner_folds(speakers))
    held_out = ridge.held_out_outputs([alpha * features for alpha in alphas])
    spread = np.maximum(held_out.std(axis=1), 1e-12)
    best = ((held_out * centered).mean(axis=1) / spread).argmax(axis=0)  # the highest correlation

    fits = {choice: ridge.solve(alphas[choice] * features) for choice in set(best)}
    coef = np.column_stack([fits[choice][0][:, column] for column, choice in enumerate(best)])
    intercept = np.array([fits[choice][1][column] for column, choice in enumerate(best)])
    stretch = centered.std(axis=0) / spread[best, np.arange(len(best))]
    return coef * stretch, intercept * stretch + mean
