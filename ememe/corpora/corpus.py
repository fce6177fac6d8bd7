"""What every corpus reader yields: recordings, utterances, timed words, and timed votes and ratings.

The functions after `Corpus` make and complete its tables.
"""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import pandas as pd

from ememe.audio import RATE, Audio, AudioFile, existing_path, write_decoded
from ememe.errors import EmemeError
from ememe.files import read_json, write_json
from ememe.formats.annotations import TURN_PAUSE
from ememe.formats.kaldi import DataDir, seconds
from ememe.formats.tables import read_csv, write_csv
from ememe.formats.transcripts import Turn, WordsByChannel, words_by_owner

REQUIRED = None
_TIMED = {"turn": REQUIRED, "start": REQUIRED, "end": REQUIRED}
# Each table's columns, with the value that a reader may leave to the default.
COLUMNS: dict[str, dict[str, Any]] = {
    # `path` is the file to read. `source` is the user's own, which differs where it was decoded into `path`.
    "recordings": {"id": REQUIRED, "path": REQUIRED, "duration": REQUIRED, "channel": -1, "source": ""},
    "utterances": {
        "id": REQUIRED,
        "recording": REQUIRED,
        "speaker": REQUIRED,
        "turn": REQUIRED,
        "start": REQUIRED,
        "end": REQUIRED,
        "text": "",
        "fold": "",
        "subsets": "",
        "feats": "",
    },
    "words": {**_TIMED, "word": REQUIRED, "boundary": ""},
    # A row is one rater's vote, or with a `weight` the count of several. `rater` is empty where nobody is named.
    "votes": {**_TIMED, "label": REQUIRED, "weight": 1.0, "layer": "votes", "rater": ""},
    # A row is one rater's number on one scale, such as arousal.
    "ratings": {**_TIMED, "rater": "", "target": REQUIRED, "value": REQUIRED},
    # `person` is what `merging.people` gave, where ids or recordings have changed since the corpus was read.
    "speakers": {"id": REQUIRED, "gender": "", "group": "", "person": ""},
}
NUMBERS = {"start": float, "end": float, "duration": float, "weight": float, "value": float, "channel": int}


@dataclass
class Info:
    """What a reader knows of its corpus as a whole."""

    name: str
    licence: str = ""
    language: str = ""  # empty if nobody gave it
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
    has_one_language: bool = True  # if not, `language` is only that of the first of several corpora
    unreadable: dict[str, str] = field(default_factory=dict)  # why a layer of labels or a subset could not be read


