"""The table of units as a Kaldi data directory."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import AudioFile
from ememe.corpora.corpus import Corpus
from ememe.corpora.labels.votes import NO_SHARES
from ememe.formats.annotations import UNLABELLED, Word
from ememe.formats.kaldi import DataDir
from ememe.segmenters.detectors import Detector
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speech import SPEECH_TABLE, Speech
from ememe.segmenters.units.base import CONTEXT, SCORED, UNIT, recording_of

# Columns that are stored as utt2*, with what a directory from elsewhere gets in their place.
EXTRA = {"label": UNLABELLED, "conf": 1.0, "fold": "test", "words": 1.0, "offset": 0.0, "turn": "", "role": UNIT}
EXTRA |= {"shares": NO_SHARES}


def write_units(units: pd.DataFrame, corpus: Corpus, folder: Path, detector: Detector) -> None:
    """Write the tables. They keep the speech that the detector found, so that no later stage detects it again."""
    data = corpus.data_dir(units, [column for column in (*EXTRA, *SCORED, *CONTEXT) if column in units])
    if "feats" in units and (units["feats"] != "").all():
        data.tables["feats.scp"] = dict(zip(units["id"], units["feats"]))
    if SPEECH_TABLE in detector.tables:
        data.tables[SPEECH_TABLE] = {
            name: recording_of(corpus, name).speech.to_text() for name in data.tables["wav.scp"]
        }
    data.write(folder)


def read_units(folder: Path) -> pd.DataFrame:
    data = DataDir.read(folder)
    data.check()
    return units_of(data)


@lru_cache(4)
def cached_units(folder: Path) -> pd.DataFrame:
    """Do as `read_units`, once for all the tasks of a job. The table is shared, so do not change it."""
    return read_units(folder)


def units_of(data: DataDir) -> pd.DataFrame:
    """Join a directory's tables by key. The result is indexed by id, and in the order of time within each turn."""
    segments, tables = data.segments(), data.tables
    ids = list(segments)
    units = pd.DataFrame(list(segments.values()), ids, ["recording", "start", "end", "channel"])
    if "reco2channel" in tables:
        units["channel"] = units["recording"].map(tables["reco2channel"]).astype(int)
    units["path"] = units["recording"].map(tables.get("wav.scp", {}))
    if SPEECH_TABLE in tables:
        speech = {name: Speech.from_text(text) for name, text in tables[SPEECH_TABLE].items()}
        units["speech"] = units["recording"].map(speech)
    files = {"speaker": "utt2spk", "text": "text"} | {column: f"utt2{column}" for column in (*EXTRA, *SCORED, *CONTEXT)}
    defaults = EXTRA | {"text": "", "turn": units["recording"], "core_start": units["start"], "core_end": units["end"]}
    defaults |= dict(zip(CONTEXT, (units["start"], units["end"])))
    for column, name in files.items():
        units[column] = [tables[name][key] for key in ids] if name in tables else defaults[column]
    for column in ("conf", "words", "offset", *SCORED, *CONTEXT):
        units[column] = pd.to_numeric(units[column], errors="coerce")
        if units[column].isna().any():
            raise data.error(f"utt2{column}", units[column].isna().idxmax(), "should be a number")
    return units.rename_axis("id").sort_values(["turn", "start", "id"])


def spans_of(units: pd.DataFrame, words: Mapping[str, Sequence[Word]] | None = None) -> Spans:
    """Turn stored units into the chain's spans. Each turn counts as a recording, with its own `words`."""
    sources = units.groupby(["turn", "path", "channel"], sort=False).ngroup().to_numpy()
    firsts = units.iloc[np.unique(sources, return_index=True)[1]]
    words = words or {}
    open_once = cache(AudioFile)
    recordings = [
        Recording(open_once(path, int(channel)), words.get(turn, ()))
        for turn, path, channel in zip(firsts["turn"].tolist(), firsts["path"].tolist(), firsts["channel"].tolist())
    ]
    for recording, speech in zip(recordings, firsts.get("speech", ())):
        recording.known_speech = speech
    return Spans(
        recordings,
        sources,
        feature_times=units[["start", "end"]].to_numpy(float),
        scored_times=units[SCORED].to_numpy(float),
        offsets=units["offset"].to_numpy(float),
        texts=units["text"].to_numpy(object),
        speakers=pd.factorize(units["speaker"], sort=True)[0],
        context_times=units[CONTEXT].to_numpy(float),
    )
