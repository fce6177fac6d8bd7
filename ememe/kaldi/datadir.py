"""Kaldi data directories, as the set of their tables."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ememe.errors import EmemeError
from ememe.kaldi.tables import Table, place_of, read_table, write_table

MAX_OVERSHOOT = 0.5  # seconds that a segment may pass its recording's end
_KINDS = {
    "utterance": re.compile(r"utt2\w+|segments|text|feats\.scp|vad\.scp"),
    "speaker": re.compile(r"spk2\w+|cmvn\.scp"),
    "recording": re.compile(r"reco2\w+|wav\.scp"),
}


class Segment(NamedTuple):
    recording: str
    start: float
    end: float  # -1 is the recording's end
    channel: int  # -1 is all


def kind_of(name: str) -> str | None:
    """What a table's keys are."""
    return next((kind for kind, pattern in _KINDS.items() if pattern.fullmatch(name)), None)


@dataclass
class DataDir:
    tables: dict[str, Table]
    path: Path = Path()

    @classmethod
    def read(cls, path: Path, merge_repeats: bool = False) -> Self:
        if not (path / "utt2spk").is_file():
            raise EmemeError(f"{path}: is no Kaldi data directory, since it has no utt2spk")
        files = sorted(file for file in path.iterdir() if kind_of(file.name) and file.is_file())
        return cls({file.name: read_table(file, merge_repeats) for file in files}, path)

    def write(self, path: Path) -> None:
        for name, table in (self.tables | {"spk2utt": self.spk2utt()}).items():
            write_table(path / name, table)

    def write_new(self, path: Path) -> None:
        """Tables already there would be lost, or would no longer fit the new ones."""
        if path.exists() and any(kind_of(file.name) for file in path.iterdir()):
            raise EmemeError(f"{path}: already holds a data directory; remove it, or choose another name")
        if not self.tables["utt2spk"]:
            raise EmemeError(f"{path}: would have no utterances")
        self.write(path)

    def spk2utt(self) -> Table:
        utterances: dict[str, list[str]] = {}
        for utterance, speaker in sorted(self.tables["utt2spk"].items()):
            utterances.setdefault(speaker, []).append(utterance)
        return {speaker: " ".join(own) for speaker, own in utterances.items()}

    def segments(self) -> dict[str, Segment]:
        if "segments" not in self.tables:
            return {utterance: Segment(utterance, 0.0, -1.0, -1) for utterance in self.tables["utt2spk"]}
        return {utterance: self._segment(utterance, line) for utterance, line in self.tables["segments"].items()}

    def _segment(self, utterance: str, line: str) -> Segment:
        try:
            recording, start, end, *channel = line.split()
            segment = Segment(recording, float(start), float(end), int(channel[0]) if channel else -1)
            ordered = 0 <= segment.start < (math.inf if segment.end == -1 else segment.end)
            if len(channel) < 2 and ordered and math.isfinite(segment.end) and segment.channel >= -1:
                return segment
        except ValueError:
            pass
        raise self.error("segments", utterance, f"{line!r} should be `recording start end [channel]`, start before end")

    def end_of(self, utterance: str, segment: Segment, duration: float) -> float:
        if segment.start >= duration or segment.end > duration + MAX_OVERSHOOT:
            raise self.error(
                "segments", utterance, f"lies outside its recording of {duration:.2f} s; correct the times"
            )
        return duration if segment.end == -1 else min(segment.end, duration)

    def error(self, name: str, key: str, problem: str) -> EmemeError:
        return EmemeError(f"{place_of(self.path / name, key)}: {key}: {problem}")

    def _keys(self, utterances: Iterable[str]) -> dict[str, set[str]]:
        chosen, segments = set(utterances), self.tables.get("segments")
        recordings = chosen if segments is None else {(segments.get(u) or "?").split()[0] for u in chosen}
        return {"utterance": chosen, "speaker": {self.tables["utt2spk"][u] for u in chosen}, "recording": recordings}

    def check(self) -> None:
        """Everything that a reader relies on. Order is not among it."""
        if not self.tables["utt2spk"]:
            raise EmemeError(f"{self.path / 'utt2spk'}: has no utterances")
        for utterance, speaker in self.tables["utt2spk"].items():
            if len(speaker.split()) != 1:
                raise self.error("utt2spk", utterance, f"needs exactly one speaker id, not {speaker!r}")
        segments, keys = self.segments(), self._keys(self.tables["utt2spk"])
        for name in sorted(self.tables.keys() - {"spk2utt"}, key=lambda name: name != "segments"):
            kind, table = str(kind_of(name)), self.tables[name]
            remedy = "utils/fix_data_dir.py drops what is incomplete"
            if missing := keys[kind] - table.keys():
                raise EmemeError(f"{self.path / name}: has no line for the {kind} {min(missing)!r}; {remedy}")
            if kind == "utterance" and (extra := table.keys() - keys[kind]):
                raise self.error(name, min(extra), f"is not in utt2spk; {remedy}")
            if name in ("wav.scp", "utt2label", "feats.scp") and (empty := [k for k, v in table.items() if not v]):
                raise self.error(name, empty[0], "has no value; fill it in")
        for utterance, segment in segments.items() if "reco2dur" in self.tables else ():
            self.end_of(utterance, segment, self.duration_of(segment.recording))

    def duration_of(self, recording: str) -> float:
        try:
            return float(self.tables["reco2dur"][recording])
        except ValueError:
            raise self.error("reco2dur", recording, "should give seconds") from None

    def validate(self) -> None:
        """`check`, and the order that Kaldi's own programs need."""
        self.check()
        remedy = "run utils/fix_data_dir.py"
        keys = self._keys(self.tables["utt2spk"])
        for name, table in self.tables.items():
            if wrong := [key for key, expected in zip(table, sorted(table)) if key != expected]:
                raise self.error(name, wrong[0], f"is out of byte order; {remedy}")
            if unused := table.keys() - keys[str(kind_of(name))]:
                raise self.error(name, min(unused), f"belongs to no utterance; {remedy}")
        stated = {speaker: " ".join(own.split()) for speaker, own in self.tables.get("spk2utt", {}).items()}
        if stated != self.spk2utt():
            raise EmemeError(f"{self.path / 'spk2utt'}: is missing or differs from utt2spk; {remedy}")
        speakers = list(self.tables["utt2spk"].values())
        if speakers != sorted(speakers):
            raise EmemeError(f"{self.path / 'utt2spk'}: speakers are out of order; name utterances `speaker-rest`")

    def subset(self, utterances: Iterable[str]) -> "DataDir":
        keys = self._keys(utterances)
        return DataDir(
            {
                name: {key: table[key] for key in keys[str(kind_of(name))] if key in table}
                for name, table in self.tables.items()
            }
        )

    def complete_utterances(self) -> list[str]:
        """Those that every table knows."""
        tables = [(str(kind_of(name)), table) for name, table in self.tables.items() if name != "spk2utt"]

        def is_complete(utterance: str) -> bool:
            keys = self._keys([utterance])
            return all(keys[kind] <= table.keys() for kind, table in tables)

        return list(filter(is_complete, self.tables["utt2spk"]))

    def split(self, count: int, by_speaker: bool = True) -> list["DataDir"]:
        groups = [own.split() for own in self.spk2utt().values()]
        groups = groups if by_speaker else [[utterance] for utterance in sorted(self.tables["utt2spk"])]
        if not 1 <= count <= len(groups):
            raise EmemeError(f"cannot split {len(groups)} {'speakers' if by_speaker else 'utterances'} in {count}")
        parts: list[list[str]] = [[] for _ in range(count)]
        for group in sorted(groups, key=len, reverse=True):
            min(parts, key=len).extend(group)
        return [self.subset(part) for part in parts]


def combine(sources: list[DataDir]) -> DataDir:
    """The tables that all sources have. A key may be in several only with one value."""
    if any("segments" in source.tables for source in sources):
        for source in sources:
            source.tables.setdefault("segments", {key: f"{key} 0 -1" for key in source.tables["utt2spk"]})
    combined: dict[str, Table] = {}
    for name in set.intersection(*(set(source.tables) for source in sources)) - {"spk2utt"}:
        table = combined[name] = {}
        for source in sources:
            for key, value in source.tables[name].items():
                if table.setdefault(key, value) != value:
                    raise source.error(name, key, f"is {table[key]!r} in another directory; make the ids distinct")
    return DataDir(combined)
