"""Linear heads on pooled layers, fitted to many corpora that have different classes and weights.

They are models like any other, and a `Classifier` fits them. Their `groups` are corpora, not speakers.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from ememe.features.featurizer import Features
from ememe.models.linear import Cautious, Linear, familiar_distance
from ememe.models.ridge import Regressor, ridge_solver

CLASSES = np.array(["anger", "disgust", "fear", "joy", "neutral", "sadness", "surprise"])
# Where each class lies on Russell's circumplex, from -1 to 1. The places are set by hand, and fitted to no ratings.
COORDINATES = {
    "arousal": (0.8, 0.2, 0.5, 0.6, -0.2, -0.6, 0.7),
    "valence": (-0.7, -0.6, -0.6, 0.8, 0.0, -0.7, 0.3),
}


def grouped_by_corpus(pieces: pd.DataFrame, encoders: list[np.ndarray]) -> Features:
    """Put each encoder's features of the pieces side by side, with the corpora in place of speakers."""
    unused = np.zeros(len(pieces))  # only a lexical set reads tokens and times
    return Features(np.hstack(encoders), unused, unused, unused, pieces["corpus"].to_numpy())


def piece_weights(pieces: pd.DataFrame, corpus_weights: Mapping[str, float], balance: float) -> np.ndarray:
    """Weigh pieces so that each class of a corpus has that corpus's weight, however many pieces it has.

    A class that few corpora have is then raised towards the others: all the way at a `balance` of 1, not at all at 0.
    """
    weights = pieces["corpus"].map(corpus_weights) / pieces.groupby(["corpus", "label"])["label"].transform("size")
    weights /= weights.groupby(pieces["label"]).transform("sum") ** balance
    return (weights / weights.mean()).to_numpy()


class CorpusRidge(Linear):
    """A ridge classifier with `piece_weights`. Its scores are the ridge's outputs times `sharpness`.

    It has all of `CLASSES`, whichever its examples have, so that heads on different corpora have the same columns.
    """

    def __init__(
        self, alpha: float, corpus_weights: Mapping[str, float], balance: float = 1.0, sharpness: float = 1.0
    ) -> None:
        super().__init__(alpha)
        self.corpus_weights = corpus_weights
        self.balance = balance
        self.sharpness = sharpness

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        labels = self.classes_[targets]
        weights = piece_weights(pd.DataFrame({"corpus": groups, "label": labels}), self.corpus_weights, self.balance)
        examples, features = X.shape
        ridge = ridge_solver(X, (labels[:, None] == CLASSES).astype(float), weights, np.zeros(examples, int))
        coef, intercept = ridge.solve(self.alpha * features)
        self.classes_ = CLASSES
        self.coef_ = (coef * self.sharpness).astype(np.float32)
        self.intercept_ = intercept * self.sharpness


class ReadyHead(Cautious):
    """The mean of a `CorpusRidge` on each encoder. What it learns is the state of a `Cautious`, and is loaded as one.

    One ridge on all features would lean on the tuned encoder alone, which has learned these very pieces.
    """

    needs_feature_types = True  # `widths` count each encoder's columns

    def __init__(
        self,
        alpha: float,
        corpus_weights: Mapping[str, float],
        sharpness: float = 1.0,
        neutral_lean: float = 0.0,
        neutral_prior: float = 1 / len(CLASSES),
        widths: Sequence[int] = (),
    ) -> None:
        super().__init__(alpha)
        self.corpus_weights = corpus_weights
        self.sharpness = sharpness
        self.neutral_lean = neutral_lean
        self.neutral_prior = neutral_prior
        self.widths = widths

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        labels = self.classes_[targets]
        ridges = [
            CorpusRidge(self.alpha, self.corpus_weights, sharpness=self.sharpness).train(columns, labels, groups)
            for columns in np.split(X, np.cumsum(self.widths)[:-1], axis=1)
        ]
        self.classes_ = CLASSES
        self.coef_ = np.vstack([ridge.coef_ / len(ridges) for ridge in ridges])
        self.intercept_ = np.mean([ridge.intercept_ for ridge in ridges], axis=0) - self._lean()
        self.familiar_ = familiar_distance(X)
        self.log_priors_ = np.log(self._priors())

    def assumed_priors(self, counts: np.ndarray) -> np.ndarray:
        return self._priors()

    def regressor(self) -> Regressor:
        """Return the ridge regression on `COORDINATES`, which is the classes' places weighed by the ridge's outputs.

        Probabilities as weights would flatten the differences inside a class, and depend on the priors.
        """
        places = np.array(list(COORDINATES.values())).T / self.sharpness
        coef = (self.coef_ @ places).astype(np.float32)
        intercept = (self.intercept_ + self._lean()) @ places
        return Regressor.linear(coef, intercept, list(COORDINATES))

    def _priors(self) -> np.ndarray:
        return np.where(CLASSES == "neutral", self.neutral_prior, (1 - self.neutral_prior) / (len(CLASSES) - 1))

    def _lean(self) -> np.ndarray:
        """Return what is taken from each class's score. It sums to 0, since `softening` reads the intercepts' sum."""
        is_neutral = CLASSES == "neutral"
        return self.neutral_lean * (is_neutral - is_neutral.mean())
