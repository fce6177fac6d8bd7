"""The last part of the chain: from spans and a model's outputs to decisions.

What is no speech gets no label.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np

from ememe.segmenters.spans import Spans

Scorer = Callable[[Spans], np.ndarray]  # gives any spans' log probabilities

UNIT_MARGINS = 3.0  # seconds around its speech that a unit's label may cover
EPISODE_MARGINS = 0.4


class Decisions(NamedTuple):
    spans: Spans
    log_probabilities: np.ndarray  # a row for each span, and a column for each class
    origins: np.ndarray  # for each span, the number of the first span that went into it
    values: np.ndarray = np.zeros((0, 0))  # a column for each target; the pipeline adds them

    def take(self, rows: np.ndarray) -> "Decisions":
        """Select decisions by their numbers, or by a mask."""
        return Decisions(self.spans.take(rows), self.log_probabilities[rows], self.origins[rows], self.values[rows])


class Reference(NamedTuple):
    """Which class truly holds when, for tuning a decoder."""

    spans: Spans
    targets: np.ndarray  # each span's column among the log probabilities, or -1 for a class that has none


class Decoder:
    """Leaves spans as they are. `learned` is what `tune` returned in training."""

    finds_spans: ClassVar[bool] = False  # its spans are not those that it was given, so only time can score them
    uses_words: ClassVar[bool] = False  # it does better with a recording's timed words
    is_tuned: ClassVar[bool] = False

    def __init__(self, learned: dict[str, float], skips_pauses: bool = False, has_classes: bool = True) -> None:
        self.learned = learned
        self.skips_pauses = skips_pauses  # the features of its spans leave pauses out
        self.has_classes = has_classes  # otherwise it is given the scores of some numbers' levels

    def decode(self, spans: Spans, log_probabilities: np.ndarray, score: Scorer) -> Decisions:
        return Decisions(spans, log_probabilities, np.arange(len(spans)))

    def tune(self, spans: Spans, log_probabilities: np.ndarray, reference: Reference) -> dict[str, float]:
        """Choose its parameters, from the scores of speakers that their model never saw."""
        return {}


def units_with_speech(spans: Spans) -> Spans:
    cores, has_speech = _spoken_cores(spans, UNIT_MARGINS)
    return replace(spans, scored_times=cores).take(has_speech)


def episodes_with_speech(episodes: Decisions) -> Decisions:
    """Take back what the energy detector found in noise or in pauses."""
    cores, has_speech = _spoken_cores(episodes.spans, EPISODE_MARGINS)
    return episodes._replace(spans=replace(episodes.spans, scored_times=cores)).take(has_speech)


def _spoken_cores(spans: Spans, longest_margins: float) -> tuple[np.ndarray, np.ndarray]:
    """Tell which spans hold speech, and narrow each that has longer margins to its first and last speech."""
    cores = spans.scored_times.copy()
    has_speech = np.zeros(len(spans), bool)
    for recording, rows in spans.by_recording():
        speech = recording.speech
        has_speech[rows] = speech.is_in(cores[rows])
        spoken = rows[has_speech[rows]]
        narrowed = speech.to_recorded(speech.to_spoken(cores[spoken]))
        is_wide = (np.diff(cores[spoken]) - np.diff(narrowed))[:, 0] > longest_margins
        cores[spoken[is_wide]] = narrowed[is_wide]
    return cores, has_speech
