"""From a table of decisions to a score folder: predictions and a confusion matrix per level, and `scores.json`."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ememe.annotation import UNLABELLED
from ememe.errors import EmemeError
from ememe.evaluation import metrics, timing
from ememe.files import write_json
from ememe.tables import read_csv, write_csv
from ememe.units.timeline import label_runs

LENGTH_EDGES = (0.25, 0.5, 1, 2, 4, 8)
SHOWN_TURNS, SHOWN_SECONDS = 3, 40


def read_decisions(folder: Path) -> pd.DataFrame:
    parts = sorted(folder.glob("fold*.csv"), key=lambda path: (len(path.name), path.name))
    if not parts:
        raise EmemeError(f"{folder}: holds no decisions; run steps/05_decode.py first")
    return pd.concat([read_csv(path, ("start", "end", "words")) for path in parts], ignore_index=True)


def majority_decisions(reference: pd.DataFrame, folds: list[str]) -> pd.DataFrame:
    """Always the class that the training speakers show longest."""
    seconds = reference["end"] - reference["start"]
    commonest = {fold: seconds[reference["fold"] != fold].groupby(reference["label"]).sum().idxmax() for fold in folds}
    turns = reference[reference["fold"].isin(folds)].rename(columns={"recording": "file"})
    turns = turns.groupby(["turn", "file", "fold"], as_index=False).agg({"start": "min", "end": "max"})
    return turns.assign(hyp=turns["fold"].map(commonest))


def score(
    decided: pd.DataFrame, levels: list[str], classes: list[str], reference: pd.DataFrame | None, folder: Path
) -> dict[str, Any]:
    """`reference` is the tested speakers' labelled time, for the level `time`."""
    classes = list(dict.fromkeys([*classes, *sorted(set(decided.get("ref", ())) - {UNLABELLED})]))
    scored = {}
    for level in levels:
        is_time = level == "time" and reference is not None
        predictions, own = _over_time(decided, reference, classes) if is_time else _by_item(decided, level, classes)
        if not len(predictions):
            continue
        write_csv(folder / f"{level}.csv", predictions)
        pooled = own["confusions"].sum(0)
        matrix = pd.DataFrame(pooled.round(2) if is_time else pooled.astype(int), columns=[*classes, UNLABELLED])
        matrix.insert(0, "ref \\ hyp", classes)
        write_csv(folder / f"{level}_confusion.csv", matrix.assign(**{"recall (%)": metrics.recalls(pooled).round(2)}))
        scored[level] = own | {"confusions": own["confusions"].round(4).tolist()}
    if not scored:
        raise EmemeError(f"{folder.parent}: no test unit has a label, so there is nothing to score")
    return {"classes": classes, "levels": scored}


def write_scores(scores: dict[str, Any], about: dict[str, Any], folder: Path) -> None:
    write_json(folder / "scores.json", {"about": about} | scores, indent=None)


def _by_item(decided: pd.DataFrame, level: str, classes: list[str]) -> tuple[pd.DataFrame, dict[str, Any]]:
    items = decided[decided["ref"] != UNLABELLED]
    if level == "word":  # a unit's result counts once for each word in it
        items = items.loc[items.index.repeat(items["words"].astype(int)), ["id", "speaker", "fold", "ref", "hyp"]]
        items = items.assign(id=items["id"] + "#" + (items.groupby("id").cumcount() + 1).astype(str))
    amounts = np.eye(len(classes) + 1)[pd.Index(classes).get_indexer(items["hyp"])]
    speakers, matrices = metrics.confusions(items["speaker"], items["ref"], amounts, classes)
    found = {"speakers": speakers, "confusions": matrices}
    if level == "unit":
        bins = pd.Series(np.digitize(items["end"] - items["start"], LENGTH_EDGES))
        edges = [0, *LENGTH_EDGES, None]
        found["by_length"] = [
            {"from": edges[i], "to": edges[i + 1], "n": int(matrix.sum()), "wa": metrics.accuracy(matrix)}
            for i, matrix in zip(*metrics.confusions(bins, items["ref"], amounts, classes))
        ]
    return items.drop(columns="words", errors="ignore"), found


def _over_time(
    decided: pd.DataFrame, reference: pd.DataFrame, classes: list[str]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    decided = decided.sort_values(["turn", "start"], ignore_index=True)
    seconds = timing.seconds_per_class(reference, decided, classes)
    speakers, matrices = metrics.confusions(reference["speaker"], reference["label"], seconds, classes)
    # The turns with most changes of class show most of what a unit can follow.
    busiest = (
        label_runs(reference).groupby("turn").size().sort_values(ascending=False, kind="stable").index[:SHOWN_TURNS]
    )
    return decided[["file", "start", "end", "hyp"]], {
        "speakers": speakers,
        "confusions": matrices,
        "eder": 100 * timing.eder(reference, seconds, classes),
        "boundaries": timing.boundary_counts(reference, decided),
        "timelines": {turn: _timeline(reference, decided, turn) for turn in busiest},
    }


def _timeline(reference: pd.DataFrame, decided: pd.DataFrame, turn: str) -> dict[str, list]:
    true, found = reference[reference["turn"] == turn], decided[decided["turn"] == turn]
    start = true["start"].min()
    end = min(true["end"].max(), start + SHOWN_SECONDS)

    def shown(spans: pd.DataFrame, column: str) -> list:
        times = (spans[["start", "end"]].clip(start, end) - start).round(2).to_numpy().tolist()
        return [(*span, label) for span, label in zip(times, spans[column]) if span[0] < span[1]]

    return {"ref": shown(true, "label"), "hyp": shown(found, "hyp")}
