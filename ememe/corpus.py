"""What every corpus reader yields: recordings, utterances, timed words and timed votes."""

import re
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ememe.annotation import TURN_PAUSE
from ememe.audio import RATE, Audio, AudioFile
from ememe.errors import EmemeError
from ememe.files import read_json, write_json
from ememe.kaldi.datadir import DataDir
from ememe.kaldi.tables import seconds
from ememe.tables import read_csv, write_csv

REQUIRED = None
# Each table's columns, with the value that a reader may leave to the default.
COLUMNS: dict[str, dict[str, Any]] = {
    "recordings": {"id": REQUIRED, "path": REQUIRED, "duration": REQUIRED, "channel": -1},
    "utterances": {
        **dict.fromkeys(("id", "recording", "speaker", "turn", "start", "end"), REQUIRED),
        **{"text": "", "fold": "", "subsets": "", "feats": ""},
    },
    "words": {"turn": REQUIRED, "start": REQUIRED, "end": REQUIRED, "word": REQUIRED, "boundary": ""},
    "votes": {**dict.fromkeys(("turn", "start", "end", "label"), REQUIRED), "weight": 1.0, "layer": "votes"},
    "speakers": {"id": REQUIRED, "gender": "", "group": ""},
}
NUMBERS = {"start": float, "end": float, "duration": float, "weight": float, "channel": int}


@dataclass
class Info:
    name: str
    licence: str = ""
    language: str = "english"
    synthetic: bool = False
    complete: bool = False  # the whole published corpus, so that published figures compare
    utterances_need: str = "audio"  # what it takes to know where utterances lie: audio, annotation or labels
    turns_need: str = "audio"
    words_need: str = "annotation"
    utterances_are_chunks: bool = False
    notes: list[str] = field(default_factory=list)  # limits that go with every result
    speaker_namespace: str = ""  # set by a reader that knows its people: EmoDB's 03 is no other corpus's 03
    speakers_are_unrelated: bool = False  # an equal id in another corpus is another person
    speakers_are_known: bool = True  # if not, one person may have several ids, and scores are optimistic
    unreadable: dict[str, str] = field(default_factory=dict)  # why a layer of labels or a subset could not be read


def table(name: str, rows: Iterable[dict[str, Any]] | pd.DataFrame = ()) -> pd.DataFrame:
    """One of the corpus's tables, with its defaults filled in."""
    columns = COLUMNS[name]
    made = (rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))).reindex(columns=list(columns))
    made = made.assign(**{c: made[c].astype(object).fillna(v) for c, v in columns.items() if v is not REQUIRED})
    return made.astype({column: NUMBERS.get(column, str) for column in columns}).reset_index(drop=True)


def recording_row(name: str, path: Path | str, channel: int = -1, decode_into: Path | None = None) -> dict[str, Any]:
    path = str(Path(path).absolute())
    if path != path.strip() or re.search(r"[\r\n\ud800-\udfff]", path):
        raise EmemeError(f"{path!r}: Kaldi's wav.scp cannot hold this name; rename the file")
    return {"id": name, "path": path, "channel": channel, "duration": len(AudioFile(path, channel)) / RATE}


def safe_ids(names: Iterable[str]) -> dict[str, str]:
    """Distinct ids without spaces or hyphens, so that `speaker-rest` sorts by speaker."""
    ids: dict[str, str] = {}
    taken: dict[str, int] = {}
    for name in sorted(set(names), key=lambda name: (bool(re.search(r"[^\w.]", name)), name)):
        base = candidate = re.sub(r"[^\w.]", "_", name) or "_"
        while candidate in taken:
            taken[base] += 1
            candidate = f"{base}_{taken[base]}"
        ids[name], taken[candidate] = candidate, 1
    return ids


def with_turns(utterances: pd.DataFrame) -> pd.DataFrame:
    """A turn is a speaker's utterances in one recording up to a pause of a second. It has its first one's id."""
    ordered = utterances.sort_values(["recording", "speaker", "start", "end"])
    owner = [ordered["recording"], ordered["speaker"]]
    reach = ordered["end"].groupby(owner).cummax().groupby(owner).shift()
    return ordered.assign(turn=ordered["id"].where(~(ordered["start"] - reach < TURN_PAUSE - 1e-6)).ffill())


