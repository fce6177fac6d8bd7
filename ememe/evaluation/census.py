"""What a unit scheme gave: how many units of each class, how long, and which spans were left out."""

from typing import Any

import numpy as np
import pandas as pd

MOST_WORDS = 10  # the last bar of the histogram takes all longer units


def census(spans: pd.DataFrame, tested: list[str]) -> dict[str, Any]:
    spans = spans[spans["role"] != "window"]
    units, left_out = spans[spans["left_out"] == ""], spans[spans["left_out"] != ""]
    sides = {"all": units}
    if len(tested) == 1:
        sides = {"train": units[units["fold"] != tested[0]], "test": units[units["fold"] == tested[0]]} | sides
    durations = (units["end"] - units["start"]).to_numpy() if len(units) else np.zeros(1)
    words = units["words"].clip(upper=MOST_WORDS).astype(int).groupby(units["label"])
    return {
        "counts": {side: _counts(own) for side, own in sides.items()},
        "left_out": {reason: _counts(own) for reason, own in left_out.groupby("left_out")},
        "seconds": np.quantile(durations, [0.05, 0.25, 0.5, 0.75, 0.95]).round(2).tolist(),
        "words": {label: np.bincount(own, minlength=MOST_WORDS + 1)[1:].tolist() for label, own in words},
    }


def _counts(spans: pd.DataFrame) -> dict[str, int]:
    return spans["leading"].value_counts().sort_index().to_dict()


def in_words(found: dict[str, Any]) -> str:
    def listed(counts: dict[str, int]) -> str:
        return f"{sum(counts.values())} ({', '.join(f'{label} {count}' for label, count in counts.items())})"

    left_out = "".join(f"; left out, {reason}: {listed(counts)}" for reason, counts in found["left_out"].items())
    return listed(found["counts"]["all"]) + left_out
