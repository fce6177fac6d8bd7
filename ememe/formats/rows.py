"""The cells of a table file, as rows of text: from CSV or from a workbook."""

import csv
import io
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ememe.errors import EmemeError
from ememe.formats.text import read_text

HEADER_WITHIN = 50  # rows
_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\x1a]")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Page(NamedTuple):
    """The rows that are not empty. Only a workbook's pages have titles."""

    rows: list[Row]
    title: str = ""
    is_hidden: bool = False
    aliases: Mapping[str, str] = {}  # what headings stand for, where the file itself tells


def _tidy(cell: str) -> str:
    return _INVISIBLE.sub("", cell).strip()


# CSV with any common delimiter.

DELIMITERS = ",;\t|"


def delimited_readings(path: Path, names: Sequence[str]) -> Iterator[Page]:
    """Yield the file as split by each delimiter, first by the commonest one in lines that hold a column's name."""
    text = read_text(path)
    lines = text[:100_000].splitlines()
    headers = [line for line in lines if any(name in line.casefold() for name in names)]
    sample = "".join(headers[:3] or lines[:3])
    for delimiter in sorted(DELIMITERS, key=sample.count, reverse=True):
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=delimiter != "\t")
        rows = []
        width = len(names)
        try:
            for cells in reader:
                if any(_holds_rows(cell, delimiter, width) for cell in cells if "\n" in cell or "\r" in cell):
                    raise EmemeError(
                        f"{path}:{reader.line_num}: a cell runs on over whole rows; close or remove its opening quote"
                    )
                rows.append(Row(reader.line_num, [_tidy(cell) for cell in cells]))
                if len(cells) >= len(names):
                    width = len(cells)
        except csv.Error as error:
            raise EmemeError(f"{path}:{reader.line_num}: {error}; is a quote left open?") from None
        yield Page([row for row in rows if any(row.cells)])


def _holds_rows(cell: str, delimiter: str, columns: int) -> bool:
    """Tell whether the later lines of a cell look like rows that an open quote has swallowed."""
    return any(line.count(delimiter) >= columns - 1 for line in cell.splitlines()[1:])


# The sheets of a workbook.


def workbook_pages(path: Path) -> list[Page]:
    """Read every sheet of an xlsx file."""
    import openpyxl

    try:
        book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        pages = [Page(_sheet_rows(sheet), sheet.title, sheet.sheet_state != "visible") for sheet in book.worksheets]
        book.close()
    except Exception as error:  # a damaged file raises whatever zipfile or the XML parser does
        raise EmemeError(f"{path}: is no readable xlsx file ({error}); save it again") from None
    return [page for page in pages if page.rows]


def _sheet_rows(sheet: Any) -> list[Row]:
    # The size that a sheet states may be too small, or reach to one formatted cell a million rows down.
    sheet.reset_dimensions()
    rows = []
    for line, cells in enumerate(sheet.iter_rows(), 1):
        filled = {position: _as_shown(cell) for position, cell in enumerate(cells) if cell.value is not None}
        if any(filled.values()):
            rows.append(Row(line, [filled.get(position, "") for position in range(max(filled) + 1)]))
    return rows


def _as_shown(cell: Any) -> str:
    """Write a whole number without a fraction, and with the zeros that a format such as 00 puts before it."""
    if type(cell.value) not in (int, float) or cell.value != int(cell.value):
        return _tidy(str(cell.value))
    digits = str(int(cell.value))
    return digits.zfill(len(cell.number_format)) if set(cell.number_format) == {"0"} else digits
