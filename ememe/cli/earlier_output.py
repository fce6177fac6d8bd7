"""Telling a command's own earlier output from a user's file, by its content.

A record of what was written would have to lie beside the user's files or in their home, and would not follow a copy.
"""

import csv
import json
import re
from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.textgrid import read_tiers, tiers_text
from ememe.formats.timelines import PICTURE_TITLE
from ememe.recognition.summary import STRONGEST
from ememe.tables import as_text

LONGEST_LINE = 1 << 24
CHECKED_FEATURE_ROWS = 100
_RTTM_LINE = re.compile(r"SPEAKER \S+ 1 \d+\.\d{3} \d+\.\d{3} <NA> \S+ (\S+ [01]\.\d{3}|\S+=-?\d+\.\d{3} <NA>) <NA>\n")
_RESULT_KEYS = {"file", "speaker", "start", "end", "label", "scores", "values", "text"}


def is_timeline(path: Path) -> bool:
    """Tell whether `ememe predict` wrote a file. A label that is not the likeliest class was corrected by hand."""
    return any(_passes(check, path) for check in (_is_json_lines, _is_timeline_csv, _is_rttm, _is_textgrid))


def is_summary(path: Path) -> bool:
    return _passes(_is_summary, path)


def is_picture(path: Path) -> bool:
    content = path.read_bytes()
    return any(PICTURE_TITLE.encode(encoding) in content for encoding in ("ascii", "utf-16-be"))  # the second is PDF's


def is_feature_table(path: Path) -> bool:
    """Tell whether `ememe extract` wrote a CSV or an ARFF file."""
    return _passes(_is_feature_csv, path) or _passes(_is_arff, path)


def is_index_of(ark: Path, scp: Path) -> bool:
    """Tell whether an scp points into `ark` and nowhere else, as `ememe extract` writes it."""
    entry = re.compile(rf"\S+ {re.escape(str(ark.absolute()))}:\d+\n")
    return scp.is_file() and _passes(lambda path: all(map(entry.fullmatch, _lines(path))), scp)


def _passes(check: Callable[[Path], bool], path: Path) -> bool:
    try:
        return check(path)
    except (ValueError, LookupError, TypeError, AttributeError, StopIteration, csv.Error, EmemeError):
        return False


def _lines(path: Path) -> Iterator[str]:
    with path.open(encoding="utf-8", errors="surrogateescape", newline="\n") as file:
        while line := file.readline(LONGEST_LINE):
            yield line


def _is_likeliest(label: str | None, scores: dict[str, float]) -> bool:
    return not label or scores[label] == max(scores.values())


def _is_json_lines(path: Path) -> bool:
    results = map(json.loads, _lines(path))
    return all(each.keys() <= _RESULT_KEYS and _is_likeliest(each["label"], each["scores"]) for each in results)


def _is_timeline_csv(path: Path) -> bool:
    rows = csv.DictReader(_lines(path))
    header = list(rows.fieldnames or ())
    if header[1] == "speaker":
        del header[1]
    outputs = header[4:-1] if header[-1] == "text" else header[4:]
    if header[:4] != ["file", "start", "end", "label"] or not outputs:
        return False
    if not all(column.startswith(("p(", "value(")) for column in outputs):
        return False
    columns = {as_text(column[2:-1]): column for column in outputs if column.startswith("p(")}
    for row in rows:
        scores = {name: float(row[column]) for name, column in columns.items()}
        if not _is_likeliest(row["label"], scores):
            return False
    return True


def _is_summary(path: Path) -> bool:
    rows = csv.reader(_lines(path))
    header = next(rows)
    figures = [column for column in header[3:] if column not in STRONGEST]
    if header[:3] != ["file", "speaker", "seconds"] or not figures:
        return False
    are_ours = all(column.startswith(("share(", "mean(")) for column in figures)
    return are_ours and all(len(row) == len(header) and repr(float(row[2])) == row[2] for row in rows)


def _is_rttm(path: Path) -> bool:
    return all(map(_RTTM_LINE.fullmatch, _lines(path)))


def _is_textgrid(path: Path) -> bool:
    """Praat and other editors lay a TextGrid out differently, so ours is one that we would write again as it is."""
    head = list(islice(_lines(path), 5))
    duration = float(head[4].removeprefix("xmax = "))
    rewritten = tiers_text([(tier.name, tier.intervals) for tier in read_tiers(path)], duration)
    return rewritten.casefold() == "".join(_lines(path)).casefold()  # tiers' names are read in lower case


def _is_feature_csv(path: Path) -> bool:
    rows = csv.reader(_lines(path))
    header = next(rows)
    last_name = header[-1].rpartition(":")[2]
    if header[0] != "file" or not re.fullmatch(r"mfcc12\w*|[\w.]+\.[\w.]+", last_name):
        return False
    cells = chain.from_iterable(row[1:] for row in islice(rows, CHECKED_FEATURE_ROWS))
    return all(f"{float(cell):.9g}" == cell or repr(float(cell)) == cell for cell in cells)


def _is_arff(path: Path) -> bool:
    return next(_lines(path)) == "@relation ememe\n"