@dataclass
class Corpus:
    """Times count from the recording's start. Words and votes belong to a turn, and a turn to one speaker."""

    info: Info
    recordings: pd.DataFrame
    utterances: pd.DataFrame
    votes: pd.DataFrame
    words: pd.DataFrame = field(default_factory=lambda: table("words"))
    speakers: pd.DataFrame = field(default_factory=lambda: table("speakers"))
    sources: list[Path] = field(default_factory=list)  # files read, other than the recordings themselves
    opened: dict[str, Audio] = field(default_factory=dict)  # recordings that need no path

    def __post_init__(self) -> None:
        if not len(self.utterances):
            raise EmemeError(f"{self.info.name}: has no utterances")
        if len(twice := self.utterances["id"][self.utterances["id"].duplicated()]):
            raise EmemeError(f"{self.info.name}: the utterance {twice.iloc[0]} is there twice; remove one copy")
        self.utterances = self.utterances.sort_values(["turn", "start", "id"], ignore_index=True)
        self.words = self.words.sort_values(["turn", "start"], kind="stable", ignore_index=True)
        everyone = pd.DataFrame({"id": sorted(self.utterances["speaker"].unique())}, dtype=str)
        self.speakers = table("speakers", everyone.merge(self.speakers, "left", on="id"))

    @cached_property
    def turns(self) -> pd.DataFrame:
        first = dict.fromkeys(("recording", "speaker", "fold"), "first")
        return self.utterances.groupby("turn").agg(first | {"start": "min", "end": "max"})

    @cached_property
    def _files(self) -> dict[str, tuple[str, int]]:
        return dict(zip(self.recordings["id"], zip(self.recordings["path"], self.recordings["channel"])))

    def audio(self, recording: str) -> Audio:
        return self.opened[recording] if self.opened else AudioFile(*self._files[recording])

    def keeping(self, wanted: pd.Series) -> Self:
        """The turns of the `wanted` utterances, whole."""
        turns = self.utterances["turn"][wanted].unique()
        utterances, words, votes = (t[t["turn"].isin(turns)] for t in (self.utterances, self.words, self.votes))
        recordings = self.recordings[self.recordings["id"].isin(utterances["recording"])]
        return replace(self, recordings=recordings, utterances=utterances, words=words, votes=votes)

    def data_dir(self, spans: pd.DataFrame, extra: Iterable[str] = ()) -> DataDir:
        """Kaldi tables of spans with id, recording, speaker, start, end and text. `extra` columns become utt2*."""
        ids = spans["id"].tolist()
        used = self.recordings[self.recordings["id"].isin(spans["recording"])].set_index("id")
        places = zip(spans["recording"].tolist(), spans["start"].tolist(), spans["end"].tolist())
        tables = {
            "wav.scp": used["path"].to_dict(),
            "reco2dur": used["duration"].map(seconds).to_dict(),
            "segments": dict(zip(ids, (f"{name} {seconds(start)} {seconds(end)}" for name, start, end in places))),
            "utt2spk": dict(zip(ids, spans["speaker"].tolist())),
            "text": dict(zip(ids, spans["text"].tolist())),
            **{f"utt2{column}": dict(zip(ids, map(str, spans[column].tolist()))) for column in extra},
        }
        if (used["channel"] >= 0).any():
            tables["reco2channel"] = used["channel"].astype(str).to_dict()
        genders = self.speakers.set_index("id")["gender"][spans["speaker"].unique()]
        if (genders != "").all():
            tables["spk2gender"] = genders.to_dict()
        return DataDir(tables)

    def write(self, folder: Path, home: Path) -> None:
        """`home` is where `folder` will be moved, with any audio that was made inside it."""
        paths = [path.replace(f"{folder}/", f"{home}/", 1) for path in self.recordings["path"]]
        moved = replace(self, recordings=self.recordings.assign(path=paths))
        for name in COLUMNS:
            write_csv(folder / f"{name}.csv", getattr(moved, name))
        moved.data_dir(moved.utterances).write(folder)
        has = {"has_words": len(self.words) > 0, "has_text": bool((self.utterances["text"] != "").any())}
        write_json(folder / "corpus.json", {"info": asdict(self.info), **has})

    @classmethod
    def read(cls, folder: Path) -> Self:
        tables = {name: read_csv(folder / f"{name}.csv", NUMBERS) for name in COLUMNS}
        tables["recordings"]["channel"] = tables["recordings"]["channel"].astype(np.int64)
        return cls(Info(**read_json(folder / "corpus.json")["info"]), **tables)