@dataclass(eq=False)
class Corpus:
    """A corpus as the tables of `COLUMNS`.

    Times count from the recording's start. Words, votes and ratings belong to a turn, which is one speaker's.
    """

    info: Info
    recordings: pd.DataFrame
    utterances: pd.DataFrame
    votes: pd.DataFrame
    words: pd.DataFrame = field(default_factory=lambda: table("words"))
    speakers: pd.DataFrame = field(default_factory=lambda: table("speakers"))
    sources: list[Path] = field(default_factory=list)  # files read, other than the recordings themselves
    opened: dict[str, Audio] = field(default_factory=dict)  # recordings that need no path
    ratings: pd.DataFrame = field(default_factory=lambda: table("ratings"))

    def __post_init__(self) -> None:
        if not len(self.utterances):
            raise EmemeError(f"{self.info.name}: has no utterances")
        repeated = self.utterances["id"][self.utterances["id"].duplicated()]
        if len(repeated):
            raise EmemeError(f"{self.info.name}: the utterance {repeated.iloc[0]} is there twice; remove one copy")
        self.utterances = self.utterances.sort_values(["turn", "start", "id"], ignore_index=True)
        self.words = self.words.sort_values(["turn", "start"], kind="stable", ignore_index=True)
        everyone = pd.DataFrame({"id": sorted(self.utterances["speaker"].unique())}, dtype=str)
        self.speakers = table("speakers", everyone.merge(self.speakers, "left", on="id"))

    @property
    def hours(self) -> float:
        """The length of its utterances. Its recordings may hold far more."""
        return float((self.utterances["end"] - self.utterances["start"]).sum()) / 3600

    @cached_property
    def turns(self) -> pd.DataFrame:
        """The recording, speaker, fold, start and end of each turn, indexed by its id."""
        summary = {"recording": "first", "speaker": "first", "fold": "first", "start": "min", "end": "max"}
        return self.utterances.groupby("turn").agg(summary)

    @cached_property
    def _files(self) -> dict[str, tuple[str, int]]:
        return dict(zip(self.recordings["id"], zip(self.recordings["path"], self.recordings["channel"])))

    def audio(self, recording: str) -> Audio:
        """Open a recording by its id."""
        return self.opened[recording] if self.opened else AudioFile(*self._files[recording])

    def keeping(self, wanted: pd.Series) -> Self:
        """Return the corpus with only the turns of the `wanted` utterances, each of them whole."""
        turns = self.utterances["turn"][wanted].unique()
        utterances = self.utterances[self.utterances["turn"].isin(turns)]
        words = self.words[self.words["turn"].isin(turns)]
        votes = self.votes[self.votes["turn"].isin(turns)]
        ratings = self.ratings[self.ratings["turn"].isin(turns)]
        recordings = self.recordings[self.recordings["id"].isin(utterances["recording"])]
        return replace(self, recordings=recordings, utterances=utterances, words=words, votes=votes, ratings=ratings)

    def data_dir(self, spans: pd.DataFrame, extra: Iterable[str] = ()) -> DataDir:
        """Make Kaldi tables of spans (id, recording, speaker, start, end, text). `extra` columns become utt2*."""
        ids = spans["id"].tolist()
        used = self.recordings[self.recordings["id"].isin(spans["recording"])].set_index("id")
        places = zip(spans["recording"].tolist(), spans["start"].tolist(), spans["end"].tolist())
        segments = [f"{recording} {seconds(start)} {seconds(end)}" for recording, start, end in places]
        tables = {
            "wav.scp": used["path"].to_dict(),
            "reco2dur": used["duration"].map(seconds).to_dict(),
            "segments": dict(zip(ids, segments)),
            "utt2spk": dict(zip(ids, spans["speaker"].tolist())),
            "text": dict(zip(ids, spans["text"].tolist())),
        }
        for column in extra:
            tables[f"utt2{column}"] = dict(zip(ids, map(str, spans[column].tolist())))
        if (used["channel"] >= 0).any():
            tables["reco2channel"] = used["channel"].astype(str).to_dict()
        genders = self.speakers.set_index("id")["gender"][spans["speaker"].unique()]
        if (genders != "").all():
            tables["spk2gender"] = genders.to_dict()
        return DataDir(tables)

    def write(self, folder: Path, home: Path) -> None:
        """Write the tables into `folder`. It will be moved to `home`, with any audio that was made inside it."""
        recordings = table("recordings", self.recordings)
        for column in ("path", "source"):
            recordings[column] = [path.replace(f"{folder}/", f"{home}/", 1) for path in recordings[column]]
        moved = replace(self, recordings=recordings)
        for name in COLUMNS:
            write_csv(folder / f"{name}.csv", getattr(moved, name))
        moved.data_dir(moved.utterances).write(folder)
        has_words = len(self.words) > 0
        write_json(folder / "corpus.json", {"info": asdict(self.info), "has_words": has_words})

    @classmethod
    def read(cls, folder: Path) -> Self:
        """Read a folder that `write` made."""
        # Older folders have no `ratings`, and lack the columns `source` and `rater`.
        names = [name for name in COLUMNS if name != "ratings" or (folder / "ratings.csv").is_file()]
        tables = {name: read_csv(folder / f"{name}.csv", NUMBERS) for name in names}
        for name in ("recordings", "votes"):
            tables[name] = table(name, tables[name])
        return cls(Info(**read_json(folder / "corpus.json")["info"]), **tables)


def table(name: str, rows: Iterable[dict[str, Any]] | pd.DataFrame = ()) -> pd.DataFrame:
    """Make one of the corpus's tables, with its columns in order and its defaults filled in."""
    columns = COLUMNS[name]
    frame = rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows))
    frame = frame.reindex(columns=list(columns))
    for column, default in columns.items():
        if default is not REQUIRED:
            frame[column] = frame[column].astype(object).fillna(default)
    if name == "recordings":
        frame["source"] = frame["source"].where(frame["source"] != "", frame["path"])
    return frame.astype({column: NUMBERS.get(column, str) for column in columns}).reset_index(drop=True)


