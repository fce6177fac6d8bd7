"""Decisions as users get them."""

from dataclasses import dataclass, field
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from ememe.errors import EmemeError
from ememe.formats.tables import channel_name
from ememe.recognition.decoders import Decisions


class Result(TypedDict):
    """One unit of a timeline. Times are seconds."""

    file: NotRequired[str]
    speaker: NotRequired[str]  # where there are several, or the user named them
    channel: NotRequired[str]  # such as ch1, where one channel was labelled and not the mix
    start: float
    end: float
    label: str | None  # None where the recogniser abstains, or has numbers only
    scores: dict[str, float]  # each class's probability
    values: NotRequired[dict[str, float]]  # each target's number, if the recogniser has any
    text: NotRequired[str]
    provisional: NotRequired[bool]


class Prediction(NamedTuple):
    """What `Recognizer.predict_each` gives for one recording."""

    file: str | None  # as in its results
    results: list[Result]
    error: EmemeError | None = None  # with one, there are no results


@dataclass
class Reporter:
    """Turns decisions into results."""

    classes: list[str]
    min_score: float  # it abstains where the best probability is lower
    with_text: bool = False
    targets: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if not 0 <= self.min_score <= 1:
            raise EmemeError(f"the minimum score is a probability from 0 to 1, not {self.min_score}")
        if self.min_score and not self.classes:
            raise EmemeError("the minimum score has no effect, since this model gives numbers only; leave it out")

    def results(self, decisions: Decisions) -> list[Result]:
        spans = decisions.spans
        results = []
        for (start, end), text, scores, values in zip(
            spans.scored_times.round(7).tolist(), spans.texts, np.exp(decisions.log_probabilities), decisions.values
        ):
            label = self.classes[scores.argmax()] if self.classes and scores.max() >= self.min_score else None
            result = Result(start=start, end=end, label=label, scores=dict(zip(self.classes, scores.round(6).tolist())))
            if self.targets:
                result["values"] = dict(zip(self.targets, values.round(6).tolist()))
            if self.with_text:
                result["text"] = text
            results.append(result)
        return results


def placed(results: list[Result], speaker: str | None, start: float, channel: int = -1) -> list[Result]:
    """Give results their speaker and channel, where there is one, and move their times, which counted from `start`."""
    for result in results:
        result["start"] = round(start + result["start"], 7)
        result["end"] = round(start + result["end"], 7)
    if channel >= 0:
        results = [Result({"channel": channel_name(channel), **result}) for result in results]
    return [Result({"speaker": speaker, **result}) for result in results] if speaker else results
