"""Kaldi's tables, and data directories as the set of their tables.

A table's line is a key, white space, and a value.
"""

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from ememe.errors import EmemeError
from ememe.files import reachable, write_text
from ememe.formats.text import numbered_lines

Table = dict[str, str]


def read_table(path: Path, merge_repeats: bool = False) -> Table:
    """Read a table, keeping the file's order. With `merge_repeats`, a line that is there twice counts once."""
    table: Table = {}
    for number, line in numbered_lines(path):
        key, *rest = line.split(None, 1)
        value = rest[0] if rest else ""
        if merge_repeats and table.get(key) == value:
            continue
        if key in table:
            raise EmemeError(f"{path}:{number}: the key {key!r} is there twice; keep one of its lines")
        table[key] = value
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table sorted as Kaldi needs it. Code point order is UTF-8's byte order, under any locale."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def _place_of(path: Path, key: str) -> str:
    """Return `file:line` of a key for an error message, or just the file if the key is not found in it."""
    if path.is_file():
        for number, line in numbered_lines(path):
            if line.split(None, 1)[0] == key:
                return f"{path}:{number}"
    return str(path)


def seconds(value: float) -> str:
    """Write a time without trailing zeros, exact to the sample at 16 kHz."""
    return f"{value:.7f}".rstrip("0").rstrip(".")


# Data directories.

MAX_OVERSHOOT = 0.5  # seconds that a segment may pass its recording's end
_KEY_KINDS = {
    "utterance": re.compile(r"utt2\w+|segments|text|feats\.scp|vad\.scp"),
    "speaker": re.compile(r"spk2\w+|cmvn\.scp"),
    "recording": re.compile(r"reco2\w+|wav\.scp"),
}
_NEED_VALUES = ("wav.scp", "utt2label", "feats.scp")


class Segment(NamedTuple):
    recording: str
    start: float
    end: float  # -1 is the recording's end
    channel: int  # -1 is all


def _key_kind(name: str) -> str | None:
    """Return what a table's keys are: utterance, speaker or recording. None is for a file that is no table."""
    for kind, pattern in _KEY_KINDS.items():
        if pattern.fullmatch(name):
            return kind
    return None


def _parse_segment(line: str) -> Segment:
    """Read a value of `segments`, or raise a ValueError."""
    fields = line.split()
    if len(fields) == 3:
        fields.append("-1")
    recording, start, end, channel = fields
    segment = Segment(recording, float(start), float(end), int(channel))
    is_finite = math.isfinite(segment.start) and math.isfinite(segment.end)
    is_ordered = segment.start >= 0 and (segment.end == -1 or segment.end > segment.start)
    if not (is_finite and is_ordered and segment.channel >= -1):
        raise ValueError(line)
    return segment


