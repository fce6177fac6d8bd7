"""The second part of the chain: from spans to their features."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ememe.errors import EmemeError
from ememe.features.base import AcousticSet, FeatureSet, LexicalSet, Spec
from ememe.features.preparation import Preparation
from ememe.features.registry import feature_sets
from ememe.frontend.clips import Clips
from ememe.segmentation.spans import Spans
from ememe.settings import Settings


@dataclass
class Features:
    """What a classifier is given of some units. Nothing in it was fitted."""

    acoustic: np.ndarray  # a row for each unit, or, with `frame_counts`, for each frame
    tokens: np.ndarray  # of each unit, for a lexical set
    durations: np.ndarray
    offsets: np.ndarray  # from the start of the turn
    speakers: np.ndarray
    frame_counts: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.durations)

    def per_row(self, values: np.ndarray) -> np.ndarray:
        """Turn a value for each unit into one for each row of `acoustic`."""
        return values if self.frame_counts is None else np.repeat(values, self.frame_counts)

    def take(self, mask: np.ndarray) -> "Features":
        """Copy some of the units."""
        return Features(
            self.acoustic[self.per_row(mask)],
            self.tokens[mask],
            self.durations[mask],
            self.offsets[mask],
            self.speakers[mask],
            None if self.frame_counts is None else self.frame_counts[mask],
        )


class Featurizer:
    """One feature set, or several side by side, as in `a+b`. Acoustic columns come before lexical ones."""

    def __init__(self, sets: dict[str, FeatureSet], preparation: Preparation | None = None) -> None:
        self.sets = sets
        self.preparation = preparation or Preparation()
        self.acoustic = {name: each for name, each in sets.items() if isinstance(each, AcousticSet)}
        lexical = [each for each in sets.values() if isinstance(each, LexicalSet)]
        if len(lexical) > 1:
            raise EmemeError(f"{self.name} has {len(lexical)} lexical sets; fuse at most one")
        self.lexical = lexical[0] if lexical else None

    @classmethod
    def named(cls, feats: str, settings: Settings) -> "Featurizer":
        sets = {name: each.configured(settings) for name, each in feature_sets(feats).items()}
        return cls(sets, Preparation.of(settings))

    @property
    def name(self) -> str:
        return "+".join(self.sets)

    @property
    def needs_words(self) -> bool:
        return self.lexical is not None

    @property
    def from_audio(self) -> bool:
        """Whether it can be computed for new recordings, and not only read from a corpus."""
        return all(each.from_audio for each in self.acoustic.values())

    @property
    def has_frames(self) -> bool:
        return len(self.sets) == 1 and any(each.has_frames for each in self.acoustic.values())

    @property
    def is_pretrained(self) -> bool:
        return any(each.pretrained for each in self.acoustic.values())

    @property
    def has_several_types(self) -> bool:
        return len(self.sets) > 1 or any(each.type_widths() for each in self.acoustic.values())

    def specs(self) -> list[Spec]:
        return [each.spec() for each in self.sets.values()]

    def restored(self, specs: list[Spec], model_folder: Path | None = None) -> "Featurizer":
        """Return the featurizer that computes just what `specs` describe, or raise an error."""
        sets = {}
        for (name, each), spec in zip(self.sets.items(), specs, strict=True):
            try:
                sets[name] = each.restored(spec, model_folder)
            except EmemeError as error:
                raise EmemeError(f"{model_folder}: {name}: {error}" if model_folder else f"{name}: {error}") from None
        return Featurizer(sets, self.preparation)

    def columns(self) -> list[str]:
        """Name the acoustic columns. Under fusion each starts with its set."""
        if len(self.sets) == 1:
            return [column for each in self.acoustic.values() for column in each.columns()]
        return [f"{name}:{column}" for name, each in self.acoustic.items() for column in each.columns()]

    def frame_columns(self) -> list[str]:
        (only,) = self.acoustic.values()
        return only.frame_columns()

    def vectors(self, clips: Clips) -> np.ndarray:
        """Compute a row of the acoustic features for each clip."""
        parts = [each.vectors(clips) for each in self.acoustic.values()]
        if not parts:
            return np.zeros((len(clips), 0), np.float32)
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def frames(self, clips: Clips) -> list[np.ndarray]:
        (only,) = self.acoustic.values()
        return only.frames(clips)

    def extract(self, spans: Spans, as_frames: bool, language: str) -> Iterator[tuple[np.ndarray, Features]]:
        """Compute the features of spans in batches of bounded size. Yield each with the numbers of its spans."""
        durations = spans.durations
        for rows, clips in self.preparation.batches(spans):
            if as_frames:
                frames = self.frames(clips)
                acoustic, frame_counts = np.vstack(frames), np.array([len(unit) for unit in frames])
            else:
                acoustic, frame_counts = self.vectors(clips), None
            tokens = spans.texts[rows]
            if self.lexical:
                tokens = np.array([self.lexical.tokens(text, language) for text in tokens], object)
            features = Features(
                acoustic, tokens, durations[rows], spans.offsets[rows], spans.speakers[rows], frame_counts
            )
            yield rows, features
