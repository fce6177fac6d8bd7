"""The base classes of feature sets: what a set says of itself, and what it must compute."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from ememe.errors import EmemeError
from ememe.features.clips import Clips
from ememe.settings import Setting, Settings

Spec = dict[str, Any]  # all that decides a set's values, as JSON
FORMAT_1_SPEC: Spec = {"version": 1}  # all that is known of the features in a model of format 1


class FeatureSet:
    """A kind of features that `--feats` can name. Subclass `AcousticSet`, `TextualSet` or `LexicalSet`.

    Plans import every set, so import slow libraries where they are used.
    """

    version: ClassVar[int] = 1  # raise it whenever the values change: stored features are then computed again
    settings: ClassVar[dict[str, Setting]] = {}

    def configured(self, settings: Settings) -> FeatureSet:
        """Return this set with the values of its own settings."""
        return self

    @property
    def variant(self) -> str:
        """A suffix for its folder's name, so that features made with other settings are kept beside it."""
        return ""

    def spec(self) -> Spec:
        """Return all that decides its values. Stamps and models record this."""
        return {"version": self.version}

    def restored(self, spec: Spec, model_folder: Path | None) -> Self:
        """Return the set that computes just what `spec` describes, or raise an error.

        A model's `model_folder` holds whatever `export` put there.
        """
        self._check_version(spec)
        if spec not in (self.spec(), FORMAT_1_SPEC):
            raise EmemeError(
                f"it learned from features with {spec}, and this name now means {self.spec()}; train it again"
            )
        return self

    def _check_version(self, spec: Spec) -> None:
        if spec["version"] != self.version:
            raise EmemeError(
                f"it learned from version {spec['version']} of these features, and this ememe computes version"
                f" {self.version}; train it again, or use the ememe that trained it"
            )

    def export(self, model_folder: Path) -> None:
        """Copy into a model's folder the files that computing the features needs."""

    def licences(self) -> dict[str, str]:
        """Return the licence of each outside part, by its name, for the model's card."""
        return {}

    def notes(self) -> list[str]:
        """Return whatever else the model's card should say of it."""
        return []


class AcousticSet(FeatureSet, ABC):
    """Features that each unit has by its own samples alone."""

    cost: ClassVar[float] = 0.0005  # seconds of work per second of audio, roughly
    from_audio: ClassVar[bool] = True  # otherwise the corpus brings them
    has_frames: ClassVar[bool] = False
    pretrained: ClassVar[bool] = False  # it may need a download, and it gains from copies at other speeds

    @abstractmethod
    def columns(self) -> list[str]:
        """Name the columns of `vectors`."""

    @abstractmethod
    def vectors(self, clips: Clips) -> np.ndarray:
        """Compute a float32 row for each clip."""

    def column_types(self) -> list[str]:
        """Say what each column measures, such as pitch. A set whose columns mean nothing to a reader gives none."""
        return []

    def frame_columns(self) -> list[str]:
        """Name the columns of `frames`."""
        raise NotImplementedError

    def frames(self, clips: Clips) -> list[np.ndarray]:
        """Compute each clip's contours, with a row for each 10 ms. Only sets with `has_frames` do."""
        raise NotImplementedError

    def prepare(self) -> None:
        """Fetch or build what it needs. Stage 3 calls this before its jobs, whose nodes may be offline."""

    def stored(self) -> tuple[AcousticSet, slice]:
        """Return the set that a recipe stores to serve this one, and this one's columns in it."""
        return self, slice(None)

    def type_widths(self) -> list[int]:
        """Return the number of columns of each type of feature, if it has several types."""
        return []


class TextualSet(FeatureSet, ABC):
    """Features that each unit has by its own text alone, so that nothing is fitted."""

    @abstractmethod
    def columns(self) -> list[str]:
        """Name the columns of `vectors`."""

    @abstractmethod
    def vectors(self, texts: Sequence[str]) -> np.ndarray:
        """Compute a float32 row for each text, which may be empty."""


class LexicalSet(FeatureSet, ABC):
    """Features of a unit's words. Tokens depend on the unit alone; the vocabulary is fitted inside each fold."""

    @abstractmethod
    def tokens(self, text: str, language: str) -> str:
        """Turn a transcript into tokens, separated by spaces."""

    @abstractmethod
    def fit(self, tokens: Sequence[str]) -> dict[str, float]:
        """Learn a vocabulary from the training units."""

    @abstractmethod
    def most_columns(self, distinct_tokens: int) -> int:
        """Estimate the width of `vectors` before fitting."""

    @abstractmethod
    def columns(self, vocabulary: dict[str, float]) -> list[str]:
        """Name the columns of `vectors`."""

    @abstractmethod
    def vectors(
        self, tokens: Sequence[str], vocabulary: dict[str, float], durations: np.ndarray, offsets: np.ndarray
    ) -> np.ndarray:
        """Compute a float32 row for each unit. `offsets` are the seconds from the start of its turn."""
