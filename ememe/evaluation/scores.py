"""The scores that stage 6 stored: a `Result` for classes, and `Dimensions` for numbers such as arousal.

A `Result` is a row of results.csv. `Dimensions` has a row of dimensions.csv for each target.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypedDict

import numpy as np

from ememe.evaluation import metrics
from ememe.evaluation.protocol_info import ProtocolInfo
from ememe.features.featurizer import Featurizer
from ememe.features.registry import feature_sets
from ememe.files import read_json
from ememe.formats.annotations import greatest_need
from ememe.models import AS_IS, model_class
from ememe.segmenters.units.base import Unit
from ememe.segmenters.units.registry import unit_named

RESULTS_COLUMNS = (
    *("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "feats", "model", "norm", "needs"),
    *("level", "n", "uar", "uar_low", "uar_high", "wa", "predictions"),
)
DIMENSIONS_COLUMNS = (
    *("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "feats", "norm", "needs", "level"),
    *("target", "n", "ccc", "ccc_low", "ccc_high", "correlation", "correlation_low", "correlation_high"),
    *("mean_error", "mean_error_low", "mean_error_high", "predictions"),
)
BASELINE = "majority"  # the model that always answers the commonest class
SIGNIFICANT = 0.05


def needs(unit: Unit, uses_words: bool, about: ProtocolInfo) -> str:
    """Say what the test side was given: audio, annotation or labels."""
    info = about["info"]
    given = [info["utterances_need"] if unit.is_utterance else info["turns_need"]]
    if unit.needs_words or uses_words:
        given.append(info["words_need"])
    if unit.needs_labels:
        given.append("labels")
    return greatest_need(given)


@dataclass(eq=False, kw_only=True)
class Description:
    """Which system was scored on which test. A score folder stores these fields as `about`."""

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
    start: str = ""  # the model that it started from, if any
    start_is_checked: bool = False  # the ids of all the speakers that it learned from are known, and none is tested

    @property
    def is_baseline(self) -> bool:
        return self.model == BASELINE

    @property
    def is_trained(self) -> bool:
        return self.model not in (BASELINE, AS_IS)

    @property
    def featurizer(self) -> Featurizer:
        return Featurizer(feature_sets(self.feats))

    @property
    def tested_on(self) -> str:
        """The test unit's name, with any of its settings that were changed."""
        folder_name = self.items.rpartition("/")[2]
        return "+".join(part for part in folder_name.split("+") if not part.startswith("score."))

    @property
    def changes(self) -> dict[str, str]:
        """The settings that its folder's name gives."""
        return dict(part.split("=", 1) for part in self.experiment.partition("/")[2].split("+") if "=" in part)

    @property
    def start_note(self) -> str:
        """What is known of whether its start had met the test side."""
        found = f"The start {self.start} learned from none of the tested audio, as far as fingerprints tell"
        if self.start_is_checked:
            return f"{found}, and from no speaker with a test speaker's id."
        return f"{found}. Whether it learned from the test speakers is not known; if so, it scores too well."

    @property
    def method(self) -> str:
        """What learned the outputs that were scored."""
        return self.model

    @property
    def oracle_mark(self) -> str:
        """What follows a name if the units' boundaries came from the test labels."""
        return " [oracle]" if self.needs == "labels" else ""

    @property
    def norm_mark(self) -> str:
        """What follows a name if the features were normalised with the test side's statistics."""
        return "" if self.norm == "train" else f" [test-normalised ({self.norm})]"

    @property
    def marks(self) -> str:
        """Both marks: the reasons why it looks better than a recogniser in use would."""
        return self.oracle_mark + self.norm_mark


@dataclass(eq=False)
class Scored(Description):
    """What the scores of classes and of numbers have in common."""

    level: str
    folder: Path
    dev: Self | None  # the same on the dev speakers, from a model that did not learn from them
    # Those that acted on its training and are no defaults; and of these, the ones that a system beside it lacks.
    settings: dict[str, str] = field(default_factory=dict, kw_only=True)
    own_settings: dict[str, str] = field(default_factory=dict, kw_only=True)

    @property
    def variant(self) -> str:
        """What follows its model's name: the settings in its folder's name, and any others that set it apart."""
        named = {key: self.settings.get(key, value) for key, value in self.changes.items()}  # a long name is cut short
        return "".join(f" +{key}={value}" for key, value in sorted((named | self.own_settings).items()))

    @property
    def system(self) -> str:
        """Its name in a table, as in "is09 with svm"."""
        if self.model == AS_IS:
            return f"{self.start} as it is"
        trained = "" if self.unit == self.test_unit else f", trained on {self.unit}"
        return f"{self.feats} with {self.method}{trained}{self.variant}"

    @property
    def marked_system(self) -> str:
        return self.system + self.marks

    @property
    def merit(self) -> float:
        """The score by which it is ranked."""
        raise NotImplementedError

    @property
    def is_main_level(self) -> bool:
        """Whether systems on its test unit are compared at this level. Spans that were found have only time."""
        return self.level == unit_named(self.test_unit).main_level


