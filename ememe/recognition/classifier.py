"""From features to outputs, with all that is fitted on the way: a vocabulary, a standardisation and a model."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ememe.features.featurizer import Features
from ememe.features.sets import LexicalSet
from ememe.formats.annotations import UNLABELLED
from ememe.models.arrays import group_moments, log_softmax, row_blocks
from ememe.models.estimator import Model
from ememe.models.ridge import Regressor

LEAST_SPREAD = 0.5  # of a feature's deviation in the training of a start
LOWEST_FEATURE_SCORE = -50.0  # naive Bayes gives log probabilities in the thousands
NORMS = ("train", "partition", "speaker")  # whose statistics standardise a test set


class Outputs(NamedTuple):
    """What a classifier says of some units, with a row for each."""

    log_probabilities: np.ndarray  # a column for each class
    values: np.ndarray  # a column for each target


@dataclass
class Classifier:
    """Gives classes, numbers or both. The numbers come from a `regressor`, and then from a `start`.

    Fitting and scoring standardise their features in place, to spare a copy of the corpus.
    """

    model: Model
    lexical: LexicalSet | None
    norm: str
    vocabulary: dict[str, float] = field(default_factory=dict, repr=False)
    textual_width: int = 0  # so many of the last columns of `Features.acoustic` are those of textual sets
    regressor: Regressor | None = field(default=None, repr=False)
    # A classifier of the first acoustic columns, whose scores follow the features as further columns.
    start: Classifier | None = field(default=None, repr=False)
    start_targets: list[str] = field(default_factory=list)  # those of the start's numbers that it passes on
    center: np.ndarray = field(init=False, repr=False)
    scale: np.ndarray = field(init=False, repr=False)
    priors: np.ndarray = field(init=False, repr=False)  # those that the model's probabilities assume

    @property
    def classes(self) -> list[str]:
        return self.model.classes_.tolist()

    @property
    def targets(self) -> list[str]:
        """The names of its numbers."""
        return (self.regressor.targets.tolist() if self.regressor else []) + self.start_targets

    @property
    def width(self) -> int:
        """The number of its features, without the scores of its start."""
        return len(self.center) - (len(self.start.classes) if self.start else 0)

    def fit(
        self,
        features: Features,
        labels: np.ndarray | None,
        type_widths: list[int],
        values: dict[str, np.ndarray] | None = None,
        class_shares: np.ndarray | None = None,
    ) -> None:
        """Fit everything to the labels, the values of some targets, or both.

        A unit may lack its label or some values. `type_widths` count the columns of each type of acoustic feature.
        `class_shares` have a row for each unit that has a label, and are as `Model.train` takes them.
        """
        if self.lexical:
            self.vocabulary = self.lexical.fit(features.tokens.tolist())
            type_widths = [*type_widths, len(self.lexical.columns(self.vocabulary))]
        if self.start:
            own_targets = {name.casefold() for name in values or ()}
            self.start_targets = [name for name in self.start.targets if name.casefold() not in own_targets]
        matrix = self._matrix(features, self._from_start(features).log_probabilities)
        groups = self._groups(features)
        means, variances = group_moments(matrix, groups)
        shares = np.bincount(groups) / len(groups)
        variances = self._floored(variances)
        self.center = (shares @ means).astype(np.float32)
        self.scale = _deviation(shares @ variances, shares @ means, if_constant=1.0)
        self._standardise(matrix, groups, means, variances)
        self._weigh_text(matrix, features)
        if values:
            alpha = self.model.get_params()["alpha"] if self.model.learns_numbers else 0
            self.regressor = Regressor.train(_vectors(matrix, features), values, features.speakers, labels, alpha)
        if labels is None:
            self.model.classes_ = np.array([], str)
            self.priors = np.zeros(0)
            return
        if not (is_labelled := labels != UNLABELLED).all():
            features = replace(features, acoustic=matrix).take(is_labelled)
            matrix = features.acoustic
            labels = labels[is_labelled]
        if self.model.needs_feature_types:
            self.model.set_params(widths=tuple(type_widths))
        if self.start:  # its own priors are no evidence
            log_priors = np.log(self.start.priors)
            means = self.center[self.width :] - (log_priors - log_priors.mean())
            self.model.set_params(score_means=means, score_deviations=self.scale[self.width :])
        self.model.train(_examples(matrix, features), labels, features.speakers, class_shares)
        counts = np.unique(labels, return_counts=True)[1] if class_shares is None else class_shares.sum(axis=0)
        self.priors = self.model.assumed_priors(counts)

    def log_probabilities(self, features: Features, is_test_set: bool = False) -> np.ndarray:
        return self.outputs(features, is_test_set).log_probabilities

    def outputs(self, features: Features, is_test_set: bool = False) -> Outputs:
        """Score units. A whole test set is standardised with its own statistics if the norm asks for that."""
        from_start = self._from_start(features)
        matrix = self._matrix(features, from_start.log_probabilities)
        if is_test_set and self.norm != "train":
            groups = self._groups(features)
            means, variances = group_moments(matrix, groups)
            self._standardise(matrix, groups, means, self._floored(variances))
        else:
            matrix -= self.center
            matrix /= self.scale
        self._weigh_text(matrix, features)
        scores = values = np.zeros((len(features), 0))
        if self.classes:
            scores = log_softmax(self.model.log_scores(_examples(matrix, features)).astype(np.float64))
        if self.regressor:
            values = self.regressor.predict(_vectors(matrix, features))
        return Outputs(scores, np.hstack([values, from_start.values]))

    def _matrix(self, features: Features, start_scores: np.ndarray) -> np.ndarray:
        parts = [features.acoustic]
        if self.lexical:
            tokens = features.tokens.tolist()
            parts.append(self.lexical.vectors(tokens, self.vocabulary, features.durations, features.offsets))
        if self.start:
            parts.append(start_scores)
        return parts[0] if len(parts) == 1 else np.hstack(parts, dtype=np.float32)

    def _from_start(self, features: Features) -> Outputs:
        """Return any start's scores, with each row centred as a linear model's is, and the numbers to pass on."""
        if not self.start:
            return Outputs(np.zeros((len(features), 0)), np.zeros((len(features), 0)))
        scores, values = self.start.outputs(replace(features, acoustic=features.acoustic[:, : self.start.width].copy()))
        scores = scores.clip(LOWEST_FEATURE_SCORE)
        columns = [self.start.targets.index(name) for name in self.start_targets]
        return Outputs(scores - scores.mean(axis=1, keepdims=True), values[:, columns])

    def _floored(self, variances: np.ndarray) -> np.ndarray:
        """Keep variances near the start's. A feature may hardly vary in a few examples, and then swamp all others."""
        if not self.start:
            return variances
        floor = np.zeros(variances.shape[1])
        floor[: self.start.width] = np.square(LEAST_SPREAD * self.start.scale[: self.start.width])
        return np.maximum(variances, floor)

    def _groups(self, features: Features) -> np.ndarray:
        """Number each row by the group that it is standardised in."""
        if self.norm == "speaker":
            return features.per_row(np.unique(features.speakers, return_inverse=True)[1])
        return features.per_row(np.zeros(len(features), np.int64))

    def _standardise(self, matrix: np.ndarray, groups: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        centers = means.astype(np.float32)
        scales = _deviation(variances, means, if_constant=self.scale)
        for rows in row_blocks(*matrix.shape):
            group = groups[rows] if len(centers) > 1 else 0
            matrix[rows] -= centers[group]
            matrix[rows] /= scales[group]

    def _weigh_text(self, matrix: np.ndarray, features: Features) -> None:
        """Give the textual columns as much variance in all as the sound's, or a ridge would hardly use so few."""
        stop = features.acoustic.shape[1]
        sound_width = stop - self.textual_width
        if 0 < self.textual_width < sound_width:
            matrix[:, sound_width:stop] *= (sound_width / self.textual_width) ** 0.5


def _deviation(variance: np.ndarray, mean: np.ndarray, if_constant: np.ndarray | float) -> np.ndarray:
    deviation = np.sqrt(variance)
    return np.where(deviation > 1e-6 * np.abs(mean) + 1e-15, deviation, if_constant).astype(np.float32)


def _examples(matrix: np.ndarray, features: Features) -> np.ndarray | list[np.ndarray]:
    """Give a model what it takes: the matrix itself, or a matrix of frames for each unit."""
    if features.frame_counts is None:
        return matrix
    return np.split(matrix, np.cumsum(features.frame_counts))[:-1]


def _vectors(matrix: np.ndarray, features: Features) -> np.ndarray:
    """Give a regressor one row for each unit: its own, or the mean and the deviation of its frames."""
    if features.frame_counts is None:
        return matrix
    rows = [np.concatenate([frames.mean(axis=0), frames.std(axis=0)]) for frames in _examples(matrix, features)]
    return np.reshape(rows, (len(features), 2 * matrix.shape[1]))
