"""Cutting a corpus into one table of units: spans on the 10 ms grid, with their words and labels.

A unit's `cut` gives the columns turn, start and end. It may add:

    id, text, feats     where the corpus has them
    left_out            why a span is only counted
    first, stop         its range of rows in the corpus's words
    feature_*           start, end, first and stop of what its features describe, if that is more than is labelled
    role, offset        `UNIT`, `WINDOW` or `REFERENCE`; the seconds from the start of its turn
    `CONTEXT`           what is analysed at once, if a span pools only some of those frames
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from ememe.audio import RATE
from ememe.corpora.corpus import Corpus, Info, place_words, table, with_turns
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.timeline import Timeline
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.units.base import CONTEXT, SCORED, UNIT, Unit
from ememe.settings import Settings

RECORDING = "audio"  # the id in a corpus of one


def make_units(unit: Unit, corpus: Corpus, settings: Settings, labeller: Labeller | None = None) -> pd.DataFrame:
    """Cut a corpus, and with a `labeller` label it. `left_out` is empty for the spans that are units."""
    spans = unit.cut(corpus, settings, labeller).sort_values(["turn", "start"], kind="stable", ignore_index=True)
    if "first" not in spans:
        spans["first"], spans["stop"] = Timeline(corpus.turns).members(spans, corpus.words)
    for column, default in {"left_out": "", "role": UNIT, "text": "", "offset": np.nan}.items():
        if column not in spans:
            spans[column] = default
    if labeller:
        spans = spans.join(labeller.label(spans, unit.voting))
        spans["left_out"] = spans["left_out"].where(spans["left_out"] != "", spans["reason"])
    spans["words"] = spans["stop"] - spans["first"]
    if "feature_start" in spans:
        spans[SCORED] = spans[["start", "end"]].round(7)
        for column in ("start", "end", "first", "stop"):
            spans[column] = spans[f"feature_{column}"]
    spans["text"] = _texts(spans, corpus.words["word"].tolist())
    spans = spans.join(corpus.turns.drop(columns="end").rename(columns={"start": "turn_start"}), on="turn")
    _move_to_grid(spans, spans["recording"].map(corpus.recordings.set_index("id")["duration"]).to_numpy(float))
    if CONTEXT[0] in spans:
        _fit_contexts(spans)
    spans["offset"] = spans["offset"].fillna(spans["start"] - spans["turn_start"]).clip(0).round(2)
    if "id" not in spans:
        numbers = spans.groupby("turn").cumcount().astype(str)
        spans["id"] = spans["turn"] + "-" + numbers.str.zfill(max(4, len(str(len(spans)))))
    return spans


def _texts(spans: pd.DataFrame, words: list[str]) -> list[str]:
    """Return each span's timed words, or without any the text that it came with."""
    ranges = zip(spans["first"], spans["stop"], spans["text"])
    return [" ".join(words[first:stop]) or text for first, stop, text in ranges]


def _fit_contexts(spans: pd.DataFrame) -> None:
    """Let each context reach as far as its spans, now that they are on the grid. A span without one is its own."""
    start, end = CONTEXT
    by_context = spans.groupby(["turn", start, end])
    spans[start], spans[end] = (
        by_context["start"].transform("min").fillna(spans["start"]),
        by_context["end"].transform("max").fillna(spans["end"]),
    )


def _move_to_grid(spans: pd.DataFrame, durations: np.ndarray) -> None:
    """Round times to 10 ms, inside the recording and never empty. An end that is the recording's stays exact."""
    last_start = (np.ceil(durations * 100 - 1e-6) - 1) / 100
    start = np.minimum(spans["start"].round(2), last_start).clip(0)
    end = np.maximum(spans["end"].round(2), (start + 0.01).round(2))
    reaches_end = np.maximum(end, spans["end"]) > durations - 1e-6
    spans["start"] = start
    spans["end"] = np.where(reaches_end, durations, end)


def segment_with_text(unit: Unit, recording: Recording, settings: Settings) -> Iterator[Spans]:
    """Do as `Unit.segment`, and give each span its text. The recording is cut as a corpus of one."""
    if unit.follows_pauses and not recording.words:
        return
    # No audio may go without a label, so a remainder always joins the last unit.
    units = make_units(unit, _as_corpus(recording, unit), settings | {"fixed.remainder": "join"})
    units = units[units["left_out"] == ""]
    spans = Spans.of(recording, units[["start", "end"]].to_numpy())
    yield replace(
        spans,
        scored_times=units[SCORED].to_numpy() if SCORED[0] in units else spans.feature_times,
        offsets=units["offset"].to_numpy(),
        texts=units["text"].to_numpy(object),
    )


def _as_corpus(recording: Recording, unit: Unit) -> Corpus:
    duration = len(recording.audio) / RATE
    if unit.follows_pauses:
        spans = pd.DataFrame(recording.words)[["start", "end"]]
    else:
        spans = pd.DataFrame({"start": [0.0], "end": [duration], "text": recording.text or ""})
    ids = [f"{number:09d}" for number in range(len(spans))]
    utterances = table("utterances", with_turns(spans.assign(id=ids, recording=RECORDING, speaker="speaker")))
    recordings = table("recordings", [{"id": RECORDING, "path": "", "duration": duration}])
    corpus = Corpus(Info(recording.audio.name, words_need="audio"), recordings, utterances, table("votes"))
    corpus.words = place_words({RECORDING: {-1: recording.words}}, corpus, {RECORDING: RECORDING})
    corpus.opened = {RECORDING: recording.audio}
    return corpus
