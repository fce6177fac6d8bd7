"""The table of answers. It may be the user's own, and they may edit it between answers. No row of it is ever lost."""

import codecs
import csv
import io
import os
import re
import shutil
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path

from ememe.audio import existing_path
from ememe.errors import EmemeError, say
from ememe.files import copy_permissions, link_target, move_over, temporary_for, unused_name
from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import label_key
from ememe.formats.sheet import Sheet, heading_key, read_sheet
from ememe.formats.tables import LABEL_COLUMNS, corpus_speaker, csv_rows, from_text, path_in_table
from ememe.web.label_history import Change, History, Row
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
        self.restored = 0  # changes that were put back since the last answer
        self._version: tuple[int, ...] | None = None  # of the file that `rows` were read from
        if self._is_blank() and self.history.changes:  # the user starts afresh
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
        if not self._is_blank():
            self.history.changes = History.read(self.path).changes  # another `ememe label` may have added some
            count = len(self.history.changes)
            if missing := self.history.compare(self.rows):
                self._write(missing, self.history, version)
                self.restored = len(missing)
                say(
                    f"note: {self.path} was saved without the last {len(missing)} of your answers, which are back in it"
                )
                return True
            if len(self.history.changes) < count:
                self.save_history()
        self._version = version
        return True

    def counts(self) -> Counter[str]:
        """Count the rows of each label, under its first spelling."""
        spellings: dict[str, str] = {}
        counts = Counter[str]()
        for label, count in Counter(row.label for row in self.rows if row.label).items():
            counts[spellings.setdefault(label_key(label), label)] += count
        return counts

    def labelled(self, clip_id: str) -> list[Row]:
        """Return a clip's rows. A user's table may have one for each rater."""
        return [row for row in self.rows if row.label and row.id == clip_id]

    def change(self, change: Change) -> None:
        """Add, relabel or remove a row, wholly or not at all."""
        changes = [*self.history.changes, change]
        if len(self.labelled(change.row.id)) > 1:  # the history could not tell those apart
            changes = [each for each in changes if each.row.id != change.row.id]
        self._write([change], replace(self.history, changes=changes), self._version)
        self.history.changes = changes
        self.restored = 0

    def save_history(self) -> None:
        with self._replacing_history(self.history):
            pass

    def _replacing_history(self, history: History) -> AbstractContextManager[None]:
        return self._replacing(History.path_for(self.path), history.as_json(self.path).encode())

    def _write(self, changes: Sequence[Change], history: History, read_version: tuple[int, ...] | None) -> None:
        """Write both files before either takes its place. The history goes first, since it can mend the table."""
        with self._writing():
            data, rows = self._changed(changes)
            with self._replacing(link_target(self.path), data), self._replacing_history(history):
                if self._current_version() != read_version:
                    raise Refusal(409, f"{self.path}: was saved by another program just now; try again")
        self.rows = rows
        self._version = self._current_version()

    def _changed(self, changes: Sequence[Change]) -> tuple[bytes, list[Row]]:
        """Return the file and its rows after the changes. All else stays: cells, their order, and the line ends."""
        needed = {name for row, _ in changes for name in LABEL_COLUMNS if getattr(row, name) not in ("", None)}
        data = self.path.read_bytes() if self.path.exists() else b""
        header, *records = _records(data)
        if not needed | set(REQUIRED) <= set(_names(header)) or len(records) != len(self.rows):
            data = self._plain_copy(header)
            header, *records = _records(data)
        names, rows = _names(header), list(self.rows)
        for row, was in changes:
            cells = vars(row) | {"file": path_in_table(row.file, self.path)}
            (record,) = _records(csv_rows([[cells[name] if name in LABEL_COLUMNS else "" for name in names]]).encode())
            if not was:
                rows.append(row)
                records.append(record)
                continue
            number = next(number for number, old in enumerate(rows) if old.label == was and old.id == row.id)
            if row.label:
                rows[number] = replace(rows[number], label=row.label)
                records[number][names.index("label")] = record[names.index("label")]
            else:
                del rows[number], records[number]
        text = io.StringIO()
        csv.writer(text, lineterminator="\r\n" if b"\r\n" in data else "\n").writerows([header, *records])
        return text.getvalue().encode("utf-8-sig" if data.startswith(codecs.BOM_UTF8) else "utf-8"), rows

    @contextmanager
    def _replacing(self, target: Path, data: bytes) -> Iterator[None]:
        """Put data on the disk, as private as the table is. It replaces `target` when the block ends."""
        with temporary_for(target) as temporary:
            with temporary.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            copy_permissions(self.path, temporary)
            yield
            move_over(temporary, target)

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
        if not self.path.exists():
            return ()
        status = self.path.stat()
        return status.st_ino, status.st_size, status.st_mtime_ns

    def _settled_version(self) -> tuple[int, ...]:
        while True:
            version = self._current_version()
            if not version or time.time() - version[-1] / 1e9 > SETTLING_SECONDS:
                return version
            time.sleep(SETTLING_SECONDS)
            if version == self._current_version():
                return version

    def _is_blank(self) -> bool:
        return not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)

    def _is_header_alone(self) -> bool:
        lines = self.path.read_bytes().strip().splitlines() if self.path.is_file() else []
        return len(lines) == 1 and set(REQUIRED) <= set(
            _names(re.split("[,;]", lines[0].decode("utf-8-sig", "replace").replace('"', "")))
        )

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
        say(f"note: {self.path} now has commas, UTF-8 and the columns {names}; {original} is the original")
        return csv_rows([columns, *rows]).encode()


def _records(data: bytes) -> list[list[str]]:
    """Split CSV into its records that are not blank. What is no UTF-8, or is empty, has only an empty header."""
    try:
        records = csv.reader(io.StringIO(data.decode("utf-8-sig"), newline=""))
        return [record for record in records if "".join(record).strip()] or [[]]
    except (UnicodeDecodeError, csv.Error):
        return [[]]


def _names(header: list[str]) -> list[str]:
    return [name.strip().casefold() for name in header]
