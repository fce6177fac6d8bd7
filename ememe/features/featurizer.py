"""What is done to a unit's samples before any features are computed, in recipes and in prediction alike.

The second part of the chain: from spans to their features.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from ememe.audio import HOP, RATE, Audio
from ememe.audio.samples import SPEECH_DB
from ememe.errors import EmemeError
from ememe.features.clips import Clips, batches
from ememe.features.registry import feature_sets
from ememe.features.sets import AcousticSet, FeatureSet, LexicalSet, Spec
from ememe.segmenters.detectors import is_neural
from ememe.segmenters.spans import Spans
from ememe.segmenters.speech import SpokenAudio
from ememe.settings import Settings


class _Part(NamedTuple):
    """Spans of one audio, in its own time."""

    audio: Audio
    rows: np.ndarray
    times: np.ndarray
    pieces: np.ndarray


@dataclass(frozen=True)
class Preparation:
    """By default nothing is done."""

    skips_pauses: bool = False
    level: float | None = None  # in dB

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(is_neural(settings), SPEECH_DB if settings["speech.level"] else None)

    def batches(self, spans: Spans) -> Iterator[tuple[np.ndarray, Clips]]:
        """Yield the spans' clips in batches of bounded size, each with the numbers of its spans."""
        parts = list(self._parts(spans))
        rows = np.concatenate([part.rows for part in parts])
        if np.array_equal(spans.feature_times, spans.context_times):
            found = batches((part.audio, part.times) for part in parts)
        else:
            found = _window_batches(parts)
        for numbers, clips in found:
            if self.skips_pauses:  # the detector's edges move by a frame or two with what lies around the speech
                clips = clips.trimmed()
            yield rows[numbers], clips if self.level is None else clips.at_level(self.level)

    def _parts(self, spans: Spans) -> Iterator[_Part]:
        """Yield what is heard of each recording. A span without speech is heard whole, so that a recipe loses none."""
        for recording, rows in spans.by_recording():
            if self.skips_pauses:
                speech = recording.speech
                has_speech = speech.is_in(spans.context_times[rows])
                spoken, rows = rows[has_speech], rows[~has_speech]
                times, pieces = (
                    speech.to_spoken(spans.feature_times[spoken]),
                    speech.to_spoken(spans.context_times[spoken]),
                )
                yield _Part(SpokenAudio(recording.audio, speech), spoken, times, pieces)
            yield _Part(recording.audio, rows, spans.feature_times[rows], spans.context_times[rows])


def _window_batches(parts: list[_Part]) -> Iterator[tuple[np.ndarray, Clips]]:
    """Do as `batches`, but read each distinct piece once, and give the spans as windows in them."""
    distinct = []
    members: list[np.ndarray] = []  # the running numbers of each distinct piece's spans
    first = 0
    for part in parts:
        pieces, numbers, counts = np.unique(part.pieces, axis=0, return_inverse=True, return_counts=True)
        distinct.append((part.audio, pieces))
        members += np.split(first + np.argsort(numbers.ravel(), kind="stable"), np.cumsum(counts))[:-1]
        first += len(part.rows)
    places = np.vstack([part.times - part.pieces[:, :1] for part in parts]) * RATE
    places = np.column_stack([(places[:, 0] / HOP).round() * HOP, places[:, 1].round()]).astype(np.int64)
    for piece_numbers, clips in batches(distinct):
        groups = [members[number] for number in piece_numbers]
        numbers = np.concatenate(groups)
        yield numbers, clips.windows(np.repeat(np.arange(len(groups)), list(map(len, groups))), places[numbers])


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
