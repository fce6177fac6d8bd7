"""From a table of decisions to a score folder: predictions and a confusion matrix per level, and `scores.json`."""

from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from ememe.corpora.labels.timeline import Timeline, label_runs
from ememe.errors import EmemeError
from ememe.evaluation import confidence, metrics, timing
from ememe.evaluation.results import Description
from ememe.files import write_json
from ememe.formats.annotations import UNLABELLED
from ememe.formats.tables import read_csv, write_csv

LENGTH_EDGES = (0.25, 0.5, 1, 2, 4, 8)  # seconds
SHOWN_TURNS = 3
SHOWN_SECONDS = 40

LabelledSpan = tuple[float, float, str]
LengthBin = TypedDict("LengthBin", {"from": float | None, "to": float | None, "n": int, "wa": float})


class TurnTimeline(TypedDict):
    """The start of one turn, for the report to draw."""

    ref: list[LabelledSpan]
    hyp: list[LabelledSpan]


class LevelScores(TypedDict, total=False):
    """What `scores.json` holds for one level."""

    speakers: list[str]
    confusions: list  # a matrix for each speaker
    confidence: confidence.Confidence  # at the levels `unit` and `time`, of systems that give probabilities
    by_length: list[LengthBin]  # at the level `unit` only
    eder: float  # this and the rest, at the level `time` only
    false_seconds: float  # of what is no speech and got a label, where the protocol knows that
    boundaries: timing.BoundaryCounts
    timelines: dict[str, TurnTimeline]


class Scores(TypedDict):
    classes: list[str]
    levels: dict[str, LevelScores]


def read_decisions(folder: Path) -> pd.DataFrame:
    """Read the decisions of all folds into one table."""
    paths = sorted(folder.glob("fold*.csv"), key=lambda path: (len(path.name), path.name))  # fold2 before fold10
    if not paths:
        raise EmemeError(f"{folder}: holds no decisions; run steps/05_decode.py first")
    return pd.concat([read_csv(path, ("start", "end", "words")) for path in paths], ignore_index=True)


def majority_decisions(reference: pd.DataFrame, folds: list[str]) -> pd.DataFrame:
    """Return the baseline's decisions: every tested turn gets the class that the training speakers show longest."""
    seconds = reference["end"] - reference["start"]
    commonest = {}
    for fold in folds:
        training_seconds = seconds[reference["fold"] != fold]
        commonest[fold] = training_seconds.groupby(reference["label"]).sum().idxmax()
    tested = reference[reference["fold"].isin(folds)].rename(columns={"recording": "file"})
    turns = tested.groupby(["turn", "file", "fold"], as_index=False).agg({"start": "min", "end": "max"})
    return turns.assign(hyp=turns["fold"].map(commonest))


def score(
    decisions: pd.DataFrame,
    levels: list[str],
    classes: list[str],
    reference: pd.DataFrame | None,
    folder: Path,
    speech: pd.DataFrame | None = None,
) -> Scores:
    """Score the decisions at each level, and write the level's predictions and confusion matrix into `folder`.

    `reference` is the tested speakers' labelled time, for the level `time`. If all their `speech` is known, a label
    on anything else is an error there.
    """
    only_in_test = set(decisions.get("ref", ())) - {*classes, UNLABELLED}
    classes = [*classes, *sorted(only_in_test)]
    scores = Scores(classes=classes, levels={})
    for level in levels:
        if level == "time" and reference is not None:
            if len(decisions):
                scores["levels"][level] = _score_time(decisions, reference, classes, folder, speech)
            continue
        items = _labelled_items(decisions, level)
        if len(items):
            scores["levels"][level] = _score_items(items, level, classes, folder)
    if not scores["levels"]:
        raise EmemeError(f"{folder.parent}: no test unit has a label, so there is nothing to score")
    return scores


def write_scores(scores: Scores, about: Description, folder: Path) -> None:
    """Write `scores.json`. `about` holds the fields of a `Result` that describe the experiment."""
    write_json(folder / "scores.json", {"about": about, **scores}, indent=None)


def _labelled_items(decisions: pd.DataFrame, level: str) -> pd.DataFrame:
    """Return a row for each labelled unit. At the level `word`, a unit counts once for each word in it."""
    units = decisions[decisions["ref"] != UNLABELLED]
    if level != "word":
        return units.drop(columns="words", errors="ignore")
    words = units.loc[units.index.repeat(units["words"].astype(int)), ["id", "speaker", "fold", "ref", "hyp"]]
    word_numbers = words.groupby("id").cumcount() + 1
    return words.assign(id=words["id"] + "#" + word_numbers.astype(str))


