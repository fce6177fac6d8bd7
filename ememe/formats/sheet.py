"""Tables as people save them: any common delimiter, a title above the header, stray spaces, or xlsx."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, say
from ememe.text import read_text

DELIMITERS = ",;\t|"
HEADER_WITHIN = 50  # lines
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_TIME = re.compile(r"(?:(?:(\d+):)?(\d+):)?(\d+\.?\d*(?:e[+-]?\d{1,2})?|\.\d+) ?s?", re.ASCII | re.IGNORECASE)
Rows = list[tuple[int, list[str]]]


@dataclass
class Sheet:
    """Every cell is text: speaker 03 stays 03, and NA is a label like any other."""

    path: Path
    lines: list[int]
    columns: dict[str, list[str]]

    def error(self, row: int, problem: str) -> EmemeError:
        return EmemeError(f"{self.path}:{self.lines[row]}: {problem}")

    def filled(self, name: str) -> list[str]:
        if "" in self.columns[name]:
            raise self.error(self.columns[name].index(""), f"the {name} is empty; fill it in, or remove the row")
        return self.columns[name]

    def optional(self, name: str) -> list[str]:
        return self.columns.get(name, [""] * len(self.lines))

    def names(self, name: str) -> list[str]:
        """A column of classes or speakers."""
        cells, padded = self.filled(name), dict[str, str]()
        for row, cell in enumerate(cells):
            number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", cell)
            if number and (other := padded.setdefault(number[1], cell)) != cell:
                raise self.error(row, f"the {name} {cell!r} may or may not be {other!r}; write each {name} one way")
        return one_spelling(cells, f"{self.path}: {name}")

    def seconds(self, *names: str) -> list[list[float | None]]:
        """Columns of times: 1.5, 1,5 or 0:01.5. An empty cell gives None."""
        cells = [cell for name in names for cell in self.optional(name)]
        marks = {mark[0] for cell in cells if not _GROUPED.fullmatch(cell) for mark in re.findall(r"[.,]\d*$", cell)}
        if not marks:
            marks = {mark for cell in cells for mark in re.findall("[.,]", cell)}
        return [[self._time(row, name, marks) for row in range(len(self.lines))] for name in names]

    def _time(self, row: int, name: str, marks: set[str]) -> float | None:
        cell = self.columns[name][row] if name in self.columns else ""
        if not cell:
            return None
        if _GROUPED.fullmatch(cell) and marks != {cell[-4]}:
            raise self.error(
                row, f"the {name} {cell!r} may have a decimal or a thousands mark; use one mark throughout"
            )
        plain = re.sub(r"(?<=\d)[.,' ](?=\d{3}(?:[.,' ]\d{3})*[.,]\d+$)", "", cell).replace(",", ".")
        if not (parts := _TIME.fullmatch(plain)) or len(plain) > 40:
            raise self.error(row, f"the {name} {cell!r} is no time; write seconds, as in 12.5, or 0:12.5")
        return int(parts[1] or 0) * 3600 + int(parts[2] or 0) * 60 + float(parts[3])


def one_spelling(cells: Sequence[str], what: str) -> list[str]:
    """Names that differ only in letter case or spacing become their commonest spelling, and the user is told."""
    cells = [" ".join(unicodedata.normalize("NFC", cell).split()) for cell in cells]
    chosen: dict[str, str] = {}
    for cell, _ in sorted(Counter(cells).items(), key=lambda item: (-item[1], item[0].swapcase())):
        if chosen.setdefault(cell.casefold(), cell) != cell:
            say(f"{what} {cell!r} is taken as {chosen[cell.casefold()]!r}")
    return [chosen[cell.casefold()] for cell in cells]


def read_sheet(path: Path, required: Sequence[str], optional: Sequence[str] = ()) -> Sheet:
    if not path.is_file():
        raise EmemeError(f"{path}: no such table")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise EmemeError(f"{path}: save this table as .xlsx or .csv")
    best: list[str] = []
    for rows in _workbook(path) if path.suffix.lower() in (".xlsx", ".xlsm") else _delimited(path, required):
        for position, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
            header = _header(cells)
            if set(required) <= set(header):
                return _sheet(path, header, rows[position + 1 :], [*required, *optional])
            best = max(best, header, key=lambda names: (len(set(names) & set(required)), len(names) * (not best)))
    missing = ", ".join(name for name in required if name not in best)
    raise EmemeError(f"{path}: has no column named {missing}; its header must name {', '.join(required)}")


def _header(cells: list[str]) -> list[str]:
    return [re.sub(r"\s*[(\[](s|sec|seconds)[)\]]$", "", cell.casefold().strip("*: ")) for cell in cells]


def _sheet(path: Path, header: list[str], rows: Rows, wanted: list[str]) -> Sheet:
    rows = [(line, cells) for line, cells in rows if any(cells) and _header(cells) != header]
    if not rows:
        raise EmemeError(f"{path}: has a header but no rows")
    width = max(i for i, name in enumerate(header) if name) + 1
    for line, cells in rows:
        if any(cells[width:]):
            raise EmemeError(
                f"{path}:{line}: has more cells than the header has names; put quotes around cells that hold the"
                " delimiter, such as a time with a decimal comma"
            )
    for name in wanted:
        if header.count(name) > 1:
            raise EmemeError(f"{path}: has two columns named {name}; rename one")
        if name not in header and (like := [other for other in header if re.match(rf"{name}(s$|\W|_)", other)]):
            raise EmemeError(f"{path}: is the column {like[0]!r} the {name}? Name it {name}, or something unlike it")
    columns = {n: [c[i] if i < len(c) else "" for _, c in rows] for i, n in enumerate(header) if n in wanted}
    return Sheet(path, [line for line, _ in rows], columns)


def _tidy(cell: str) -> str:
    return cell.replace("\u200b", "").replace("\ufeff", "").strip()


def _delimited(path: Path, required: Sequence[str]) -> Iterator[Rows]:
    """The file under each delimiter that could separate its header's names."""
    text = read_text(path)
    headers = [line for line in text[:100_000].splitlines() if any(name in line.casefold() for name in required)]
    for delimiter in sorted(DELIMITERS, key=lambda mark: -"".join(headers[:3]).count(mark)):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        try:
            rows = [(reader.line_num, [_tidy(cell) for cell in cells]) for cells in reader]
        except csv.Error as error:
            raise EmemeError(f"{path}:{reader.line_num}: {error}; is a quote left open?") from None
        for line, cells in rows:
            if any(
                cell.count("\n") and cell.rpartition("\n")[2].count(delimiter) >= len(required) - 1 for cell in cells
            ):
                raise EmemeError(f"{path}:{line}: a cell runs on over whole rows; close or remove its opening quote")
        yield rows


def _workbook(path: Path) -> Iterator[Rows]:
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        pages = [[[_shown(cell) for cell in row] for row in page.iter_rows()] for page in book.worksheets]
        book.close()
    except Exception as error:  # a damaged file raises whatever zipfile or the XML parser does
        raise EmemeError(f"{path}: is no readable xlsx file ({error}); save it again") from None
    return (list(enumerate(page, 1)) for page in pages)


def _shown(cell: Any) -> str:
    if cell.value is None:
        return ""
    if isinstance(cell.value, int | float) and not isinstance(cell.value, bool) and cell.value == int(cell.value):
        return str(int(cell.value)).zfill(len(cell.number_format) if set(cell.number_format) == {"0"} else 0)
    return _tidy(str(cell.value))
