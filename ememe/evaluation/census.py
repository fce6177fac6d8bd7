"""What a unit scheme gave: how many units of each class, how long, and which spans were left out."""

from typing import TypedDict

import numpy as np
import pandas as pd

from ememe.segmenters.units.base import WINDOW

MAX_WORDS = 10  # the last bar of the histogram takes all longer units
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)

ClassCounts = dict[str, int]


class UnitCounts(TypedDict):
    """What `census.json` holds."""

    counts: dict[str, ClassCounts]  # for `all`, and for `train` and `test` where one fold is tested
    left_out: dict[str, ClassCounts]  # by reason
    seconds: list[float]  # the QUANTILES of the units' durations
    words: dict[str, list[int]]  # for each class, its units of 1, 2, ... MAX_WORDS words


def count_units(spans: pd.DataFrame, tested_folds: list[str]) -> UnitCounts:
    """Count the units among a scheme's spans, and those that were left out."""
    spans = spans[spans["role"] != WINDOW]
    units = spans[spans["left_out"] == ""]
    left_out = spans[spans["left_out"] != ""]

    counts = {}
    if len(tested_folds) == 1:
        is_test = units["fold"] == tested_folds[0]
        counts["train"] = _class_counts(units[~is_test])
        counts["test"] = _class_counts(units[is_test])
    counts["all"] = _class_counts(units)

    durations = (units["end"] - units["start"]).to_numpy() if len(units) else np.zeros(1)
    return UnitCounts(
        counts=counts,
        left_out={reason: _class_counts(group) for reason, group in left_out.groupby("left_out")},
        seconds=np.quantile(durations, QUANTILES).round(2).tolist(),
        words={label: _word_histogram(words) for label, words in units["words"].groupby(units["label"])},
    )


def _class_counts(spans: pd.DataFrame) -> ClassCounts:
    return spans["leading"].value_counts().sort_index().to_dict()


def _word_histogram(words: pd.Series) -> list[int]:
    return np.bincount(words.clip(upper=MAX_WORDS).astype(int), minlength=MAX_WORDS + 1)[1:].tolist()


def in_words(unit_counts: UnitCounts) -> str:
    """Describe the counts in one line, as in "5 (anger 2, joy 3); left out, too short: 1 (joy 1)"."""
    parts = [_describe(unit_counts["counts"]["all"])]
    for reason, counts in unit_counts["left_out"].items():
        parts.append(f"left out, {reason}: {_describe(counts)}")
    return "; ".join(parts)


def _describe(counts: ClassCounts) -> str:
    per_class = ", ".join(f"{label} {count}" for label, count in counts.items())
    return f"{sum(counts.values())} ({per_class})"
