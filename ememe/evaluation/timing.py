"""Scores over time, which put all units on one scale. Tables have the columns turn, start and end."""

import numpy as np
import pandas as pd

from ememe.units.timeline import Timeline, label_runs, starts_turn

BOUNDARY_TOLERANCE = 0.25  # seconds


def seconds_per_class(reference: pd.DataFrame, found: pd.DataFrame, classes: list[str]) -> np.ndarray:
    """For each stretch of the reference, the time that got each class as `hyp`, and last the time that got none."""
    turns = reference.groupby("turn").agg({"start": "min", "end": "max"})
    seconds = Timeline(turns).tally(reference, found[found["turn"].isin(turns.index)], "hyp", classes)
    lengths = (reference["end"] - reference["start"]).to_numpy()
    seconds *= (lengths / np.maximum(seconds.sum(1), lengths))[:, None]  # overlapping units share their time
    return np.column_stack([seconds, (lengths - seconds.sum(1)).clip(0)])


def eder(reference: pd.DataFrame, seconds: np.ndarray, classes: list[str]) -> float:
    """Emotion diarization error rate: the wrong share of each recording's labelled time, averaged over recordings."""
    right = seconds[np.arange(len(seconds)), pd.Index(classes).get_indexer(reference["label"])]
    sums = pd.DataFrame({"right": right, "all": seconds.sum(1)}).groupby(reference["recording"].to_numpy()).sum()
    return float((1 - sums["right"] / sums["all"]).mean())


def _changes(spans: pd.DataFrame, column: str) -> dict[str, list[float]]:
    """Where the class changes inside each turn. A change across a gap lies in its middle."""
    joined = label_runs(spans.sort_values(["turn", "start"]), column)
    times = ((joined["start"] + joined["end"].shift()) / 2)[~starts_turn(joined)]
    changes: dict[str, list[float]] = {}
    for turn, time in zip(joined["turn"][times.index].tolist(), times.tolist()):
        changes.setdefault(turn, []).append(time)
    return changes


def boundary_counts(reference: pd.DataFrame, found: pd.DataFrame) -> dict[str, int]:
    """True and found changes of class, and how many pair up, each once, within the tolerance."""
    true, guessed, hits = _changes(reference, "label"), _changes(found, "hyp"), 0
    for turn, wanted in true.items():
        offered, position = guessed.get(turn, []), 0
        for time in wanted:
            while position < len(offered) and offered[position] < time - BOUNDARY_TOLERANCE - 1e-6:
                position += 1
            if position < len(offered) and offered[position] <= time + BOUNDARY_TOLERANCE + 1e-6:
                hits, position = hits + 1, position + 1
    return {"true": sum(map(len, true.values())), "found": sum(map(len, guessed.values())), "hits": hits}
