"""Label Studio's exports, as JSON or CSV, and the names under which it serves files.

An export becomes a table with a row for each annotator's region, or for their whole file.
"""

import base64
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ememe.errors import EmemeError
from ememe.formats.rows import HEADER_WITHIN, Page, Row
from ememe.formats.text import read_text

Cells = dict[str, str]
Answer = tuple[str, str, dict[str, Any]]  # a control's name, its type, and the value that it gave

_CLASS_TYPES = ("labels", "choices")
_TYPES = (*_CLASS_TYPES, "rating", "number", "taxonomy", "text")  # a value holds its answer under one of these
_BOOKKEEPING = ("id", "annotation_id", "created_at", "updated_at", "lead_time")
_WHOLE_FILE = ("", "")

_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?(?:[0-9a-f]{8}-)?([^/]+)$")  # it puts random digits before the name
_IN_QUERY = re.compile(r"(?:/local-files/?\?d|/uploaded/?\?filepath)=([^&]+)")
_FROM_CLOUD = re.compile(r"/(?:resolve|presign)/?\?fileuri=([^&]+)")
_ADDRESS = re.compile(r"[a-z][a-z0-9-]*://[^/]*/([^?]+).*")
_SHORTENED = re.compile(r"(.{60,})_[a-z0-9]{7}")  # an upload's path has 100 characters at most


def served_path(address: str) -> str:
    """Return the path in an address of Label Studio, of cloud storage or of the web. Any other text stays as it is."""
    if match := _FROM_CLOUD.search(address):
        address = unquote(match[1])
        with suppress(ValueError):  # older versions do not encode it
            address = address if "://" in address else base64.urlsafe_b64decode(address).decode()
    if match := _IN_QUERY.search(address) or _ADDRESS.fullmatch(address):
        return unquote(match[1])
    return unquote(address) if _UPLOAD.search(address) else address


def uploaded_name(path: str) -> str:
    """Return the name of an upload without its random digits, or an empty text if the path is no upload's."""
    match = _UPLOAD.search(path)
    return match[1] if match else ""


def as_uploaded(name: str) -> str:
    """Clean a file's name as Django, and so Label Studio, does."""
    return re.sub(r"[^-\w.]", "", name.strip().replace(" ", "_"))


def kept_of_long_name(stem: str) -> str:
    """Return the start of an upload's original stem, if it may have been cut short and given a random end."""
    match = _SHORTENED.fullmatch(stem)
    return match[1] if match else ""


def json_page(path: Path) -> Page:
    """Read an export as JSON. Its columns are the tasks' data, `rater`, `start`, `end`, and one for each control."""
    try:
        tasks = json.loads(read_text(path))
        answers = [each for task in tasks for annotation in task["annotations"] for each in _answers(annotation)]
        taken = {name for name, _, _ in answers} | ({"label"} if len(_class_controls(answers)) == 1 else set())
        records = [(task.get("id", n), cells) for n, task in enumerate(tasks, 1) for cells in _task_rows(task, taken)]
    except json.JSONDecodeError as error:
        raise EmemeError(f"{path}:{error.lineno}: is no valid JSON ({error.msg}); export the project again") from None
    except ValueError, KeyError, TypeError, AttributeError, RecursionError:
        raise EmemeError(f"{path}: is no export of Label Studio; export the project as JSON, not JSON-MIN") from None
    return _page(records, answers)


def _answers(annotation: Any) -> list[Answer]:
    results = [result for result in annotation["result"] if "value" in result]  # the others relate two regions
    return [(result["from_name"], result["type"].replace("textarea", "text"), result["value"]) for result in results]


def _task_rows(task: Any, taken: set[str]) -> Iterator[Cells]:
    """Yield the cells of each row. A task that nobody has annotated has one row, without a label."""
    data = {}
    for name, value in task["data"].items():
        if isinstance(value, str | int | float):
            data[f"_data_{name}" if name in taken else name] = str(value)  # as its CSV names them
    annotations = [each for each in task["annotations"] if each["result"] and not each.get("was_cancelled")]
    if not annotations:
        yield data
    for annotation in annotations:
        rater = annotation.get("completed_by", "")
        if isinstance(rater, dict):
            rater = rater.get("email") or rater["id"]
        yield from _region_rows(data | {"rater": str(rater)}, _answers(annotation))


