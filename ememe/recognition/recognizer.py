"""A unit scheme, features, fitted transforms and a model. A fold's and the exported one are fitted alike."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ememe.config import DEFAULTS
from ememe.features import bow, names
from ememe.models import make_model
from ememe.models.base import Model, group_moments, log_softmax, row_blocks
from ememe.recognition.observations import Observations
from ememe.settings import Settings

if TYPE_CHECKING:
    from ememe.audio import AudioLike
    from ememe.recognition.judge import Result
    from ememe.recognition.stream import Stream


@dataclass
class Recognizer:
    """`fit` and `log_probabilities` standardise their observations in place, to spare a copy of the corpus."""

    unit: str
    feats: str
    model_name: str
    norm: str = "train"
    language: str = "english"
    settings: Settings = field(default_factory=DEFAULTS.copy, repr=False)
    vocabulary: dict[str, float] = field(default_factory=dict, repr=False)
    decoder: dict[str, float] = field(default_factory=dict, repr=False)  # what episodes learned, if anything
    card: dict[str, Any] = field(default_factory=dict, repr=False)
    model: Model = field(init=False, repr=False)
    center: np.ndarray = field(init=False, repr=False)
    scale: np.ndarray = field(init=False, repr=False)
    priors: np.ndarray = field(init=False, repr=False)  # those that the model's probabilities assume

    @property
    def classes(self) -> list[str]:
        return self.model.classes_.tolist()

    @property
    def uses_words(self) -> bool:
        return "bow" in names.parts(self.feats)

    def fit(self, seen: Observations, labels: np.ndarray, seed: int = 0, widths: Sequence[int] = ()) -> Self:
        """`widths` are those of the feature types, which late fusion tells apart."""
        if self.uses_words:
            limits = self.settings["bow.min_count"], self.settings["bow.max_words"]
            self.vocabulary = bow.fit_vocabulary(seen.tokens.tolist(), *limits)
        matrix = self._matrix(seen)
        groups = self._groups(seen)
        means, variances = group_moments(matrix, groups)
        shares = np.bincount(groups) / len(groups)
        self.center, self.scale = (shares @ means).astype(np.float32), _deviation(shares @ variances, shares @ means)
        self._standardise(matrix, groups, means, variances)
        types = (*widths, matrix.shape[1] - sum(widths)) if self.uses_words else tuple(widths)
        self.model = make_model(self.model_name, self.settings, random_state=seed, widths=types)
        self.model.fit(_units(matrix, seen), labels, seen.speakers)
        counts = np.unique(labels, return_counts=True)[1]
        counts = np.ones_like(counts) if getattr(self.model, "balanced", True) else counts
        self.priors = counts / counts.sum()
        return self

    def log_probabilities(self, seen: Observations, as_test_set: bool = False) -> np.ndarray:
        """`as_test_set` applies the norm `partition` or `speaker` with these units' own statistics."""
        matrix = self._matrix(seen)
        if as_test_set and self.norm != "train":
            self._standardise(matrix, self._groups(seen), *group_moments(matrix, self._groups(seen)))
        else:
            matrix -= self.center
            matrix /= self.scale
        return log_softmax(self.model.log_scores(_units(matrix, seen)).astype(np.float64))

    def predict(
        self, audio: "AudioLike | Sequence[AudioLike]", unit: str | None = None, **options: Any
    ) -> list["Result"]:
        """The timeline of a file, an array (give `rate`), a folder, a wav.scp or a list of them. See docs/live.md."""
        from ememe.recognition.prediction import predict  # brings torch, which training and decoding do without

        return predict(self, audio, unit, **options)

    def stream(
        self, rate: float, unit: str | None = None, provisional: float | None = None, **options: Any
    ) -> "Stream":
        """Feed it blocks of samples, and it returns each unit's result as soon as the unit ends."""
        from ememe.recognition.judge import Judge
        from ememe.recognition.stream import open_stream

        return open_stream(Judge(self, **options), rate, unit, provisional)

    def _matrix(self, seen: Observations) -> np.ndarray:
        if not self.uses_words:
            return seen.acoustic
        timing = [seen.durations, seen.offsets, seen.offsets + seen.durations]
        timing = timing if self.settings["bow.positions"] else timing[:1]
        words = bow.weigh(seen.tokens.tolist(), self.vocabulary)
        return np.hstack([seen.acoustic, words, np.column_stack(timing)], dtype=np.float32)

    def _groups(self, seen: Observations) -> np.ndarray:
        by_speaker = self.norm == "speaker"
        return seen.per_row(np.unique(seen.speakers, return_inverse=True)[1] * by_speaker)

    def _standardise(self, matrix: np.ndarray, groups: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
        centers, scales = means.astype(np.float32), _deviation(variances, means, self.scale)
        for rows in row_blocks(*matrix.shape):
            own = groups[rows] if len(centers) > 1 else 0
            matrix[rows] -= centers[own]
            matrix[rows] /= scales[own]


def _deviation(variance: np.ndarray, mean: np.ndarray, otherwise: np.ndarray | float = 1.0) -> np.ndarray:
    deviation = np.sqrt(variance)
    return np.where(deviation > 1e-6 * np.abs(mean) + 1e-15, deviation, otherwise).astype(np.float32)


def _units(matrix: np.ndarray, seen: Observations) -> np.ndarray | list[np.ndarray]:
    return matrix if seen.lengths is None else np.split(matrix, np.cumsum(seen.lengths))[:-1]
