"""From spans to their features: their samples are prepared, and each feature set computes its columns."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, RATE, Audio
from ememe.audio.samples import SPEECH_DB
from ememe.errors import EmemeError
from ememe.features.clips import Clips, batches
from ememe.features.registry import feature_sets
from ememe.features.sets import AcousticSet, FeatureSet, LexicalSet, Spec, TextualSet
from ememe.segmenters.detectors import NeuralDetector, detector_of
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speech import SpokenAudio
from ememe.settings import Settings


class _Part(NamedTuple):
    """Spans of one audio, in its own time."""

    audio: Audio
    rows: np.ndarray
    times: np.ndarray
    contexts: np.ndarray


@dataclass(frozen=True)
class Preparation:
    """How a unit's samples are prepared, in recipes and prediction alike: cut from the recording, and the level set."""

    level: float | None = None  # in dB, or None for the recording's own

    @staticmethod
    def of(settings: Settings) -> Preparation:
        kind = SpeechOnly if isinstance(detector_of(settings), NeuralDetector) else Preparation
        return kind(SPEECH_DB if settings["speech.level"] else None)

    @staticmethod
    def restored(spec: Spec) -> Preparation:
        return (SpeechOnly if spec["skips_pauses"] else Preparation)(spec["level"])

    def spec(self) -> Spec:
        """Describe it for a stamp."""
        return {"skips_pauses": False, "level": self.level}

    def batches(self, spans: Spans) -> Iterator[tuple[np.ndarray, Clips]]:
        """Yield the spans' clips in batches of bounded size, each with the numbers of its spans."""
        parts = [part for recording, rows in spans.by_recording() for part in self._parts(recording, spans, rows)]
        if not parts:
            return
        rows = np.concatenate([part.rows for part in parts])
        if np.array_equal(spans.feature_times, spans.context_times):
            found = batches((part.audio, part.times) for part in parts)
        else:
            found = _window_batches(parts)
        for numbers, clips in found:
            yield rows[numbers], self._prepared(clips)

    def _parts(self, recording: Recording, spans: Spans, rows: np.ndarray) -> list[_Part]:
        return [_Part(recording.audio, rows, spans.feature_times[rows], spans.context_times[rows])]

    def _prepared(self, clips: Clips) -> Clips:
        return clips if self.level is None else clips.at_level(self.level)


class SpeechOnly(Preparation):
    """Also cuts out the pauses. A span without speech stays whole, so that a recipe loses none."""

    def spec(self) -> Spec:
        return super().spec() | {"skips_pauses": True}

    def _parts(self, recording: Recording, spans: Spans, rows: np.ndarray) -> list[_Part]:
        speech = recording.speech
        has_speech = speech.is_in(spans.context_times[rows])
        spoken = rows[has_speech]
        times = speech.to_spoken(spans.feature_times[spoken])
        contexts = speech.to_spoken(spans.context_times[spoken])
        without_pauses = _Part(SpokenAudio(recording.audio, speech), spoken, times, contexts)
        return [without_pauses, *super()._parts(recording, spans, rows[~has_speech])]

    def _prepared(self, clips: Clips) -> Clips:
        # The detector's edges move by a frame or two with what lies around the speech.
        return super()._prepared(clips.trimmed())


def _window_batches(parts: list[_Part]) -> Iterator[tuple[np.ndarray, Clips]]:
    """Do as `batches`, but read each distinct context once, and give the spans as windows in them."""
    distinct = []
    members: list[np.ndarray] = []  # the running numbers of each distinct context's spans
    first = 0
    for part in parts:
        contexts, numbers, counts = np.unique(part.contexts, axis=0, return_inverse=True, return_counts=True)
        distinct.append((part.audio, contexts))
        members += np.split(first + np.argsort(numbers.ravel(), kind="stable"), np.cumsum(counts))[:-1]
        first += len(part.rows)
    places = np.vstack([part.times - part.contexts[:, :1] for part in parts]) * RATE
    places = np.column_stack([(places[:, 0] / HOP).round() * HOP, places[:, 1].round()]).astype(np.int64)
    for context_numbers, clips in batches(distinct):
        groups = [members[number] for number in context_numbers]
        numbers = np.concatenate(groups)
        yield numbers, clips.windows(np.repeat(np.arange(len(groups)), list(map(len, groups))), places[numbers])


@dataclass
class Features:
    """What a classifier is given of some units. Nothing in it was fitted."""

    acoustic: np.ndarray  # a row for each unit, ending in any textual sets; or, with `frame_counts`, for each frame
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

    def take(self, mask: np.ndarray) -> Features:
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
    """One feature set, or several side by side, as in `a+b`. Acoustic columns come first, then textual and lexical."""

    def __init__(self, sets: dict[str, FeatureSet], preparation: Preparation | None = None) -> None:
        self.sets = sets
        self.preparation = preparation or Preparation()
        self.acoustic = {name: each for name, each in sets.items() if isinstance(each, AcousticSet)}
        self.textual = {name: each for name, each in sets.items() if isinstance(each, TextualSet)}
        lexical = [each for each in sets.values() if isinstance(each, LexicalSet)]
        if len(lexical) > 1:
            raise EmemeError(f"{self.name} has {len(lexical)} lexical sets; fuse at most one")
        self.lexical = lexical[0] if lexical else None

    @classmethod
    def named(cls, feats: str, settings: Settings) -> Featurizer:
        sets = {name: each.configured(settings) for name, each in feature_sets(feats).items()}
        return cls(sets, Preparation.of(settings))

    @property
    def name(self) -> str:
        return "+".join(self.sets)

    @property
    def needs_words(self) -> bool:
        return bool(self.textual) or self.lexical is not None

    @property
    def textual_width(self) -> int:
        return sum(len(each.columns()) for each in self.textual.values())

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

    def restored(self, specs: list[Spec], model_folder: Path | None = None) -> Featurizer:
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
            for each in self.textual.values():
                acoustic = np.hstack([acoustic, each.vectors(tokens.tolist())])
            if self.lexical:
                tokens = np.array([self.lexical.tokens(text, language) for text in tokens], object)
            features = Features(
                acoustic, tokens, durations[rows], spans.offsets[rows], spans.speakers[rows], frame_counts
            )
            yield rows, features
