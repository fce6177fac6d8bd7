"""Label Studio's JSON export, as a table with a row for each annotator's region, or for their whole file."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ememe.errors import EmemeError
from ememe.formats.rows import Page, Row
from ememe.text import read_text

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
