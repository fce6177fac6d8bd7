"""The last part of the chain: from spans and a model's outputs to decisions."""

from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from ememe.segmentation.spans import Spans

Scorer = Callable[[Spans], np.ndarray]  # gives any spans' log probabilities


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
