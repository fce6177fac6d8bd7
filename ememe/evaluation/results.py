"""Scores as stage 6 stored them: one `Result` for each row of results.csv."""

import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ememe.annotation import greatest_need
from ememe.evaluation import metrics
from ememe.files import read_json
from ememe.units import names

COLUMNS = (
    *("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "feats", "model", "norm", "needs"),
    *("level", "n", "uar", "uar_low", "uar_high", "wa", "predictions"),
)


def needs(unit: str, uses_bow: bool, about: dict[str, Any], snaps: bool) -> str:
    """What the test side was given."""
    info = about["info"]
    own = {"utterance": info["utterances_need"], "ememe": "labels"}.get(unit, info["turns_need"])
    has_words = unit in names.WORD_UNITS or uses_bow or (unit == "episode" and snaps and about["has_words"])
    return greatest_need([own, info["words_need"] if has_words else "audio"])


@dataclass(eq=False)
class Result:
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
    classes: list[str]
    details: dict[str, Any]
    folder: Path
    predictions: str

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
        return metrics.accuracy(self.pooled)

    @property
    def recalls(self) -> dict[str, float]:
        return dict(zip(self.classes, metrics.recalls(self.pooled).tolist()))

    @property
    def is_main_level(self) -> bool:
        """The level at which systems on its test unit are compared. Episodes have only time."""
        return self.level == ("time" if self.test_unit == "episode" else "unit")

    @property
    def changes(self) -> str:
        """The settings that the user changed for it, as its folder's name gives them."""
        return "".join(f" +{part}" for part in self.experiment.partition("/")[2].split("+") if "=" in part)

    @property
    def system(self) -> str:
        trained = f", trained on {self.unit}" * (self.unit != self.test_unit)
        return f"{self.feats} with {self.model}{trained}{self.changes}"

    @property
    def marks(self) -> list[str]:
        """Why it looks better than a recogniser in use would."""
        return ["oracle"] * (self.needs == "labels") + [f"test-normalised ({self.norm})"] * (self.norm != "train")

    def row(self) -> dict[str, Any]:
        scores = dict(zip(("uar", "uar_low", "uar_high", "wa"), (self.uar, *self.interval, self.wa)))
        computed = {"n": round(self.pooled.sum())} | {name: round(value, 2) for name, value in scores.items()}
        return {name: computed[name] if name in computed else getattr(self, name) for name in COLUMNS}


def read_results(folder: Path, exp: Path) -> list[Result]:
    stored = read_json(folder / "scores.json")
    return [
        Result(
            **stored["about"],
            **{"level": level, "classes": stored["classes"], "details": details, "folder": folder},
            predictions=os.path.relpath(folder / f"{level}.csv", exp),
        )
        for level, details in stored["levels"].items()
    ]