@dataclass
class DataDir:
    """A Kaldi data directory in memory."""

    tables: dict[str, Table]  # by file name
    path: Path = Path()

    @classmethod
    def read(cls, path: Path, merge_repeats: bool = False) -> Self:
        """Read every table in a directory, without checking how they fit together."""
        if not reachable(path / "utt2spk").is_file():
            raise EmemeError(f"{path}: is no Kaldi data directory, since it has no utt2spk")
        files = sorted(file for file in path.iterdir() if _key_kind(file.name) and reachable(file).is_file())
        return cls({file.name: read_table(file, merge_repeats) for file in files}, path)

    def write(self, path: Path) -> None:
        """Write the tables, and a spk2utt that is made from utt2spk."""
        for name, table in (self.tables | {"spk2utt": self.spk2utt()}).items():
            write_table(path / name, table)

    def write_new(self, path: Path) -> None:
        """Write the tables where there are none, since others would be lost or no longer fit."""
        if path.exists() and any(_key_kind(file.name) for file in path.iterdir()):
            raise EmemeError(f"{path}: already holds a data directory; remove it, or choose another name")
        if not self.tables["utt2spk"]:
            raise EmemeError(f"{path}: would have no utterances")
        self.write(path)

    def spk2utt(self) -> Table:
        """Invert utt2spk."""
        by_speaker: dict[str, list[str]] = {}
        for utterance, speaker in sorted(self.tables["utt2spk"].items()):
            by_speaker.setdefault(speaker, []).append(utterance)
        return {speaker: " ".join(utterances) for speaker, utterances in by_speaker.items()}

    def segments(self) -> dict[str, Segment]:
        """Return each utterance's segment. Without a `segments` table, an utterance is a whole recording."""
        if "segments" not in self.tables:
            return {utterance: Segment(utterance, 0.0, -1.0, -1) for utterance in self.tables["utt2spk"]}
        segments = {}
        for utterance, line in self.tables["segments"].items():
            try:
                segments[utterance] = _parse_segment(line)
            except ValueError:
                problem = f"{line!r} should be `recording start end [channel]`, start before end"
                raise self.error("segments", utterance, problem) from None
        return segments

    def end_of(self, utterance: str, segment: Segment, duration: float) -> float:
        """Return where a segment ends in a recording of this duration, or raise if it lies outside."""
        if segment.start >= duration or segment.end > duration + MAX_OVERSHOOT:
            problem = f"lies outside its recording of {duration:.2f} s; correct the times"
            raise self.error("segments", utterance, problem)
        return duration if segment.end == -1 else min(segment.end, duration)

    def channel_of(self, segment: Segment) -> int:
        """Return the channel that a segment or its recording names, or -1."""
        if segment.channel >= 0:
            return segment.channel
        try:
            return int(self.tables.get("reco2channel", {}).get(segment.recording, -1))
        except ValueError:
            raise self.error("reco2channel", segment.recording, "should give a channel, counted from 0") from None

    def _duration_of(self, recording: str) -> float:
        """Return a recording's seconds from reco2dur."""
        try:
            return float(self.tables["reco2dur"][recording])
        except ValueError:
            raise self.error("reco2dur", recording, "should give seconds") from None

    def error(self, name: str, key: str, problem: str) -> EmemeError:
        """Make an error that names the file and the line of a table's key."""
        return EmemeError(f"{_place_of(self.path / name, key)}: {key}: {problem}")

    def check(self) -> None:
        """Check everything that a reader relies on. Order is not among it."""
        utt2spk = self.tables["utt2spk"]
        if not utt2spk:
            raise EmemeError(f"{self.path / 'utt2spk'}: has no utterances")
        for utterance, speaker in utt2spk.items():
            if len(speaker.split()) != 1:
                raise self.error("utt2spk", utterance, f"needs exactly one speaker id, not {speaker!r}")
        segments = self.segments()
        keys = self._keys_for(utt2spk)
        # `segments` goes first, since it says which recordings the other tables need.
        for name in sorted(keys, key=lambda name: name != "segments"):
            if name != "spk2utt":
                self._check_table(name, keys[name])
        if "reco2dur" in self.tables:
            for utterance, segment in segments.items():
                self.end_of(utterance, segment, self._duration_of(segment.recording))

    def _check_table(self, name: str, needed: set[str]) -> None:
        table = self.tables[name]
        kind = _key_kind(name)
        remedy = "utils/fix_data_dir.py drops what is incomplete"
        if missing := needed - table.keys():
            raise EmemeError(f"{self.path / name}: has no line for the {kind} {min(missing)!r}; {remedy}")
        if kind == "utterance" and len(table) > len(needed):
            raise self.error(name, min(table.keys() - needed), f"is not in utt2spk; {remedy}")
        if name in _NEED_VALUES:
            for key, value in table.items():
                if not value:
                    raise self.error(name, key, "has no value; fill it in")

    def validate(self) -> None:
        """Do `check`, and check the order and the spk2utt that Kaldi's own programs need."""
        self.check()
        remedy = "run utils/fix_data_dir.py"
        keys = self._keys_for(self.tables["utt2spk"])
        for name, table in self.tables.items():
            for key, expected in zip(table, sorted(table)):
                if key != expected:
                    raise self.error(name, key, f"is out of byte order; {remedy}")
            if unused := table.keys() - keys[name]:
                raise self.error(name, min(unused), f"belongs to no utterance; {remedy}")
        stated = {speaker: " ".join(line.split()) for speaker, line in self.tables.get("spk2utt", {}).items()}
        if stated != self.spk2utt():
            raise EmemeError(f"{self.path / 'spk2utt'}: is missing or differs from utt2spk; {remedy}")
        speakers = list(self.tables["utt2spk"].values())
        if speakers != sorted(speakers):
            raise EmemeError(f"{self.path / 'utt2spk'}: speakers are out of order; name utterances `speaker-rest`")

    def subset(self, utterances: Iterable[str]) -> DataDir:
        """Return all that the tables say of some utterances, their speakers and their recordings."""
        keys = self._keys_for(utterances)
        tables = {}
        for name, table in self.tables.items():
            tables[name] = {key: table[key] for key in keys[name] if key in table}
        return DataDir(tables)

    def complete_utterances(self) -> list[str]:
        """Return the utterances for which every table has a line."""
        utterances = list(self.tables["utt2spk"])
        for name, table in self.tables.items():
            if name != "spk2utt":
                kind = _key_kind(name)
                utterances = [utterance for utterance in utterances if self._key_for(utterance, kind) in table]
        return utterances

    def split(self, count: int, by_speaker: bool = True) -> list[DataDir]:
        """Split into parts with about equally many utterances. With `by_speaker`, a speaker stays in one part."""
        if by_speaker:
            groups = [line.split() for line in self.spk2utt().values()]
        else:
            groups = [[utterance] for utterance in sorted(self.tables["utt2spk"])]
        if not 1 <= count <= len(groups):
            raise EmemeError(f"cannot split {len(groups)} {'speakers' if by_speaker else 'utterances'} in {count}")
        parts: list[list[str]] = [[] for _ in range(count)]
        for group in sorted(groups, key=len, reverse=True):
            min(parts, key=len).extend(group)
        return [self.subset(part) for part in parts]

    def _keys_for(self, utterances: Iterable[str]) -> dict[str, set[str]]:
        """Return, for each table, the keys that some utterances need in it."""
        utterances = list(utterances)
        by_kind = {}
        for kind in {_key_kind(name) for name in self.tables}:
            by_kind[kind] = {self._key_for(utterance, kind) for utterance in utterances}
        return {name: by_kind[_key_kind(name)] for name in self.tables}

    def _key_for(self, utterance: str, kind: str | None) -> str:
        """Return an utterance's key in the tables of one kind. It is empty if `segments` names no recording."""
        if kind == "speaker":
            return self.tables["utt2spk"][utterance]
        if kind == "recording" and "segments" in self.tables:
            fields = self.tables["segments"].get(utterance, "").split()
            return fields[0] if fields else ""
        return utterance


