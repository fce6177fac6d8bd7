"""Scores over time, which put all units on one scale. Tables have the columns turn, start and end."""

from collections import defaultdict
from typing import TypedDict

import numpy as np
import pandas as pd

from ememe.corpora.labels.timeline import Timeline, label_runs, starts_turn
from ememe.segmenters.speech import Speech

BOUNDARY_TOLERANCE = 0.25  # seconds
ROUNDING = 1e-6  # seconds


class BoundaryCounts(TypedDict):
    true: int  # changes of class in the reference
    found: int  # changes of class in the decisions
    hits: int  # pairs of the two within the tolerance


def seconds_per_class(reference: pd.DataFrame, decisions: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """Return a row for each span of the reference: the seconds that got each class as `hyp`, then those with none."""
    turns = reference.groupby("turn").agg({"start": "min", "end": "max"})
    decisions = decisions[decisions["turn"].isin(turns.index)]
    seconds = Timeline(turns).tally(reference, decisions, "hyp", classes)
    lengths = (reference["end"] - reference["start"]).to_numpy()
    seconds *= (lengths / np.maximum(seconds.sum(axis=1), lengths))[:, None]  # overlapping units share their time
    uncovered = (lengths - seconds.sum(axis=1)).clip(min=0)
    return np.column_stack([seconds, uncovered])


def false_seconds(speech: pd.DataFrame, decisions: pd.DataFrame) -> pd.Series:
    """Count, for each recording, the seconds that got a label though they lie outside all `speech`."""
    spoken = {name: Speech.union(rows[["start", "end"]]) for name, rows in speech.groupby("recording")}
    seconds = {}
    for name, rows in decisions.groupby("file"):
        labelled = Speech.union(rows[["start", "end"]])
        seconds[name] = labelled.seconds - spoken[name].seconds_in(labelled.stretches).sum()
    return pd.Series(seconds, dtype=float)


def eder(reference: pd.DataFrame, seconds: np.ndarray, classes: list[str], false: pd.Series | None = None) -> float:
    """Return the emotion diarization error rate: the mean over recordings of the wrong share of labelled time.

    Each recording's `false` seconds count as labelled, and as wrong.
    """
    true_columns = pd.Index(classes).get_indexer(reference["label"])
    spans = pd.DataFrame({"correct": seconds[np.arange(len(seconds)), true_columns], "all": seconds.sum(axis=1)})
    recordings = spans.groupby(reference["recording"].to_numpy()).sum()
    if false is not None:
        recordings["all"] += false.reindex(recordings.index, fill_value=0)
    return float((1 - recordings["correct"] / recordings["all"]).mean())


def boundary_counts(reference: pd.DataFrame, decisions: pd.DataFrame) -> BoundaryCounts:
    """Count the true and the found changes of class, and how many of them pair up."""
    true = _boundaries(reference, "label")
    found = _boundaries(decisions, "hyp")
    return BoundaryCounts(
        true=sum(len(times) for times in true.values()),
        found=sum(len(times) for times in found.values()),
        hits=sum(_count_pairs(times, found.get(turn, [])) for turn, times in true.items()),
    )


def _boundaries(spans: pd.DataFrame, column: str) -> dict[str, list[float]]:
    """Return the times at which the class changes inside each turn. A change across a gap lies in its middle."""
    runs = label_runs(spans.sort_values(["turn", "start"]), column)
    middles = (runs["start"] + runs["end"].shift()) / 2
    is_change = ~starts_turn(runs)
    boundaries = defaultdict(list)
    for turn, time in zip(runs["turn"][is_change].tolist(), middles[is_change].tolist()):
        boundaries[turn].append(time)
    return boundaries


def _count_pairs(true_times: list[float], found_times: list[float]) -> int:
    """Count the pairs within the tolerance in two sorted lists, using each time once."""
    pairs = 0
    position = 0
    for time in true_times:
        while position < len(found_times) and found_times[position] < time - BOUNDARY_TOLERANCE - ROUNDING:
            position += 1
        if position < len(found_times) and found_times[position] <= time + BOUNDARY_TOLERANCE + ROUNDING:
            pairs += 1
            position += 1
    return pairs