def csv_page(path: Path, page: Page) -> Page:
    """Unpack the JSON in the cells of an export as CSV. Any other table stays as it is."""
    headers = [place for place, row in enumerate(page.rows[:HEADER_WITHIN]) if "annotator" in map(str.lower, row.cells)]
    rows = page.rows[headers[0] :] if headers else []
    if len(rows) < 2 or not _is_export(rows):
        return page
    header = rows[0].cells
    records = []
    all_answers = []
    for line, row in rows[1:]:
        cells = dict(zip(header, row))
        try:
            answers = [answer for name, cell in cells.items() for answer in _answers_in(name, cell)]
            plain = {name: cell for name, cell in cells.items() if name not in {answer[0] for answer in answers}}
            regions = list(_region_rows(plain, answers))
        except ValueError, TypeError, RecursionError:
            raise EmemeError(f"{path}:{line}: has a cell of broken JSON; export the project as JSON") from None
        if len(regions) > 1 and (lists := [name for name, cell in plain.items() if cell.startswith('["')]):
            raise EmemeError(
                f"{path}:{line}: does not say which answer under {lists[0]} is for which region; export it as JSON"
            )
        records += [(line, each) for each in regions]
        all_answers += answers
    return _page(records, all_answers)


def _is_export(rows: list[Row]) -> bool:
    header = rows[0].cells
    if any(len(row.cells) > len(header) for row in rows):
        return False
    return "annotation_id" in header or any(cell.startswith('[{"') for row in rows for cell in row.cells)


def _answers_in(name: str, cell: str) -> Iterator[Answer]:
    for value in json.loads(cell) if cell.startswith('[{"') else []:
        if kind := next((kind for kind in _TYPES if kind in value), None):
            yield name, kind, value


def _region_rows(shared: Cells, answers: list[Answer]) -> Iterator[Cells]:
    """Yield a row for each region of one annotation. What it says of the whole file holds for each."""
    by_span: dict[tuple[str, str], Cells] = {}
    for name, kind, value in answers:
        span = (f"{value['start']:.6f}", f"{value['end']:.6f}") if "start" in value else _WHOLE_FILE
        by_span.setdefault(span, {})[name] = _answer_text(kind, value.get(kind, ""))
    shared = shared | by_span.pop(_WHOLE_FILE, {})
    if not by_span:
        yield shared
    for (start, end), own in by_span.items():
        yield shared | {"start": start, "end": end} | own


def _answer_text(kind: str, answer: Any) -> str:
    if not isinstance(answer, list):
        return str(answer)
    if kind == "text" or (kind in _CLASS_TYPES and len(answer) <= 1):
        return " ".join(map(str, answer))
    return json.dumps(answer, ensure_ascii=False)  # which is refused if it is to be the label


def _class_controls(answers: list[Answer]) -> set[str]:
    return {name for name, kind, _ in answers if kind in _CLASS_TYPES}


def _page(records: list[tuple[int, Cells]], answers: list[Answer]) -> Page:
    """Make the table. What an annotator says twice, as in a task that an export repeats, is there once."""
    names = list(dict.fromkeys(name for _, cells in records for name in cells))
    rows: dict[tuple[str, ...], Row] = {}
    for place, cells in records:
        said = tuple(_original(cells.get(name, "")) for name in names if name.lower() not in _BOOKKEEPING)
        rows.setdefault(said, Row(place, [cells.get(name, "") for name in names]))
    aliases = {}
    if len(controls := _class_controls(answers)) == 1:
        aliases[controls.pop()] = "label"
    served = {name for _, cells in records for name, cell in cells.items() if _original(cell) != cell}
    if len(served) == 1 and "audio" not in map(str.lower, names):
        aliases[served.pop()] = "file"
    return Page([Row(0, names), *rows.values()], aliases=aliases)


def _original(address: str) -> str:
    path = served_path(address)
    return uploaded_name(path) or path
