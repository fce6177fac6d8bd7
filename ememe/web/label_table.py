"""The table of answers. It may be the user's own, and they may edit it between answers. No row of it is ever lost."""

import csv
import os
import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ememe.audio import existing_path
from ememe.errors import EmemeError, say
from ememe.files import replacing, unused_name, write_text
from ememe.formats.annotations import UNLABELLED
from ememe.formats.cells import label_key
from ememe.formats.sheet import Sheet, heading_key, read_sheet
from ememe.formats.tables import LABEL_COLUMNS, corpus_speaker, csv_rows, from_text, path_in_table
from ememe.web.limits import Refusal

REQUIRED = ("file", "label")
SKIPPED = UNLABELLED  # training leaves such rows out


@dataclass(frozen=True)
class Row:
    file: str  # an absolute path
    speaker: str
    channel: str
    start: float | None  # with no times, the row is the whole file
    end: float | None
    label: str  # empty in a row that the user has not labelled yet


class LabelTable:
    """The rows of a CSV file, which are read again whenever it has changed."""

    def __init__(self, path: Path) -> None:
        if path.suffix.lower() != ".csv":
            raise EmemeError(f"--output {path}: labels are written as CSV; end it in .csv")
        self.path = path
        self.rows: list[Row] = []
        self._version: tuple[int, ...] | None = None  # of the file that `rows` were read from
        self.refresh()

    def refresh(self) -> bool:
        """Read the file again if someone else has changed it. Return whether they have."""
        version = self._current_version()
        if version == self._version:
            return False
        sheet = self._read()
        self.rows = self._rows_of(sheet) if sheet else []
        self._version = version
        return True

    def counts(self) -> Counter[str]:
        """Count the rows of each label, under its first spelling."""
        spellings: dict[str, str] = {}
        counts = Counter[str]()
        for label, count in Counter(row.label for row in self.rows if row.label).items():
            counts[spellings.setdefault(label_key(label), label)] += count
        return counts

    def add(self, row: Row) -> bytes:
        """Put a row on the disk, and return its line, by which `remove` knows it."""
        cells = vars(row) | {"file": path_in_table(row.file, self.path)}
        with self._writing():
            header = self._header_with([name for name in LABEL_COLUMNS if cells[name] not in ("", None)])
            line = csv_rows([[cells.get(name, "") for name in header]]).encode()
            with self.path.open("a+b") as file:
                file.seek(-1, os.SEEK_END)
                file.write(line if file.read(1) == b"\n" else b"\n" + line)
                file.flush()
                os.fsync(file.fileno())
        self.rows.append(row)
        self._version = self._current_version()
        return line

    def remove(self, line: bytes) -> bool:
        """Take a line off the disk. Return whether it was still there."""
        with self._writing():
            before, found, after = self.path.read_bytes().rpartition(b"\n" + line)
            if found:
                with replacing(self.path) as temporary:
                    temporary.write_bytes(before + b"\n" + after)
        return bool(found)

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

    def _is_blank(self) -> bool:
        return not self.path.exists() or (self.path.is_file() and not self.path.stat().st_size)

    def _is_header_alone(self) -> bool:
        return set(REQUIRED) <= set(self._plain_header()) and len(self.path.read_bytes().strip().splitlines()) == 1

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

    def _header_with(self, needed: list[str]) -> list[str]:
        """Make the file one that a line with these columns can be added to, and return its columns' names."""
        header = self._plain_header()
        if not set(needed) <= set(header):
            self._rewrite_plainly()
            header = self._plain_header()
        return header

    def _plain_header(self) -> list[str]:
        """Return the first line's names if the file is UTF-8, and else none."""
        if not self.path.is_file():
            return []
        try:
            text = self.path.read_bytes().decode("utf-8-sig")
        except UnicodeDecodeError:
            return []
        return [name.strip().casefold() for name in next(csv.reader(text.splitlines()[:1]), [])]

    def _rewrite_plainly(self) -> None:
        """Give a table from elsewhere commas, UTF-8 and all columns. The file as it was stays beside it."""
        sheet = self._read()
        if sheet is None:
            write_text(self.path, csv_rows([dict.fromkeys([*LABEL_COLUMNS, *self._plain_header()])]))
            return
        columns: dict[str, list] = {name: sheet.optional(name) for name in LABEL_COLUMNS} | sheet.others
        columns["start"], columns["end"] = sheet.seconds("start", "end")
        if "speaker" not in sheet.columns:
            columns["speaker"] = [corpus_speaker(name, "") for name in columns["file"]]
        rows = [[from_text(cell) if isinstance(cell, str) else cell for cell in row] for row in zip(*columns.values())]
        original = unused_name(self.path.with_name(f"{self.path.name}.bak"))
        shutil.copy(self.path, original)
        write_text(self.path, csv_rows([columns, *rows]))
        names = ", ".join(LABEL_COLUMNS)
        say(f"note: {self.path} now has commas, UTF-8 and the columns {names}; {original} is the original")
