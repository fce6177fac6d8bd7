"""A ridge classifier that grows less sure of what is unlike its training data."""

import numpy as np

from ememe.models.linear import Linear

FAMILIAR_SHARE = 0.9  # of the training examples lie within the distance that costs no confidence
USUAL_SHARPNESS = 8.0  # about what `Linear` finds for new speakers of the corpus that it learns from


class Cautious(Linear):
    """`Linear`, whose scores fade to the priors beyond the distance at which its training examples lie.

    A linear model's scores grow with that distance, so it is surest of what it knows least.
    """

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        super()._fit_shares(X, shares, groups)
        self.familiar_ = familiar_distance(X)
        self.log_priors_ = np.zeros(len(self.classes_))  # beyond those that the intercept holds

    def softening(self) -> float:
        sharpness = float(self.intercept_.sum())  # a ridge's outputs for the classes add up to 1
        return max(1.0, USUAL_SHARPNESS / sharpness)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return super()._scores(X) * trust(X, self.familiar_)[:, None] + self.log_priors_


def familiar_distance(X: np.ndarray) -> float:
    return float(np.quantile(_distances(X), FAMILIAR_SHARE))


def trust(X: np.ndarray, familiar: float) -> np.ndarray:
    """Return a factor for each example's scores: 1 up to the `familiar` distance, and then falling to 0."""
    return familiar / np.maximum(_distances(X), familiar)


def _distances(X: np.ndarray) -> np.ndarray:
    """Return the mean square of each row of standardised features."""
    return np.einsum("ij,ij->i", X, X, dtype=np.float64) / X.shape[1] + 1e-12