def combine(sources: list[DataDir]) -> DataDir:
    """Join the tables that all sources have. A key may be in several sources only with the same value."""
    if any("segments" in source.tables for source in sources):
        for source in sources:
            source.tables.setdefault("segments", {key: f"{key} 0 -1" for key in source.tables["utt2spk"]})
    shared_names = set.intersection(*(set(source.tables) for source in sources)) - {"spk2utt"}
    return DataDir({name: _joined_table(name, sources) for name in sorted(shared_names)})


def _joined_table(name: str, sources: list[DataDir]) -> Table:
    joined: Table = {}
    for source in sources:
        for key, value in source.tables[name].items():
            if key in joined and joined[key] != value:
                raise source.error(name, key, f"is {joined[key]!r} in another directory; make the ids distinct")
            joined[key] = value
    return joined


# Who speaks when in a directory's recordings, for prediction. Unlike a corpus, it need not have an utt2spk.

_TABLES_FOR_PREDICTION = ("wav.scp", "segments", "utt2spk", "reco2channel")


@dataclass
class Utterance:
    """An utterance of a data directory: a segment, or a whole recording."""

    id: str
    speaker: str | None
    segment: Segment
    data: DataDir = field(repr=False)

    def times(self, duration: float) -> tuple[float, float]:
        """Return its start and end in a recording of this duration."""
        return self.segment.start, self.data.end_of(self.id, self.segment, duration)


def utterances_by_recording(path: Path) -> dict[str, list[Utterance]]:
    """Read the utterances of each recording in use. A recording of which nothing more is said has none."""
    # A broken link must fail: without its `segments`, other audio would be labelled.
    names = [name for name in _TABLES_FOR_PREDICTION if (path / name).exists(follow_symlinks=False)]
    data = DataDir({name: read_table(path / name) for name in names}, path)
    keys = data.tables.get("segments", data.tables["wav.scp"])
    speakers = data.tables.setdefault("utt2spk", {key: key for key in keys})
    data.check()
    # Where speakers are unknown, Kaldi's custom is to make each utterance its own.
    are_known = any(speaker != key for key, speaker in speakers.items())
    segments = data.segments()
    found: dict[str, list[Utterance]] = {}
    for key in keys:
        if key not in segments:
            raise data.error("wav.scp", key, "is not in utt2spk; add it there, or give the wav.scp itself")
        segment = segments[key]._replace(channel=data.channel_of(segments[key]))
        utterance = Utterance(key, speakers[key] if are_known else None, segment, data)
        own = found.setdefault(segment.recording, [])
        if are_known or "segments" in data.tables or segment.channel >= 0:
            own.append(utterance)
    return found