def _score_items(items: pd.DataFrame, level: str, classes: list[str], folder: Path) -> LevelScores:
    # An unknown class has the index -1, which is the last column.
    one_hot = np.eye(len(classes) + 1)[pd.Index(classes).get_indexer(items["hyp"])]
    speakers, matrices = metrics.confusions(items["speaker"], items["ref"], one_hot, classes)
    write_csv(folder / f"{level}.csv", items)
    _write_confusion(folder, level, matrices.sum(axis=0).astype(int), classes)
    scores = LevelScores(speakers=speakers, confusions=matrices.tolist())
    if level == "unit":
        scores["by_length"] = _accuracy_by_length(items, one_hot, classes)
        is_right = (items["ref"] == items["hyp"]).to_numpy(float)
        scores["confidence"] = confidence.assess(items, is_right, np.ones(len(items)), len(items))
    return scores


def _accuracy_by_length(units: pd.DataFrame, one_hot: np.ndarray, classes: list[str]) -> list[LengthBin]:
    edges = [0, *LENGTH_EDGES, None]
    unit_bins = pd.Series(np.digitize(units["end"] - units["start"], LENGTH_EDGES))
    bins, matrices = metrics.confusions(unit_bins, units["ref"], one_hot, classes)
    return [
        {"from": edges[index], "to": edges[index + 1], "n": int(matrix.sum()), "wa": metrics.accuracy(matrix)}
        for index, matrix in zip(bins, matrices)
    ]


def _score_time(
    decisions: pd.DataFrame, reference: pd.DataFrame, classes: list[str], folder: Path, speech: pd.DataFrame | None
) -> LevelScores:
    decisions = decisions.sort_values(["turn", "start"], ignore_index=True)
    seconds = timing.seconds_per_class(reference, decisions, classes)
    false = None if speech is None else timing.false_seconds(speech, decisions)
    speakers, matrices = metrics.confusions(reference["speaker"], reference["label"], seconds, classes)
    write_csv(folder / "time.csv", decisions[["file", "start", "end", "hyp"]])
    _write_confusion(folder, "time", matrices.sum(axis=0), classes)
    # The turns with most changes of class show most of what a unit can follow.
    runs_per_turn = label_runs(reference).groupby("turn").size()
    shown_turns = runs_per_turn.sort_values(ascending=False, kind="stable").index[:SHOWN_TURNS]
    scores = LevelScores(
        speakers=speakers,
        confusions=matrices.round(4).tolist(),
        eder=100 * timing.eder(reference, seconds, classes, false),
        boundaries=timing.boundary_counts(reference, decisions),
        timelines={turn: _turn_timeline(reference, decisions, turn) for turn in shown_turns},
    )
    if false is not None:
        scores["false_seconds"] = round(float(false.sum()), 4)
    answers = decisions[decisions["turn"].isin(reference["turn"])]
    if len(answers) and any(column.startswith("p(") for column in answers):
        scores["confidence"] = _confidence_over_time(answers, reference, classes)
    return scores


def _confidence_over_time(answers: pd.DataFrame, reference: pd.DataFrame, classes: list[str]) -> confidence.Confidence:
    timeline = Timeline(reference.groupby("turn").agg({"start": "min", "end": "max"}))
    seconds = timeline.tally(answers, reference, "label", classes)
    right = seconds[np.arange(len(answers)), pd.Index(classes).get_indexer(answers["hyp"])]
    return confidence.assess(answers, right, seconds.sum(axis=1), (reference["end"] - reference["start"]).sum())


def _write_confusion(folder: Path, level: str, matrix: np.ndarray, classes: list[str]) -> None:
    table = pd.DataFrame(matrix.round(2), columns=[*classes, UNLABELLED])
    table.insert(0, "ref \\ hyp", classes)
    table["recall (%)"] = metrics.recalls(matrix).round(2)
    write_csv(folder / f"{level}_confusion.csv", table)


def _turn_timeline(reference: pd.DataFrame, decisions: pd.DataFrame, turn: str) -> TurnTimeline:
    reference = reference[reference["turn"] == turn]
    decisions = decisions[decisions["turn"] == turn]
    start = reference["start"].min()
    end = min(reference["end"].max(), start + SHOWN_SECONDS)
    return TurnTimeline(ref=_excerpt(reference, "label", start, end), hyp=_excerpt(decisions, "hyp", start, end))


def _excerpt(spans: pd.DataFrame, column: str, start: float, end: float) -> list[LabelledSpan]:
    """Return the parts of the spans that lie between two times, counted from the first."""
    times = (spans[["start", "end"]].clip(start, end) - start).round(2).to_numpy().tolist()
    return [(first, last, label) for (first, last), label in zip(times, spans[column]) if first < last]