def recording_row(name: str, path: Path | str, channel: int = -1, decode_into: Path | None = None) -> dict[str, Any]:
    """Measure a recording for the table `recordings`. A compressed one is decoded into the folder `decode_into`."""
    source = str(existing_path(path).absolute())
    if source != source.strip() or re.search(r"[\r\n\ud800-\udfff]", source):
        raise EmemeError(f"{source!r}: Kaldi's wav.scp cannot hold this name; rename the file")
    audio = AudioFile(source, channel)
    row = {"id": name, "path": source, "channel": channel, "duration": len(audio) / RATE, "source": source}
    if decode_into is not None and audio.is_spooled:
        # An id may be too long for a file's name, or differ from another only in case.
        decoded = decode_into.absolute() / f"decoded-{hashlib.sha256(name.encode()).hexdigest()[:20]}.wav"
        write_decoded(decoded, audio)
        row["path"] = str(decoded)
    return row


def user_files(corpus: Corpus) -> pd.Series:
    """Return each recording's file as the user knows it, which a decoded recording's path is not."""
    recordings = corpus.recordings.set_index("id")
    sources = recordings.get("source", recordings["path"])
    return sources.where(sources != "", recordings["path"])


def safe_ids(names: Iterable[str]) -> dict[str, str]:
    """Map names to distinct ids without spaces or hyphens, so that `speaker-rest` sorts by speaker."""
    ids: dict[str, str] = {}
    last_number: dict[str, int] = {}  # of each id that is taken
    # Names that are safe already come first, and so stay as they are.
    for name in sorted(set(names), key=lambda name: (_safe(name) != name, name)):
        base = candidate = _safe(name) or "_"
        while candidate in last_number:
            last_number[base] += 1
            candidate = f"{base}_{last_number[base]}"
        ids[name] = candidate
        last_number[candidate] = 1
    return ids


def _safe(name: str) -> str:
    # The vowel signs of scripts such as Hindi and Thai are marks, which \w does not match.
    return re.sub(r"[^\w.]", lambda sign: sign[0] if unicodedata.category(sign[0]).startswith("M") else "_", name)


def with_turns(utterances: pd.DataFrame) -> pd.DataFrame:
    """Add the column `turn`: a speaker's utterances in one recording up to a pause of a second, named by the first."""
    ordered = utterances.sort_values(["recording", "speaker", "start", "end"])
    keys = [ordered["recording"], ordered["speaker"]]
    previous_end = ordered["end"].groupby(keys).cummax().groupby(keys).shift()
    continues_turn = ordered["start"] - previous_end < TURN_PAUSE - 1e-6
    return ordered.assign(turn=ordered["id"].mask(continues_turn).ffill())


def place_words(words: Mapping[str, WordsByChannel], corpus: Corpus, files: Mapping[str, str]) -> pd.DataFrame:
    """Give each file's words to its turns. Words outside every turn have no label, and are dropped.

    `files` gives each recording's key in `words`, which the channels of one file share.
    """
    if not any(own for by_channel in words.values() for own in by_channel.values()):
        return table("words")
    channels = corpus.recordings.set_index("id")["channel"]
    utterances = _by_file(corpus.utterances.join(channels, on="recording"), files)
    turns = _by_file(corpus.turns.reset_index().join(channels, on="recording").assign(text=""), files)
    rows = []
    for file, own_turns in turns.items():
        owned = words_by_owner(words.get(file, {}), utterances[file], own_turns)
        for turn in own_turns:
            for word in owned[turn.owner]:
                clipped = word._replace(start=max(word.start, turn.start), end=min(word.end, turn.end))
                rows.append({"turn": turn.owner, **clipped._asdict()})
    return table("words", rows)


def _by_file(spans: pd.DataFrame, files: Mapping[str, str]) -> dict[str, list[Turn]]:
    grouped: dict[str, list[Turn]] = {}
    for row in spans.itertuples():
        turn = Turn(row.turn, row.start, row.end, row.speaker, row.channel, row.text)
        grouped.setdefault(files[row.recording], []).append(turn)
    return grouped