@dataclass(eq=False)
class Result(Scored):
    """The scores of one experiment's classes on one test unit, at one level."""

    classes: list[str]
    details: dict[str, Any]  # with the keys of `scorer.LevelScores`
    predictions: str
    start_as_is: Result | None = None  # the model that it started from, on the same test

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

    def significance(self, other: Result) -> str:
        """Say whether it differs by more than chance from another result on the same items."""
        p = metrics.chance_of_lead(self.confusions, other.confusions)
        verdict = "beyond chance" if p < SIGNIFICANT else "within chance"
        p_text = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
        return f"{verdict} ({p_text})"

    def row(self) -> dict[str, Any]:
        """Return its row of results.csv."""
        scores = dict(zip(("uar", "uar_low", "uar_high", "wa"), (self.uar, *self.interval, self.wa)))
        computed = {"n": round(self.pooled.sum())} | {name: round(value, 2) for name, value in scores.items()}
        return {name: computed[name] if name in computed else getattr(self, name) for name in RESULTS_COLUMNS}


class TargetScores(TypedDict):
    """What `dimensions.json` holds for one target."""

    scores: dict[str, float]  # by their columns in dimensions.csv
    points: list[list[float]]  # a sample of references with their predictions, for the report to draw
    predictions: str


@dataclass(eq=False)
class Dimensions(Scored):
    """The scores of one experiment's numbers on one test unit."""

    targets: dict[str, TargetScores]

    @property
    def merit(self) -> float:
        return float(np.mean([each["scores"]["ccc"] for each in self.targets.values()]))

    @property
    def method(self) -> str:
        model = model_class(self.model)  # which learned the classes beside them
        changes_features = model.takes_frames or model.tunes_encoder
        return f"ridge on the features of {self.model}" if changes_features else "ridge"

    def rows(self) -> list[dict[str, Any]]:
        """Return its rows of dimensions.csv."""
        rows = []
        for target, each in self.targets.items():
            row = vars(self) | each["scores"] | {"target": target, "predictions": each["predictions"]}
            rows.append({name: row[name] for name in DIMENSIONS_COLUMNS})
        return rows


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


def read_dimensions(folder: Path, exp: Path) -> Dimensions | None:
    """Read the scores of a score folder's numbers, if it has any."""
    if not (folder / "dimensions.json").is_file():
        return None
    stored = read_json(folder / "dimensions.json")
    for each in stored["targets"].values():
        each["predictions"] = os.path.relpath(folder / each["predictions"], exp)
    dev = read_dimensions(folder / "dev", exp)
    return Dimensions(**stored["about"], level=stored["level"], folder=folder, targets=stored["targets"], dev=dev)


def gain_notes(results: list[Result]) -> list[str]:
    """Say what the best system of each test gained over its start, at the test's first level."""
    notes = []
    for same_items in grouped((each for each in results if each.start_as_is), lambda each: each.items).values():
        rivals = [each for each in same_items if each.level == same_items[0].level]
        best = max(rivals, key=lambda each: (each.norm == "train", each.uar))
        start = best.start_as_is
        assert start
        gain = round(best.uar, 1) - round(start.uar, 1)
        scores = f"a UAR of {best.uar:.1f} on {best.tested_on} units, against {start.uar:.1f} for {start.system}"
        if unnamed := [name for name, times in zip(start.classes, start.pooled.sum(0)) if not times]:
            scores += f", which never answered {' or '.join(unnamed)}"
        if len(rivals) > 1:
            scores += f". That is {best.system}, the best of {len(rivals)} on this test, which flatters it"
        if gain > 0:
            notes.append(f"Training gained {gain:.1f} points, which is {best.significance(start)}: {scores}.")
        else:
            notes.append(
                f"Training did not help: {scores}. Label more clips, of more speakers, and train again. Or use"
                " the model that you started from, with --priors that add up to 1 over the classes that you want."
            )
    return notes


def grouped[AnyScored: Scored, Key](
    results: Iterable[AnyScored], key: Callable[[AnyScored], Key]
) -> dict[Key, list[AnyScored]]:
    """Group results by a key, keeping their order."""
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups
