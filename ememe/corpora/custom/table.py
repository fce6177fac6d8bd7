"""A corpus as a table, with a row for each file or for each labelled span."""

import os
import re
from pathlib import Path

from ememe.audio import existing_path
from ememe.corpora.common import GENDER_ALIASES, genders_of
from ememe.corpora.custom.spans import Annotation, Span, labelled_rows, no_speakers
from ememe.corpora.splits import fold_names, is_split_name
from ememe.errors import EmemeError
from ememe.formats.sheet import Sheet, heading_words, read_sheet
from ememe.formats.spelling import label_key, name_key, one_spelling
from ememe.formats.times import names_an_edge
from ememe.settings import Settings

OPTIONAL = ("speaker", "start", "end", "offset", "duration", "channel", "text", "gender", "fold", "split")
ALIASES = GENDER_ALIASES | {"transcript": "text", "transcription": "text", "from": "start", "to": "end"}
ALIASES |= dict.fromkeys(("ch", "chan", "channel id", "channel index", "channel number"), "channel")
_CHANNEL_NAMES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "": -1, "both": -1, "mix": -1}


def read_label_table(path: Path, settings: Settings) -> Annotation:
    sheet = read_sheet(path, ["file", "label"], OPTIONAL, ALIASES)
    _check_similar_headings(sheet)
    sheet = sheet.keeping(labelled_rows(sheet.columns["label"], sheet.places))
    located = {name: _locate(path.parent, name) for name in set(sheet.filled("file"))}
    starts, ends = _times(sheet)
    rows = zip(
        sheet.places,
        [located[name] for name in sheet.columns["file"]],
        _speakers(sheet, settings),
        one_spelling(sheet.columns["label"], f"{path}: label", label_key),
        starts,
        ends,
        _channels(sheet),
        sheet.optional("text"),
        genders_of(sheet),
        _folds(sheet),
    )
    sheet.say_unused()
    return Annotation([Span(*row) for row in rows], [path])


def _check_similar_headings(sheet: Sheet) -> None:
    """Refuse a column such as `speaker_id` or `start_frame` where the column that it may stand for is missing."""
    for heading in sheet.others:
        words = heading_words(heading)
        if names_an_edge(words) and not sheet.columns.keys() & {"start", "offset"}:
            raise EmemeError(
                f"{sheet.path}: does the column {heading!r} give the spans? Name their columns start and end, in"
                " seconds, or name it something unlike them"
            )
        for name in ("speaker", "text", "gender", "fold", "split"):
            if name not in sheet.columns and words[:1] in ([name], [f"{name}s"]):
                raise EmemeError(
                    f"{sheet.path}: is the column {heading!r} the {name}? Name it {name}, or something unlike it"
                )


def _locate(folder: Path, name: str) -> str:
    path = existing_path(folder / os.path.expanduser(name))
    if "\\" in name and not os.path.exists(path):  # written on Windows
        path = existing_path(folder / name.replace("\\", "/"))
    return os.path.abspath(path)


def _speakers(sheet: Sheet, settings: Settings) -> list[str]:
    if settings["corpus.unknown_speakers"]:
        sheet.set_aside("speaker")
        return sheet.optional("speaker")
    if "speaker" not in sheet.columns:
        raise no_speakers(f"{sheet.path}: has no speaker column", "Add the column")
    return sheet.ids("speaker")


def _times(sheet: Sheet) -> tuple[list[float], list[float | None]]:
    """Return each row's start and end, from a start and either an end or a duration."""
    first, second = _time_columns(sheet)
    end_cells = sheet.optional(second)
    starts: list[float] = []
    ends: list[float | None] = []
    for row, (start, end) in enumerate(zip(*sheet.seconds(first, second))):
        # In pandas' and audformat's tables, NaT is the end of the file.
        if (start is None) != (end is None) and end_cells[row] != "NaT":
            raise sheet.error(row, f"has only one of {first} and {second}; give both, or neither for the whole file")
        if second == "duration" and start is not None and end is not None:
            end = round(start + end, 9)
        starts.append(start or 0.0)
        ends.append(end)
    return starts, ends


def _time_columns(sheet: Sheet) -> tuple[str, str]:
    """Choose the two columns that give the spans, and set aside the other columns of times."""
    for name, other in (("start", "end"), ("end", "start")):
        if name in sheet.columns and other not in sheet.columns and name_key(sheet.headings[name].text) in ALIASES:
            sheet.set_aside(name)  # `from` or `to` by itself says something else
    pairs = [("start", "end"), ("start", "offset"), ("start", "duration"), ("offset", "end"), ("offset", "duration")]
    chosen = next((pair for pair in pairs if set(pair) <= sheet.columns.keys()), ("start", "end"))
    for name in ("offset", "duration"):
        if name not in chosen:
            sheet.set_aside(name)
    return chosen


def _channels(sheet: Sheet) -> list[int]:
    cells = sheet.optional("channel")
    channels = {cell: _channel(cell) for cell in dict.fromkeys(cells)}
    if all(channel in (None, -1) for channel in channels.values()):  # a column of another sense, such as phone or web
        sheet.set_aside("channel")
        return [-1] * len(cells)
    numbers = [cell for cell in channels if cell[:1].isdigit()]
    if numbers and 0 not in channels.values():
        raise sheet.error(
            cells.index(numbers[0]),
            f"the channel {numbers[0]} may count from 0 or from 1; write left and right, or ch0, ch1 and so on",
        )
    known = {}
    for cell, channel in channels.items():
        if channel is None:
            raise sheet.error(cells.index(cell), f"the channel {cell!r} should be left, right, or ch0, ch1 and so on")
        known[cell] = channel
    return [known[cell] for cell in cells]


def _channel(cell: str) -> int | None:
    if number := re.fullmatch(r"(?:ch ?)?(\d{1,3})(?:\.0)?", name_key(cell)):
        return int(number[1])
    return _CHANNEL_NAMES.get(name_key(cell))


def _folds(sheet: Sheet) -> list[str]:
    """Return each row's fold. A split is known by its values, whatever its column or its sheets are called."""
    candidates = {name: sheet.columns[name] for name in ("fold", "split") if any(sheet.optional(name))}
    if "split" not in candidates:
        candidates |= {heading: cells for heading, cells in sheet.others.items() if _is_split(cells)}
    if not candidates and len(set(sheet.titles)) > 1 and _is_split(sheet.titles):
        candidates["sheet"] = sheet.titles
    if not candidates:
        return sheet.optional("fold")
    if len(candidates) > 1:
        raise EmemeError(f"{sheet.path}: has both a {' and a '.join(candidates)} column; keep one")
    name, cells = candidates.popitem()
    for cell in dict.fromkeys(cells):
        if not cell:
            raise sheet.error(cells.index(cell), f"the {name} is empty; fill it in, or remove the row")
        if name != "fold" and not is_split_name(cell):
            raise sheet.error(cells.index(cell), f"the {name} {cell!r} should be train, dev or test")
    sheet.others.pop(name, None)
    return fold_names(cells, f"{sheet.path}: fold")


def _is_split(cells: list[str]) -> bool:
    """Tell whether most cells name a part of a split, and not all the same part."""
    parts = {cell for cell in set(cells) if is_split_name(cell)}
    return len(parts) > 1 and 2 * sum(cell in parts for cell in cells) > len(cells)
