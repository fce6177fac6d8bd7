"""Linear heads on pooled layers, fitted to many corpora that have different classes and weights."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ememe.models.ridge import DualRidge, PrimalRidge

CLASSES = ["anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"]


def one_hot(labels: pd.Series) -> np.ndarray:
    return np.eye(len(CLASSES))[[CLASSES.index(label) for label in labels]]


def piece_weights(pieces: pd.DataFrame, corpus_weights: dict[str, float], balance: float = 1.0) -> np.ndarray:
    """Weigh pieces so that each class of a corpus has that corpus's weight, however many pieces it has.

    A class that few corpora have is then raised towards the others: all the way at a `balance` of 1, not at all at 0.
    """
    weights = pieces["corpus"].map(corpus_weights) / pieces.groupby(["corpus", "label"])["label"].transform("size")
    weights /= weights.groupby(pieces["label"]).transform("sum") ** balance
    return (weights / weights.mean()).to_numpy()


@dataclass
class Head:
    center: np.ndarray
    scale: np.ndarray
    coef: np.ndarray
    intercept: np.ndarray

    def standardised(self, features: np.ndarray) -> np.ndarray:
        return (features - self.center) / self.scale

    def outputs(self, features: np.ndarray) -> np.ndarray:
        return self.standardised(features) @ self.coef + self.intercept


def fit_head(features: np.ndarray, targets: np.ndarray, weights: np.ndarray, alpha: float) -> Head:
    """Fit a ridge regression to standardised features. Its penalty is `alpha` times their number."""
    center = features.mean(axis=0)
    scale = features.std(axis=0) + np.float32(1e-6)
    rows, columns = features.shape
    solver = DualRidge if rows < columns else PrimalRidge
    ridge = solver((features - center) / scale, targets, weights / weights.mean(), np.zeros(rows, int))
    coef, intercept = ridge.solve(alpha * columns)
    return Head(center, scale, coef.astype(np.float32), intercept)
