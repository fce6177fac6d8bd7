"""The ready models' head: linear on pooled layers, and fitted to many corpora that have different classes.

It is a model like any other, and a `Classifier` fits it. Its `groups` are corpora, not speakers.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.linalg import solve
from sklearn.linear_model import LinearRegression

from ememe.features.encoders.encoder import Encoder
from ememe.features.featurizer import Features
from ememe.models.linear import Cautious, familiar_distance
from ememe.models.ridge import Regressor
from ememe.recognition.classifier import Classifier

# Each class's arousal and valence on Russell's circumplex. The places are set by hand, and fitted to no ratings.
PLACES = {
    "anger": (0.8, -0.7),
    "disgust": (0.2, -0.6),
    "fear": (0.5, -0.6),
    "joy": (0.6, 0.8),
    "neutral": (-0.2, 0.0),
    "sadness": (-0.6, -0.7),
    "surprise": (0.7, 0.3),
}
SOFTENING = 1.5  # about how much less sure it must be of a new corpus than a model is of its own


def piece_weights(pieces: pd.DataFrame, corpus_weights: Mapping[str, float]) -> np.ndarray:
    """Weigh pieces so that each class of a corpus has that corpus's weight, however many pieces it has."""
    weights = pieces["corpus"].map(corpus_weights) / pieces.groupby(["corpus", "label"])["label"].transform("size")
    return (weights / weights.sum()).to_numpy()


def one_hot(names: pd.Series) -> np.ndarray:
    """Return a row for each of the names, and a column for each that occurs, in sorted order."""
    return pd.get_dummies(names).to_numpy(float, copy=True)


def grouped_by_corpus(pieces: pd.DataFrame, encoders: Sequence[np.ndarray]) -> Features:
    """Put each encoder's features of the pieces side by side, with the corpora in place of speakers."""
    unused = np.zeros(len(pieces))  # only a lexical set reads tokens and times
    return Features(np.hstack(encoders, dtype=np.float32), unused, unused, unused, pieces["corpus"].to_numpy())


def discriminant(X: np.ndarray, pieces: pd.DataFrame, weights: np.ndarray, shrinkage: float) -> np.ndarray:
    """Fit a linear discriminant. Return its coefficients, with the intercepts as their last row.

    A class's mean is how it differs from the others within a corpus, so no language or microphone is evidence of a
    class. All else is noise, also how the corpora differ. A corpus with one class thus teaches only what to ignore.
    """
    labels = one_hot(pieces["label"])
    design = np.hstack([labels, one_hot(pieces["corpus"])]) * np.sqrt(weights[:, None])
    contrasts = np.linalg.pinv(design, rtol=1e-8)[: labels.shape[1]] * np.sqrt(weights)
    means = contrasts.astype(X.dtype) @ X
    noise = X - labels.astype(X.dtype) @ means
    origin = weights.astype(X.dtype) @ noise
    noise -= origin
    noise *= np.sqrt(weights[:, None]).astype(X.dtype)
    covariance = noise.T @ noise
    covariance[np.diag_indices_from(covariance)] += shrinkage
    coef = solve(covariance, means.T, assume_a="pos", overwrite_a=True)
    return np.vstack([coef, -np.einsum("kf,fk->k", origin + means / 2, coef)])


class Calibration(NamedTuple):
    """What turns the encoders' discriminants into log probabilities."""

    sharpness: np.ndarray | float = 1.0  # a factor for each encoder
    offsets: np.ndarray | float = 0.0  # for each class


UNCALIBRATED = Calibration()


def used_columns(encoder: Encoder) -> np.ndarray:
    """Tell which features are the means of the upper half of the layers. The others carry over less to new corpora."""
    layers, statistics, _ = np.array([name.removeprefix("layer").split(".") for name in encoder.columns()]).T
    return (statistics == "mean") & (layers.astype(int) > layers.astype(int).max() / 2)


class ReadyHead(Cautious):
    """The sum of a `discriminant` on each encoder. It is stored and loaded as a `Cautious`.

    One discriminant on all features would lean on the tuned encoder alone, which has learned these very pieces.
    """

    def __init__(
        self,
        alpha: float,
        corpus_weights: Mapping[str, float],
        encoders: Sequence[Encoder],
        calibration: Calibration = UNCALIBRATED,
        neutral_prior: float | None = None,
    ) -> None:
        super().__init__(alpha)
        self.corpus_weights = corpus_weights
        self.encoders = encoders
        self.calibration = calibration
        self.neutral_prior = neutral_prior  # without one, all classes are equally likely

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        pieces = pd.DataFrame({"corpus": groups, "label": self.classes_[targets]})
        weights = piece_weights(pieces, self.corpus_weights)
        self.coef_ = np.zeros((X.shape[1], len(self.classes_)), np.float16)  # to keep the package small
        self.intercept_ = np.zeros(len(self.classes_)) + self.calibration.offsets
        first = 0
        for encoder, factor in zip(self.encoders, np.atleast_1d(self.calibration.sharpness)):
            is_used = used_columns(encoder)
            columns = first + np.flatnonzero(is_used)
            fit = factor * discriminant(X[:, columns], pieces, weights, self.alpha)
            self.coef_[columns] = fit[:-1]
            self.intercept_ += fit[-1]
            first += len(is_used)
        self.softening_ = SOFTENING
        self.familiar_ = familiar_distance(X)
        self.log_priors_ = np.log(self._priors())
        shares = one_hot(pieces["label"]) * weights[:, None]
        self.class_scores_ = (shares / shares.sum(axis=0)).T @ (self.log_scores(X) - self.log_priors_)
        self.regressor = self._regressor(X, pieces["label"], weights)

    def assumed_priors(self, counts: np.ndarray) -> np.ndarray:
        return self._priors()

    def _regressor(self, X: np.ndarray, labels: pd.Series, weights: np.ndarray) -> Regressor:
        """Regress the classes' `PLACES` on the scores.

        Probabilities in their place would flatten the differences inside a class, and depend on the priors.
        """
        coef = self.coef_.astype(np.float32)
        line = LinearRegression().fit(X @ coef, [PLACES[label] for label in labels], weights)
        return Regressor.linear((coef @ line.coef_.T).astype(np.float16), line.intercept_, ["arousal", "valence"])

    def _priors(self) -> np.ndarray:
        neutral = self.neutral_prior or 1 / len(self.classes_)
        return np.where(self.classes_ == "neutral", neutral, (1 - neutral) / (len(self.classes_) - 1))


def fit(head: ReadyHead, pieces: pd.DataFrame, pooled: Sequence[np.ndarray]) -> Classifier:
    """Fit a classifier to both spans of the pieces. `pooled` has what `pool_layers` gave for each encoder."""
    spans = pieces.loc[pieces.index.repeat(2)]
    features = grouped_by_corpus(spans, [each.reshape(len(spans), -1) for each in pooled])
    classifier = Classifier(head, None, "train")
    classifier.fit(features, spans["label"].to_numpy(), [])
    classifier.regressor = head.regressor
    return classifier
