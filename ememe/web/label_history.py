"""A label table's rows, and the record of our changes to them.

A spreadsheet saves the table as it was when it opened it, plus the user's edits. The record tells those two apart, so
that the answers given in between can be put back.
"""

import hashlib
import json
import math
import os
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.files import read_json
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
    row: Row  # with its new label; with none, it is removed
    was: str  # its label before; with none, it is new


@dataclass
class History:
    """What a hidden file beside the table holds."""

    changes: list[Change] = field(default_factory=list)
    classes: list[str | None] = field(default_factory=list)  # in the order of their keys; None for a removed one
    given_classes: list[str] = field(default_factory=list)  # the last --classes

    @staticmethod
    def path_for(table: Path) -> Path:
        return table.with_name(f".{table.name}.history.json")

    @classmethod
    def read(cls, table: Path) -> "History":
        path = cls.path_for(table)
        if not path.exists():
            return cls()
        try:
            stored = read_json(path)
            changes = [
                Change(Row(os.path.abspath(table.parent / file), *cells), was)
                for was, file, *cells in stored["changes"]
            ]
            return cls(changes, stored["classes"], stored["given_classes"])
        except (ValueError, TypeError, KeyError):
            raise EmemeError(f"{path}: is damaged, or from a later ememe; delete it, which keeps the table") from None

    def as_json(self, table: Path) -> str:
        files = {file: path_in_table(file, table) for file in {row.file for row, _ in self.changes}}
        changes = [
            (was, files[row.file], row.speaker, row.channel, row.start, row.end, row.label) for row, was in self.changes
        ]
        return json.dumps({"format": FORMAT, **vars(self), "changes": changes})

    def compare(self, rows: list[Row]) -> list[Change]:
        """Return the changes that these rows lack, since they were saved from an older table.

        A row that the user has edited or deleted is theirs, and is forgotten here. Deleting the latest answers looks
        just like saving an older table, so those come back.
        """
        labels = {row.id: row.label for row in rows if row.label}
        pasts: dict[str, list[tuple[int, str]]] = {}  # each row's labels, with the number of the change that gave them
        for number, (row, was) in enumerate(self.changes, 1):
            pasts.setdefault(row.id, [(0, was)]).append((number, row.label))
        seen = max((_first_seen(past, labels.get(key, "")) for key, past in pasts.items()), default=0)
        users_rows = [row for row in rows if row.label and row.id not in pasts]
        missing, edited = [], set()
        for key, past in pasts.items():
            label, (last, _) = labels.get(key, ""), past[-1]
            latest = self.changes[last - 1].row
            if label == latest.label:
                continue
            since = sum(number <= seen for number, _ in past) - 1
            if any(label == earlier for _, earlier in past[since:]) and (label or not _has_moved(latest, users_rows)):
                missing.append(Change(latest, label))
            else:
                edited.add(key)
        self.changes = [change for change in self.changes if change.row.id not in edited]
        return missing


def _first_seen(past: list[tuple[int, str]], label: str) -> int:
    """Number the first change after which a row could have this label: by us, or else once it was there to edit."""
    by_us = [number for number, own in past if own == label]
    return by_us[0] if by_us else next(number for number, own in past if own)


def _has_moved(row: Row, users_rows: list[Row]) -> bool:
    """Tell whether a row is only missing since the user changed its times or its file's place."""
    span = (row.channel_number, row.start or 0.0, row.end or math.inf)
    return not os.path.exists(row.file) or any(each.file == row.file and each.covers(*span) for each in users_rows)
