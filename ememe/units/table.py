"""Units as one table: spans on the grid with their words and labels, stored as a Kaldi data directory."""

from pathlib import Path

import numpy as np
import pandas as pd

from ememe.annotation import UNLABELLED
from ememe.corpus import Corpus
from ememe.kaldi.datadir import DataDir
from ememe.settings import Settings
from ememe.units.labels import Labeller
from ememe.units.schemes import cut
from ememe.units.timeline import Timeline

# Columns that are stored as utt2*, with what a directory from elsewhere gets in their place.
EXTRA = {"label": UNLABELLED, "conf": 1.0, "fold": "test", "words": 1.0, "offset": 0.0, "turn": "", "role": "unit"}
CORE = ["core_start", "core_end"]  # the time that a unit answers for, where it hears more


def make_units(unit: str, corpus: Corpus, settings: Settings, labeller: Labeller | None = None) -> pd.DataFrame:
    """Every span of the scheme. `left_out` is empty for those that are units."""
    spans = cut(unit, corpus, settings, labeller).sort_values(["turn", "start"], kind="stable", ignore_index=True)
    if "first" not in spans:
        spans["first"], spans["stop"] = Timeline(corpus.turns).members(spans, corpus.words)
    spans = spans.assign(**{c: v for c, v in (("left_out", ""), ("role", "unit"), ("text", "")) if c not in spans})
    if labeller:
        spans = spans.join(labeller.label(spans, unit))
        spans["left_out"] = spans["left_out"].where(spans["left_out"] != "", spans["reason"])
    spans["words"] = spans["stop"] - spans["first"]
    if "heard_start" in spans:
        spans[CORE] = spans[["start", "end"]].round(7)
        for column in ("start", "end", "first", "stop"):
            spans[column] = spans[f"heard_{column}"]
    words = corpus.words["word"].tolist()
    spans["text"] = [" ".join(words[a:b]) or text for a, b, text in zip(spans["first"], spans["stop"], spans["text"])]
    spans = spans.join(corpus.turns.drop(columns="end").rename(columns={"start": "turn_start"}), on="turn")
    _snap(spans, spans["recording"].map(corpus.recordings.set_index("id")["duration"]).to_numpy(float))
    spans["offset"] = (spans["start"] - spans["turn_start"]).clip(0).round(2)
    if "id" not in spans:
        numbers = spans.groupby("turn").cumcount().astype(str)
        spans["id"] = spans["turn"] + "-" + numbers.str.zfill(max(4, len(str(len(spans)))))
    return spans


def _snap(spans: pd.DataFrame, durations: np.ndarray) -> None:
    """To the 10 ms grid, inside the recording and never empty. An end that is the recording's stays exact."""
    start = np.minimum(spans["start"].round(2), (np.ceil(durations * 100 - 1e-6) - 1) / 100).clip(0)
    end = np.maximum(spans["end"].round(2), (start + 0.01).round(2))
    spans["start"], spans["end"] = start, np.where(np.maximum(end, spans["end"]) > durations - 1e-6, durations, end)


def write_units(units: pd.DataFrame, corpus: Corpus, folder: Path) -> None:
    data = corpus.data_dir(units, [column for column in (*EXTRA, *CORE) if column in units])
    if "feats" in units and (units["feats"] != "").all():
        data.tables["feats.scp"] = dict(zip(units["id"], units["feats"]))
    data.write(folder)


def read_units(folder: Path) -> pd.DataFrame:
    data = DataDir.read(folder)
    data.check()
    return units_of(data)


def units_of(data: DataDir) -> pd.DataFrame:
    """Indexed by id, in the order of time within each turn. Tables are joined by key."""
    segments, tables = data.segments(), data.tables
    ids = list(segments)
    units = pd.DataFrame(list(segments.values()), ids, ["recording", "start", "end", "channel"])
    if "reco2channel" in tables:
        units["channel"] = units["recording"].map(tables["reco2channel"]).astype(int)
    units["path"] = units["recording"].map(tables.get("wav.scp", {}))
    files = {"speaker": "utt2spk", "text": "text"} | {column: f"utt2{column}" for column in (*EXTRA, *CORE)}
    defaults = EXTRA | {"text": "", "turn": units["recording"], "core_start": units["start"], "core_end": units["end"]}
    for column, name in files.items():
        units[column] = [tables[name][key] for key in ids] if name in tables else defaults[column]
    for column in ("conf", "words", "offset", *CORE):
        units[column] = pd.to_numeric(units[column], errors="coerce")
        if len(bad := units.index[units[column].isna()]):
            raise data.error(f"utt2{column}", bad[0], "should be a number")
    return units.rename_axis("id").sort_values(["turn", "start", "id"])
