"""The cells of a table file, as rows of text: from CSV, from a workbook, or from Label Studio's export."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

from ememe.errors import EmemeError
from ememe.formats.text import read_text

_INVISIBLE = re.compile("[\0\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff\x1a]")


class Row(NamedTuple):
    line: int
    cells: list[str]


class Page(NamedTuple):
    """The rows that are not empty. Only a workbook's pages have titles."""

    rows: list[Row]
    title: str = ""
    is_hidden: bool = False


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


# Label Studio's JSON, with a row for each annotator's region, or for their whole file.

_CLASS_TYPES = ("labels", "choices")
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?(?:[0-9a-f]{8}-)?(.+)")  # it puts random digits before the name
_LOCAL_FILE = re.compile(r"/data/local-files/?\?d=(.+)")
_ADDRESS = re.compile(r"[a-z0-9]+://[^/]*/([^?]+).*")


def original_name(address: str) -> str:
    """Return the path of the file that Label Studio serves under an address. Any other text stays as it is."""
    match = _UPLOAD.search(address) or _LOCAL_FILE.search(address) or _ADDRESS.fullmatch(address)
    return unquote(match[1]) if match else address


def export_page(path: Path) -> Page:
    """Read an export. Its columns are the tasks' data, `rater`, `start`, `end`, and one for each control's name.

    The field `audio` is called `file`, and the only control that gives classes `label`, if those names are free.
    """
    try:
        tasks = json.loads(read_text(path))
        records = [(task.get("id", 0), cells) for task in tasks for cells in _task_rows(task, path)]
        class_controls = {result["from_name"] for result in _results(tasks) if result["type"] in _CLASS_TYPES}
    except json.JSONDecodeError as error:
        raise EmemeError(f"{path}:{error.lineno}: is no valid JSON ({error.msg}); export the project again") from None
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
        raise EmemeError(f"{path}: is no export of Label Studio; export the project as JSON, not JSON-MIN") from None
    names = list(dict.fromkeys(name for _, cells in records for name in cells))
    renamed = {"audio": "file"}
    if len(class_controls) == 1:
        renamed[class_controls.pop()] = "label"
    header = [name if renamed.get(name, name) in names else renamed[name] for name in names]
    rows = [Row(task, [cells.get(name, "") for name in names]) for task, cells in records]
    return Page([Row(0, header), *rows])


def _results(tasks: list[Any]) -> Iterator[Any]:
    for task in tasks:
        for annotation in task["annotations"]:
            yield from annotation["result"]


def _task_rows(task: Any, path: Path) -> Iterator[dict[str, str]]:
    """Yield the cells of each row. A task that nobody has annotated has one row, without a label."""
    data = {name: str(value) for name, value in task["data"].items() if isinstance(value, str | int | float)}
    annotations = [each for each in task["annotations"] if each["result"] and not each.get("was_cancelled")]
    if not annotations:
        yield data
    for annotation in annotations:
        rater = annotation.get("completed_by", "")
        if isinstance(rater, dict):
            rater = rater.get("email") or rater["id"]
        answers = _answers_by_span(annotation["result"], f"{path}: task {task.get('id')}")
        whole_file = answers.pop(("", ""), {})  # what is said of it holds for each of its regions
        for (start, end), own in (answers or {("", ""): {}}).items():
            yield data | {"rater": str(rater), "start": start, "end": end} | whole_file | own


def _answers_by_span(results: list[Any], place: str) -> dict[tuple[str, str], dict[str, str]]:
    answers: dict[tuple[str, str], dict[str, str]] = {}
    for result in results:
        if "value" not in result:  # a relation between two regions
            continue
        value = result["value"]
        answer = value.get("text" if result["type"] == "textarea" else result["type"], "")
        if result["type"] in _CLASS_TYPES and len(answer) > 1:
            raise EmemeError(f"{place}: has the labels {' and '.join(answer)} at once; keep one")
        span = (f"{value['start']:.6f}", f"{value['end']:.6f}") if "start" in value else ("", "")
        text = " ".join(map(str, answer)) if isinstance(answer, list) else str(answer)
        answers.setdefault(span, {})[result["from_name"]] = text
    return answers
