"""A label table's rows, and the record of our changes to them.

A spreadsheet saves the table as it was when it opened it, plus the user's edits. The record tells those two apart, so
that the answers given in between can be put back.
"""

import hashlib
import json
import math
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.files import reachable, read_json
from ememe.formats.tables import channel_of, path_in_table

FORMAT = 1

real_path = cache(os.path.realpath)  # a table may reach a file by another name


def clip_id(file: str, channel: int, start: float | None, end: float | None) -> str:
    """Name a span of audio alike in every run, so that no page can label another clip than it played."""
    return hashlib.sha256(ascii((real_path(file), channel, start, end)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Row:
    file: str  # an absolute path
    speaker: str
    channel: str
    start: float | None  # with no times, the row is the whole file
    end: float | None
    label: str  # empty in a row that the user has not labelled yet

    @cached_property
    def id(self) -> str:
        return clip_id(self.file, self.channel_number, self.start, self.end)

    @property
    def channel_number(self) -> int:
        return channel_of(self.channel or self.speaker)  # `ememe predict` names the channel as the speaker

    def covers(self, channel: int, start: float, end: float) -> bool:
        """Tell whether it has half of a span of its file, or lies half inside it. Training refuses two such rows."""
        if self.start is not None and self.end is not None:
            if self.end <= start or end <= self.start:  # nearly all pairs, so this comes first
                return False
            if min(self.end, end) - max(self.start, start) < min(self.end - self.start, end - start) / 2:
                return False
        return self.channel_number < 0 or channel in (-1, self.channel_number)


class Change(NamedTuple):
    """A row's label before and after. None means that there is no row."""

    row: Row
    was: str | None
    label: str | None


class Comparison(NamedTuple):
    """What became of our latest changes when the user saved the table."""

    missing: list[Change]
    overruled: list[Change]  # by another label that the user gave the same row


@dataclass
class History:
    """What a hidden file beside the table holds."""

    changes: list[Change] = field(default_factory=list)
    other_rows: int = 0  # that the table had, and that no change is about
    classes: list[str | None] = field(default_factory=list)  # in the order of their keys; None for a removed one
    given_classes: list[str] = field(default_factory=list)  # the last --classes

    @staticmethod
    def path_for(table: Path) -> Path:
        return table.with_name(f".{table.name}.history.json")

    @classmethod
    def read(cls, table: Path) -> History:
        path = cls.path_for(table)
        if not reachable(path).exists():
            return cls()
        with suppress(ValueError, TypeError, KeyError, AttributeError):
            stored = read_json(path)
            changes = [
                Change(Row(os.path.abspath(table.parent / file), speaker, channel, start, end, ""), was, label)
                for file, speaker, channel, start, end, was, label in stored.pop("changes")
            ]
            if stored.pop("format") == FORMAT:
                return cls(changes, **stored)
        raise EmemeError(f"{path}: is damaged, or from a later ememe; delete it, which keeps the table")

    def as_json(self, table: Path) -> bytes:
        files = {file: path_in_table(file, table) for file in {change.row.file for change in self.changes}}
        changes = [
            (files[row.file], row.speaker, row.channel, row.start, row.end, was, label)
            for row, was, label in self.changes
        ]
        return json.dumps({"format": FORMAT, **vars(self), "changes": changes}).encode()

    def others_among(self, rows: list[Row]) -> list[Row]:
        ours = {change.row.id for change in self.changes}
        return [row for row in rows if row.id not in ours]

    def has_added(self, row: Row) -> bool:
        return any(change.was is None and change.row.id == row.id for change in self.changes)

    def compare(self, rows: list[Row]) -> Comparison:
        """Find the changes that these rows lack, since they were saved from an older table. Take in the user's edits.

        The newest of our rows that is there tells how old that table is at most. So to undo the very last changes in
        an editor looks just like saving an older table, and they come back.
        """
        labels = {row.id: row.label for row in sorted(rows, key=lambda row: bool(row.label))}
        others = self.others_among(rows)
        moved_to = others if len(others) > self.other_rows else []
        numbers: dict[str, list[int]] = {}  # of each row's changes
        for number, change in enumerate(self.changes):
            numbers.setdefault(change.row.id, []).append(number)
        added = [own[0] for key, own in numbers.items() if key in labels and self.changes[own[0]].was is None]
        last_seen = max(added, default=-1)

        missing, overruled, kept = [], [], dict(enumerate(self.changes))
        for key, own in numbers.items():
            latest, found = self.changes[own[-1]], labels.get(key)
            if found == latest.label:
                continue
            is_older = found in [self.changes[number].was for number in own if number > last_seen]
            if is_older and not (found is None and any(_is_moved(latest, row) for row in moved_to)):
                missing.append(latest._replace(was=found))
                continue
            if own[-1] > last_seen and found is not None:
                overruled.append(latest)
            for number in own:
                del kept[number]
            if found is not None:  # the row still tells a table's age
                kept[own[0]] = self.changes[own[0]]._replace(label=found)
        self.changes = [kept[number] for number in sorted(kept)]
        # With none missing, the table was up to date, and the user knew what they replaced.
        return Comparison(self._with_new_speakers(missing, rows), overruled if missing else [])

    def _with_new_speakers(self, changes: list[Change], rows: list[Row]) -> list[Change]:
        """Where the user has renamed a speaker in all of our rows, use that name."""
        before = {change.row.id: change.row.speaker for change in self.changes}
        names = defaultdict(set)
        for row in rows:
            if row.id in before:
                names[before[row.id]].add(row.speaker)
        renamed = {old: new.pop() for old, new in names.items() if len(new) == 1}
        return [
            Change(replace(row, speaker=renamed.get(row.speaker, row.speaker)), was, label)
            for row, was, label in changes
        ]


def _is_moved(change: Change, row: Row) -> bool:
    """Tell whether a row is an answer to which the user gave other times, or another path."""
    ours = change.row
    if row.file == ours.file:
        return row.covers(ours.channel_number, ours.start or 0.0, ours.end or math.inf)
    is_alike = (row.start, row.end, row.channel, row.label) == (ours.start, ours.end, ours.channel, change.label)
    return is_alike and (row.start is not None or Path(row.file).stem == Path(ours.file).stem)
