"""From spans of audio to results, under the user's choices of priors, abstention and adaptation."""

from collections.abc import Mapping
from typing import NotRequired, TypedDict

import numpy as np

from ememe.audio import RATE, Audio, AudioLike, open_audio
from ememe.errors import EmemeError, unknown
from ememe.models.base import log_softmax
from ememe.recognition.adaptation import Adapter
from ememe.recognition.hearing import hear
from ememe.recognition.recognizer import Recognizer
from ememe.segmentation.fixed import sliding_windows
from ememe.segmentation.vad import detect_speech
from ememe.units.names import fixed_length


class Result(TypedDict):
    file: NotRequired[str]
    start: float
    end: float
    label: str | None  # None where the recogniser abstains
    scores: dict[str, float]
    text: NotRequired[str]
    provisional: NotRequired[bool]


class Judge:
    def __init__(
        self,
        recognizer: Recognizer,
        priors: Mapping[str, float] | None = None,
        min_score: float = 0.0,
        adapt: bool = False,
        enrol: AudioLike | None = None,
        enrol_rate: float | None = None,
    ) -> None:
        if not 0 <= min_score <= 1:
            raise EmemeError(f"the minimum score is a probability from 0 to 1, not {min_score}")
        self.recognizer, self.min_score, self.adapt = recognizer, min_score, adapt
        self.bias = np.log(_priors(priors, recognizer) / recognizer.priors) if priors else 0.0
        self.adapter = Adapter(recognizer.center) if adapt or enrol is not None else None
        if self.adapter and enrol is not None:
            self._enrol(self.adapter, open_audio(enrol, enrol_rate, "enrol"))

    def _enrol(self, adapter: Adapter, audio: Audio) -> None:
        settings = self.recognizer.settings
        speech = detect_speech(audio, 0, len(audio) / RATE, settings["vad.min_pause"], settings["vad.max_length"])
        if not len(speech):
            raise EmemeError(f"{audio.name}: has no speech to adapt to; enrol with another recording")
        # Features such as the range grow with a unit's length, so they are compared at the length of training.
        if length := fixed_length(self.recognizer.unit):
            speech = np.vstack([start + sliding_windows(end - start, length, length) for start, end in speech])
        for _, seen in hear(self.recognizer, audio, speech):
            adapter.learn(seen)

    def log_probabilities(
        self, audio: Audio, spans: np.ndarray, texts: list[str] | None = None, offsets: object = 0.0, learn: bool = True
    ) -> np.ndarray:
        scores = np.zeros((len(spans), len(self.recognizer.classes)))
        for numbers, seen in hear(self.recognizer, audio, spans, texts, offsets):
            if self.adapter:
                self.adapter.apply(seen, self.adapt and learn)
            scores[numbers] = self.recognizer.log_probabilities(seen)
        return log_softmax(scores + self.bias)

    def results(self, spans: np.ndarray, log_probabilities: np.ndarray) -> list[Result]:
        classes, probabilities = self.recognizer.classes, np.exp(log_probabilities)
        return [
            Result(
                start=start,
                end=end,
                label=classes[scores.argmax()] if scores.max() >= self.min_score else None,
                scores=dict(zip(classes, scores.round(6).tolist())),
            )
            for (start, end), scores in zip(spans.round(7).tolist(), probabilities)
        ]


def _priors(given: Mapping[str, float], recognizer: Recognizer) -> np.ndarray:
    """Classes that are not named share what is left of 1."""
    classes = recognizer.classes
    for name in given.keys() - set(classes):
        raise unknown("class", name, classes)
    priors = np.array([given.get(name, np.nan) for name in classes])
    is_open, rest = np.array([name not in given for name in classes]), 1 - sum(given.values())
    if not all(0 <= share <= 1 for share in given.values()) or rest < -0.01 or (rest > 0.01 and not is_open.any()):
        raise EmemeError(f"priors are shares that add up to 1, such as neutral=0.8; got {dict(given)}")
    priors[is_open] = max(rest, 0) * recognizer.priors[is_open] / max(recognizer.priors[is_open].sum(), 1e-12)
    return np.maximum(priors, 1e-300)
