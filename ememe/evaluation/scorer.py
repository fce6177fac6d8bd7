"""Scoring a table of decisions, and writing the score folder.

For classes, it holds predictions and a confusion matrix per level, and `scores.json`. For numbers, it holds
predictions per target, and `dimensions.json`.
"""

from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

import numpy as np
import pandas as pd

from ememe.corpora.labels.ratings import mean_values
from ememe.corpora.labels.timeline import Timeline, label_runs
from ememe.errors import EmemeError
from ememe.evaluation import metrics, timing
from ememe.evaluation.scores import Description, TargetScores
from ememe.files import write_json
from ememe.formats.annotations import UNLABELLED
from ememe.formats.tables import read_csv, write_csv

LENGTH_EDGES = (0.25, 0.5, 1, 2, 4, 8)  # seconds
SHOWN_TURNS = 3  # in the report, each as a timeline
SHOWN_SECONDS = 40  # of each such turn
SHOWN_POINTS = 600  # in a scatter plot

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
    confidence: metrics.Confidence  # at the levels `unit` and `time`, of systems that give probabilities
    by_length: list[LengthBin]  # at the level `unit` only
    eder: float  # this and the rest, at the level `time` only
    false_seconds: float  # of what is no speech and got a label, where the protocol knows that
    boundaries: timing.BoundaryCounts
    timelines: dict[str, TurnTimeline]


class Scores(TypedDict):
    """What `scores.json` holds beside the description."""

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


def score_classes(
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
    """Write `scores.json`."""
    write_json(folder / "scores.json", {"about": asdict(about), **scores}, indent=None)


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
        scores["confidence"] = metrics.assess_confidence(items, is_right, np.ones(len(items)), len(items))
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


def _confidence_over_time(answers: pd.DataFrame, reference: pd.DataFrame, classes: list[str]) -> metrics.Confidence:
    timeline = Timeline(reference.groupby("turn").agg({"start": "min", "end": "max"}))
    seconds = timeline.tally(answers, reference, "label", classes)
    right = seconds[np.arange(len(answers)), pd.Index(classes).get_indexer(answers["hyp"])]
    return metrics.assess_confidence(answers, right, seconds.sum(axis=1), (reference["end"] - reference["start"]).sum())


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


def score_numbers(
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
            raise EmemeError(f"{about.experiment}: nothing in fold {' or '.join(folds)} is rated on {target}")
        if level == "time":
            items = _time_predictions(decisions, reference, target, folds)
        else:
            items = _unit_predictions(decisions, reference, target)
        name = f"target{number}.csv"  # the target's own name may be no name for a file
        write_csv(folder / name, items[["id", "speaker", "fold", "ref", "hyp"]])
        shown = items.sample(min(len(items), SHOWN_POINTS), random_state=0)
        points = shown[["ref", "hyp"]].to_numpy().tolist()
        targets[target] = TargetScores(scores=_target_scores(items), points=points, predictions=name)
    write_json(folder / "dimensions.json", {"about": asdict(about), "level": level, "targets": targets}, indent=None)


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


def _target_scores(items: pd.DataFrame) -> dict[str, float]:
    sums = metrics.speaker_sums(pd.factorize(items["speaker"], sort=True)[0], items["ref"], items["hyp"])
    scores: dict[str, float] = {"n": len(items)}
    pooled = metrics.concordance(sums.sum(axis=0))
    for name, value, (low, high) in zip(pooled._fields, pooled, metrics.concordance_intervals(sums)):
        scores |= {name: float(value), f"{name}_low": float(low), f"{name}_high": float(high)}
    return {name: round(value, 4) for name, value in scores.items()}
