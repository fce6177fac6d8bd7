"""Scores as stage 6 stored them: one `Result` for each row of results.csv."""

import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NotRequired, Self, TypedDict

import numpy as np

from ememe.evaluation import metrics
from ememe.evaluation.protocol_info import ProtocolInfo
from ememe.features.featurizer import Featurizer
from ememe.features.registry import feature_sets
from ememe.files import read_json
from ememe.formats.annotations import greatest_need
from ememe.segmenters.units.base import Unit
from ememe.segmenters.units.registry import unit_named

COLUMNS = (
    *("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "feats", "model", "norm", "needs"),
    *("level", "n", "uar", "uar_low", "uar_high", "wa", "predictions"),
)
BASELINE = "majority"  # the model that always answers the commonest class


def needs(unit: Unit, uses_words: bool, about: ProtocolInfo) -> str:
    """Say what the test side was given: audio, annotation or labels."""
    info = about["info"]
    given = [info["utterances_need"] if unit.is_utterance else info["turns_need"]]
    if unit.needs_words or uses_words:
        given.append(info["words_need"])
    if unit.needs_labels:
        given.append("labels")
    return greatest_need(given)


class Description(TypedDict):
    """What `scores.json` says of the system and the test that it scores."""

    experiment: str
    corpus: str
    test_corpus: str
    protocol: str
    unit: str
    test_unit: str
    feats: str
    model: str
    norm: str
    needs: str
    items: str
    start: NotRequired[str]


@dataclass(eq=False)
class Scored:
    """A system on a test, as its `Description` has them. Subclasses add the scores of classes or of numbers."""

    experiment: str
    corpus: str
    test_corpus: str
    protocol: str
    unit: str
    test_unit: str
    feats: str
    model: str
    norm: str
    needs: str
    items: str  # the test units' folder below data/: results that share it can be compared item by item
    level: str
    folder: Path
    dev: Self | None  # the same on the dev speakers, from a model that did not learn from them
    start: str = field(default="", kw_only=True)  # the model that it started from, if any

    @property
    def merit(self) -> float:
        """The score by which it is ranked."""
        raise NotImplementedError

    @property
    def is_baseline(self) -> bool:
        return self.model == BASELINE

    @property
    def featurizer(self) -> Featurizer:
        return Featurizer(feature_sets(self.feats))

    @property
    def is_main_level(self) -> bool:
        """Whether systems on its test unit are compared at this level. Spans that were found have only time."""
        return self.level == unit_named(self.test_unit).main_level

    @property
    def changes(self) -> str:
        """The settings that the user changed for it, as its folder's name gives them."""
        return "".join(f" +{part}" for part in self.experiment.partition("/")[2].split("+") if "=" in part)

    @property
    def system(self) -> str:
        trained = "" if self.unit == self.test_unit else f", trained on {self.unit}"
        return f"{self.feats} with {self.method}{trained}{self.changes}"

    @property
    def method(self) -> str:
        """What learned the outputs that were scored."""
        return self.model

    @property
    def marks(self) -> list[str]:
        """Why it looks better than a recogniser in use would."""
        marks = []
        if self.needs == "labels":
            marks.append("oracle")
        if self.norm != "train":
            marks.append(f"test-normalised ({self.norm})")
        return marks


@dataclass(eq=False)
class Result(Scored):
    classes: list[str]
    details: dict[str, Any]
    predictions: str

    @property
    def merit(self) -> float:
        return self.uar

    @cached_property
    def confusions(self) -> np.ndarray:
        return np.array(self.details["confusions"])

    @cached_property
    def pooled(self) -> np.ndarray:
        return self.confusions.sum(0)

    @cached_property
    def uar(self) -> float:
        return float(metrics.uar(self.pooled))

    @cached_property
    def interval(self) -> tuple[float, float]:
        return metrics.interval(self.confusions)

    @property
    def wa(self) -> float:
        """The accuracy. Over time, what is no speech and got a label counts as wrong, where the protocol knows that."""
        labelled = self.pooled.sum()
        return metrics.accuracy(self.pooled) * float(labelled / (labelled + self.details.get("false_seconds", 0)))

    @property
    def recalls(self) -> dict[str, float]:
        return dict(zip(self.classes, metrics.recalls(self.pooled).tolist()))

    def row(self) -> dict[str, Any]:
        """Return its row of results.csv."""
        scores = dict(zip(("uar", "uar_low", "uar_high", "wa"), (self.uar, *self.interval, self.wa)))
        computed = {"n": round(self.pooled.sum())} | {name: round(value, 2) for name, value in scores.items()}
        return {name: computed[name] if name in computed else getattr(self, name) for name in COLUMNS}


def read_results(folder: Path, exp: Path) -> list[Result]:
    """Read a score folder, which has a result for each level, or none if there are no classes."""
    if not (folder / "scores.json").is_file():
        return []
    stored = read_json(folder / "scores.json")
    on_dev = read_results(folder / "dev", exp)
    results = []
    for level, details in stored["levels"].items():
        result = Result(
            **stored["about"],
            level=level,
            classes=stored["classes"],
            details=details,
            folder=folder,
            predictions=os.path.relpath(folder / f"{level}.csv", exp),
            dev=next((each for each in on_dev if each.level == level), None),
        )
        results.append(result)
    return results
