"""The table of answers. It may be the user's own, and they may edit it between answers."""

import codecs
import csv
import dataclasses
import io
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from ememe.audio import existing_path
from ememe.errors import EmemeError, note
from ememe.files import copy_permissions, link_target, move_over, reachable, temporary_for, unused_name
from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import label_key
from ememe.formats.sheet import Sheet, heading_key, read_sheet
from ememe.formats.tables import LABEL_COLUMNS, corpus_speaker, csv_rows, escaped, from_text, path_in_table
from ememe.web.label_history import Change, Comparison, History, Row
from ememe.web.limits import Refusal

REQUIRED = ("file", "label")
SKIPPED = UNLABELLED  # training leaves such rows out
SETTLING_SECONDS = 0.2  # for which the file must be unchanged, or an editor may still be writing it


class LabelTable:
    """The rows of a CSV file, which are read again whenever it has changed."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise EmemeError(f"--output {path}: labels are written as CSV; end it in .csv")
        self.path = path
        self.rows: list[Row] = []
        self.history = History.read(path)
        self.restored = Comparison([], [])  # since the last answer
        self._version: tuple[int, ...] = ()  # of the file that `rows` were read from; empty for none
        if not reachable(path).exists() and self.history.changes:  # the user starts afresh
            self.history.changes = []
            self.save_history()
        self.refresh()

    def refresh(self) -> bool:
        """If someone else has saved the file, read it and put back what they missed. Return whether they have."""
        if self._current_version() == self._version:
            return False
        version = self._settled_version()
        sheet = self._read()
        self.rows = self._rows_of(sheet) if sheet else []
        stored = History.read(self.path)  # another `ememe label` may have added to it
        self.history.changes, self.history.other_rows = stored.changes, stored.other_rows
        self.restored = Comparison([], [])
        if stored.changes:
            if (comparison := self.history.compare(self.rows)).missing:
                self._restore(comparison, version)
                return True
            self.save_history()
        self._version = version
        return True

    def _restore(self, comparison: Comparison, version: tuple[int, ...]) -> None:
        with suppress(Refusal):  # while a spreadsheet locks the file, each refresh tries again
            self._write(comparison.missing, self.history.changes, version)
            self.restored = comparison
            note(f"{self.path} was saved without {len(comparison.missing)} recent answers, which are back in it")

    def counts(self) -> Counter[str]:
        """Count the rows of each label, under its first spelling."""
        spellings: dict[str, str] = {}
        counts = Counter[str]()
        for label, count in Counter(row.label for row in self.rows if row.label).items():
            counts[spellings.setdefault(label_key(label), label)] += count
        return counts

    def find(self, clip_id: str) -> Row | None:
        """Return a clip's row, and rather one with a label."""
        return max((row for row in self.rows if row.id == clip_id), key=lambda row: bool(row.label), default=None)

    def relabel(self, row: Row, label: str) -> None:
        """Give a row a label, or with "" take its label away. Only a row that we added is then removed."""
        own = [each for each in self.rows if each.id == row.id]
        if sum(bool(each.label) for each in own) > 1:
            raise Refusal(409, "the table has several answers for this clip, as from several raters; change it there")
        is_removed = not label and self.history.has_added(row)
        change = Change(row, row.label if own else None, None if is_removed else label)
        self._write([change], [*self.history.changes, change], self._version)
        self.restored = Comparison([], [])

    def save_history(self) -> None:
        with self._written(History.path_for(self.path), self._history_json(self.history.changes, self.rows)) as replace:
            replace()

    def _history_json(self, changes: list[Change], rows: list[Row]) -> bytes:
        history = dataclasses.replace(self.history, changes=changes)
        history.other_rows = len(history.others_among(rows))
        return history.as_json(self.path)

    def _write(self, changes: list[Change], all_changes: list[Change], read_version: tuple[int, ...]) -> None:
        """Write both files before either takes its place. The history goes first, since it can mend the table."""
        with self._writing():
            data, rows = self._changed(changes)
            with (
                self._written(link_target(self.path), data) as replace_table,
                self._written(History.path_for(self.path), self._history_json(all_changes, rows)) as replace_history,
            ):
                if self._current_version() != read_version:
                    raise Refusal(409, f"{self.path}: was saved by another program just now; try again")
                replace_history()
                replace_table()
        self.rows, self.history.changes, self._version = rows, all_changes, self._current_version()

    def _changed(self, changes: list[Change]) -> tuple[bytes, list[Row]]:
        """Return the file and its rows after the changes. All else stays: cells, their order, and the line ends."""
        needed = {name for row, _, _ in changes for name in LABEL_COLUMNS if getattr(row, name) not in ("", None)}
        data = self.path.read_bytes() if self.path.exists() else b""
        header, *records = _records(data)
        if not needed | set(REQUIRED) <= set(_names(header)) or len(records) != len(self.rows):
            data = self._plain_copy(header)
            header, *records = _records(data)
        names, rows = _names(header), list(self.rows)
        for row, was, label in changes:
            if was is None:
                rows.append(dataclasses.replace(row, label=label or ""))
                cells = vars(rows[-1]) | {"file": path_in_table(row.file, self.path)}
                records.append([_cell(cells[name] if name in LABEL_COLUMNS else None) for name in names])
                continue
            number = next(number for number, old in enumerate(rows) if old.label == was and old.id == row.id)
            record = records[number] + [""] * (len(names) - len(records[number]))
            has_notes = any(cell.strip() for name, cell in zip(names, record) if name not in LABEL_COLUMNS)
            if label is None and not has_notes:
                del rows[number], records[number]
            else:
                record[names.index("label")] = _cell(label)
                rows[number], records[number] = dataclasses.replace(rows[number], label=label or ""), record
        text = io.StringIO()
        csv.writer(text, lineterminator="\r\n" if b"\r\n" in data else "\n").writerows([header, *records])
        return text.getvalue().encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"), rows

    @contextmanager
    def _written(self, target: Path, data: bytes) -> Iterator[Callable[[], None]]:
        """Put data on the disk, as private as the table is. Yield what makes it replace `target`."""
        with temporary_for(target) as temporary:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            copy_permissions(self.path, temporary)
            yield partial(move_over, temporary, target)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """On Windows, a spreadsheet that has the table open keeps all others from writing it."""
        try:
            if self.path.exists():
                self.path.open("ab").close()  # so that it fails before any copy is made
            yield
        except PermissionError as error:
            remedy = "close it in any spreadsheet, or make it writable, and try again"
            raise Refusal(507, f"{self.path}: cannot be written ({error.strerror}); {remedy}") from None

    def _current_version(self) -> tuple[int, ...]:
        if not reachable(self.path).exists():
            return ()
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _settled_version(self) -> tuple[int, ...]:
        while True:
            version = self._current_version()
            if version and time.time() - version[-1] / 1e9 > SETTLING_SECONDS:
                return version
            time.sleep(SETTLING_SECONDS)
            if version == self._current_version():
                return version

    def _is_blank(self) -> bool:
        return not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)

    def _is_header_alone(self) -> bool:
        text = self.path.read_bytes().decode(errors="replace").strip() if self.path.is_file() else ""
        return len(text.splitlines()) == 1 and set(REQUIRED) <= set(re.findall(r"\w+", text.casefold()))

    def _read(self) -> Sheet | None:
        """Return the table, or None if it has no rows yet."""
        if self._is_blank() or self._is_header_alone():
            return None
        sheet = read_sheet(self.path, REQUIRED, LABEL_COLUMNS)
        times = (sheet.columns.keys() | map(heading_key, sheet.others)) & {"start", "end", "offset", "from"}
        if times and not {"start", "end"} <= times:
            raise EmemeError(f"{self.path}: its spans need the columns start and end; add them, or name a new file")
        return sheet

    def _rows_of(self, sheet: Sheet) -> list[Row]:
        files = {name: self._locate(name) for name in set(sheet.columns["file"])}
        cells = zip(
            [files[name] for name in sheet.columns["file"]],
            sheet.optional("speaker"),
            sheet.optional("channel"),
            *sheet.seconds("start", "end"),
            map(from_text, sheet.columns["label"]),
        )
        return [Row(*each) for each in cells]

    def _locate(self, name: str) -> str:
        return os.path.abspath(existing_path(self.path.parent / os.path.expanduser(from_text(name))))

    def _plain_copy(self, header: list[str]) -> bytes:
        """Give a table from elsewhere commas, UTF-8 and all columns. The file as it was is kept beside it."""
        sheet = self._read()
        if sheet is None:
            own = _names(header) if len(header) > 1 else []
            return csv_rows([dict.fromkeys([*LABEL_COLUMNS, *own])]).encode()
        columns: dict[str, list] = {name: sheet.optional(name) for name in LABEL_COLUMNS} | sheet.others
        columns["start"], columns["end"] = sheet.seconds("start", "end")
        if "speaker" not in sheet.columns:
            columns["speaker"] = [corpus_speaker(name, "") for name in columns["file"]]
        rows = [[from_text(cell) if isinstance(cell, str) else cell for cell in row] for row in zip(*columns.values())]
        original = unused_name(self.path.with_name(f"{self.path.name}.bak"))
        shutil.copy(self.path, original)
        names = ", ".join(LABEL_COLUMNS)
        note(f"{self.path} now has commas, UTF-8 and the columns {names}; {original} is the original")
        return csv_rows([columns, *rows]).encode()


def _records(data: bytes) -> list[list[str]]:
    """Split CSV into its records that are not blank. What is no UTF-8, or is empty, has only an empty header."""
    try:
        records = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
        return [record for record in records if "".join(record).strip()] or [[]]
    except UnicodeDecodeError, csv.Error:
        return [[]]


def _cell(value: str | float | None) -> str:
    return "" if value is None else escaped(str(value))


def _names(header: list[str]) -> list[str]:
    return [name.strip().casefold() for name in header]
