"""Units as one table: spans on the 10 ms grid, with their words and labels.

A unit's `cut` gives the columns turn, start and end. It may add:

    id, text, feats     where the corpus has them
    left_out            why a span is only counted
    first, stop         its range of rows in the corpus's words
    heard_*             start, end, first and stop of what is heard, if that is more than what is labelled
    role, offset        see `roles`; the seconds from the start of its turn
    piece_start, piece_end   what is analysed at once, if a span pools only some of those frames
"""

import numpy as np
import pandas as pd

from ememe.corpus import Corpus
from ememe.settings import Settings
from ememe.units import roles
from ememe.units.base import Unit
from ememe.units.labels import Labeller
from ememe.units.timeline import Timeline

CORE = ["core_start", "core_end"]  # the time that a unit's label is for, where it hears more


def make_units(unit: Unit, corpus: Corpus, settings: Settings, labeller: Labeller | None = None) -> pd.DataFrame:
    """Cut a corpus, and with a `labeller` label it. `left_out` is empty for the spans that are units."""
    spans = unit.cut(corpus, settings, labeller).sort_values(["turn", "start"], kind="stable", ignore_index=True)
    if "first" not in spans:
        spans["first"], spans["stop"] = Timeline(corpus.turns).members(spans, corpus.words)
    for column, default in {"left_out": "", "role": roles.UNIT, "text": "", "offset": np.nan}.items():
        if column not in spans:
            spans[column] = default
    if labeller:
        spans = spans.join(labeller.label(spans, unit.voting))
        spans["left_out"] = spans["left_out"].where(spans["left_out"] != "", spans["reason"])
    spans["words"] = spans["stop"] - spans["first"]
    if "heard_start" in spans:
        spans[CORE] = spans[["start", "end"]].round(7)
        for column in ("start", "end", "first", "stop"):
            spans[column] = spans[f"heard_{column}"]
    spans["text"] = _texts(spans, corpus.words["word"].tolist())
    spans = spans.join(corpus.turns.drop(columns="end").rename(columns={"start": "turn_start"}), on="turn")
    _move_to_grid(spans, spans["recording"].map(corpus.recordings.set_index("id")["duration"]).to_numpy(float))
    if roles.PIECE[0] in spans:
        _fit_pieces(spans)
    spans["offset"] = spans["offset"].fillna(spans["start"] - spans["turn_start"]).clip(0).round(2)
    if "id" not in spans:
        numbers = spans.groupby("turn").cumcount().astype(str)
        spans["id"] = spans["turn"] + "-" + numbers.str.zfill(max(4, len(str(len(spans)))))
    return spans


def _texts(spans: pd.DataFrame, words: list[str]) -> list[str]:
    """Return each span's timed words, or without any the text that it came with."""
    ranges = zip(spans["first"], spans["stop"], spans["text"])
    return [" ".join(words[first:stop]) or text for first, stop, text in ranges]


def _fit_pieces(spans: pd.DataFrame) -> None:
    """Let each piece reach as far as its spans, now that they are on the grid. A span without one is its own."""
    start, end = roles.PIECE
    by_piece = spans.groupby(["turn", start, end])
    spans[start], spans[end] = (
        by_piece["start"].transform("min").fillna(spans["start"]),
        by_piece["end"].transform("max").fillna(spans["end"]),
    )


def _move_to_grid(spans: pd.DataFrame, durations: np.ndarray) -> None:
    """Round times to 10 ms, inside the recording and never empty. An end that is the recording's stays exact."""
    last_start = (np.ceil(durations * 100 - 1e-6) - 1) / 100
    start = np.minimum(spans["start"].round(2), last_start).clip(0)
    end = np.maximum(spans["end"].round(2), (start + 0.01).round(2))
    reaches_end = np.maximum(end, spans["end"]) > durations - 1e-6
    spans["start"] = start
    spans["end"] = np.where(reaches_end, durations, end)
