"""Scoring numbers, and their scores as stage 6 stored them. dimensions.csv has a row for each experiment and target."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from ememe.corpora.labels.ratings import mean_values
from ememe.corpora.labels.timeline import Timeline
from ememe.errors import EmemeError
from ememe.evaluation import concordance
from ememe.evaluation.results import Description, Scored
from ememe.files import read_json, write_json
from ememe.formats.tables import write_csv

FILE = "dimensions.json"
COLUMNS = (
    *("experiment", "corpus", "test_corpus", "protocol", "unit", "test_unit", "feats", "norm", "needs", "level"),
    *("target", "n", "ccc", "ccc_low", "ccc_high", "correlation", "correlation_low", "correlation_high"),
    *("mean_error", "mean_error_low", "mean_error_high", "predictions"),
)
SHOWN_POINTS = 600


class TargetScores(TypedDict):
    """What `dimensions.json` holds for one target."""

    scores: dict[str, float]  # by their columns in dimensions.csv
    points: list[list[float]]  # a sample of references with their predictions, for the report to draw
    predictions: str


def score(
    decisions: pd.DataFrame,
    values: dict[str, pd.DataFrame],
    folds: list[str],
    level: str,
    about: Description,
    folder: Path,
) -> None:
    """Score the numbers of some folds, and write each target's predictions and `dimensions.json` into `folder`.

    `values` are those of the units, or at the level `time` those of the corpus's utterances.
    """
    targets = {}
    for number, (target, reference) in enumerate(values.items(), 1):
        if not reference["fold"].isin(folds).any():
            raise EmemeError(f"{about['experiment']}: nothing in fold {' or '.join(folds)} is rated on {target}")
        if level == "time":
            items = _time_predictions(decisions, reference, target, folds)
        else:
            items = _unit_predictions(decisions, reference, target)
        name = f"target{number}.csv"  # the target's own name may be no name for a file
        write_csv(folder / name, items[["id", "speaker", "fold", "ref", "hyp"]])
        shown = items.sample(min(len(items), SHOWN_POINTS), random_state=0)
        points = shown[["ref", "hyp"]].to_numpy().tolist()
        targets[target] = TargetScores(scores=_scores(items), points=points, predictions=name)
    write_json(folder / FILE, {"about": about, "level": level, "targets": targets}, indent=None)


def _unit_predictions(decisions: pd.DataFrame, reference: pd.DataFrame, target: str) -> pd.DataFrame:
    """Put each rated unit's prediction beside its reference."""
    predicted = decisions.set_index("id")[f"value({target})"].astype(float)
    tested = reference[reference["id"].isin(predicted.index)]
    return tested.assign(ref=tested["value"], hyp=tested["id"].map(predicted))


def _time_predictions(decisions: pd.DataFrame, reference: pd.DataFrame, target: str, folds: list[str]) -> pd.DataFrame:
    """Average the spans that a recogniser found over each rated utterance, so that it cannot choose its test items.

    An utterance in which it found nothing gets the mean of the other folds.
    """
    tested = reference[reference["fold"].isin(folds)]
    turns = tested.groupby("turn").agg({"start": "min", "end": "max"})
    found = decisions[decisions["turn"].isin(turns.index)]
    found = found.assign(value=found[f"value({target})"].astype(float))
    predicted = pd.Series(mean_values(tested, found, Timeline(turns), least_share=0), tested.index)
    means = {fold: reference["value"][reference["fold"] != fold].mean() for fold in folds}
    return tested.assign(ref=tested["value"], hyp=predicted.fillna(tested["fold"].map(means)))


def _scores(items: pd.DataFrame) -> dict[str, float]:
    sums = concordance.speaker_sums(pd.factorize(items["speaker"], sort=True)[0], items["ref"], items["hyp"])
    scores: dict[str, float] = {"n": len(items)}
    pooled = concordance.agreement(sums.sum(axis=0))
    for name, value, (low, high) in zip(pooled._fields, pooled, concordance.intervals(sums)):
        scores |= {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
    return {name: round(value, 4) for name, value in scores.items()}


@dataclass(eq=False)
class Dimensions(Scored):
    """The scores of one experiment's numbers on one test unit."""

    targets: dict[str, TargetScores]

    @property
    def merit(self) -> float:
        return float(np.mean([each["scores"]["ccc"] for each in self.targets.values()]))

    @property
    def method(self) -> str:
        return "ridge"  # whichever model learned the classes beside them

    def rows(self) -> list[dict[str, Any]]:
        """Return its rows of dimensions.csv."""
        rows = []
        for target, each in self.targets.items():
            row = vars(self) | each["scores"] | {"target": target, "predictions": each["predictions"]}
            rows.append({name: row[name] for name in COLUMNS})
        return rows


def read_dimensions(folder: Path, exp: Path) -> Dimensions | None:
    """Read the scores of a score folder's numbers, if it has any."""
    if not (folder / FILE).is_file():
        return None
    stored = read_json(folder / FILE)
    for each in stored["targets"].values():
        each["predictions"] = os.path.relpath(folder / each["predictions"], exp)
    dev = read_dimensions(folder / "dev", exp)
    return Dimensions(**stored["about"], level=stored["level"], folder=folder, targets=stored["targets"], dev=dev)
