"""A corpus as a table, with a row for each file or for each labelled span."""

import os
import re
import shlex
from pathlib import Path

from ememe.corpora.common import GENDER_ALIASES, genders_of
from ememe.corpora.custom.columns import TRAITS, USE_COLUMNS, Columns, decoded, named_columns, row_choices, wanted_rows
from ememe.corpora.custom.folders import list_folder
from ememe.corpora.custom.judgements import read_judgements
from ememe.corpora.custom.locating import AudioFinder
from ememe.corpora.custom.own_tables import adapt_own_table
from ememe.corpora.custom.patterns import field_names
from ememe.corpora.custom.spans import Annotation, Span, no_speakers, say_unlabelled
from ememe.corpora.splits import fold_names, is_split_name
from ememe.errors import EmemeError, say
from ememe.formats.cells import doubtful_pair, name_key, names_an_edge
from ememe.formats.sheet import Sheet, heading_key, heading_words, read_sheet
from ememe.settings import Settings

ALIASES = GENDER_ALIASES | {"transcript": "text", "transcription": "text", "from": "start", "to": "end"}
ALIASES |= dict.fromkeys(("ch", "chan", "channel id", "channel index", "channel number"), "channel")
ALIASES |= {"annotator": "rater"}
_CHANNEL_NAMES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "": -1, "both": -1, "mix": -1}


def read_label_table(path: Path, settings: Settings) -> Annotation:
    named = named_columns(settings)
    files = named.get("file") or "file"
    required = [heading_key(heading) for heading in field_names(files) or [files]]
    is_plain = not (named or settings["corpus.pattern"] or settings["corpus.targets"])
    if is_plain:
        required.append("label")
    optional = [name for name in ("label", *TRAITS) if name not in named]
    sheet = read_sheet(path, required, optional, ALIASES, USE_COLUMNS)
    adapt_own_table(sheet)
    for name in set(required) - {"file", "label"}:
        sheet.set_aside(name)
    audio = settings["corpus.audio"]
    finder = AudioFinder.below(Path(audio)) if audio else AudioFinder(path.parent)
    return Annotation(_read_spans(sheet, finder, settings), [path])


def read_named_files(root: Path, settings: Settings) -> Annotation:
    """Read a folder of audio as a table whose columns are the fields of `--pattern`."""
    is_labelled_otherwise = bool(settings["corpus.columns"] or settings["corpus.targets"])
    sheet = list_folder(root, settings["corpus.pattern"], is_labelled_otherwise)
    return Annotation(_read_spans(sheet, AudioFinder(root), settings), [])


def _read_spans(sheet: Sheet, finder: AudioFinder, settings: Settings) -> list[Span]:
    """Read a table's rows, with a span for each label and for each rating."""
    named = named_columns(settings)
    sheet = wanted_rows(sheet, settings)
    columns = _name_columns(sheet, finder, named, settings)
    judgements = read_judgements(columns, settings)
    _check_similar_headings(sheet, named)
    unjudged = [row for row, own in enumerate(judgements) if not own]
    labels = sheet.optional("label")
    say_unlabelled([sheet.places[row] for row in unjudged], {labels[row] for row in unjudged})
    sheet = sheet.keeping([row for row, own in enumerate(judgements) if own])
    files = sheet.filled("file")
    if files and not any(map(os.path.isfile, files)):
        raise sheet.layout_error(
            f"{sheet.places[0]}: {files[0]}: no such audio file; name a folder that holds the audio, as in"
            " --audio corpus/wav (docs/layouts.md)"
        )
    spans = []
    for span, own in zip(_unjudged_spans(sheet, settings), filter(None, judgements)):
        spans += [span._replace(**each._asdict()) for each in own]
    _say_unused(sheet, settings)
    return spans


def _unjudged_spans(sheet: Sheet, settings: Settings) -> list[Span]:
    """Read all of each row but its labels and ratings."""
    starts, ends = _times(sheet)
    no_labels = [""] * len(starts)
    rows = zip(
        sheet.places,
        sheet.columns["file"],
        _speakers(sheet, settings),
        no_labels,
        starts,
        ends,
        _channels(sheet),
        sheet.optional("text"),
        genders_of(sheet),
        _folds(sheet),
    )
    return [Span(*row) for row in rows]


def _name_columns(sheet: Sheet, finder: AudioFinder, named: dict[str, str], settings: Settings) -> Columns:
    """Give the sheet's columns their meaning, and turn the names of files into paths."""
    columns = Columns(sheet, named)
    columns.release()
    columns.assign("file")
    places = dict(zip(reversed(sheet.columns["file"]), reversed(sheet.places)))
    paths = {name: finder.locate(name, place) for name, place in places.items() if name}
    sheet.columns["file"] = [paths.get(name, "") for name in sheet.columns["file"]]
    if settings["corpus.pattern"]:
        columns.add_fields(settings["corpus.pattern"], sheet.columns["file"])
    for name in TRAITS:
        columns.assign(name)
        if name in sheet.columns:
            sheet.columns[name] = decoded(sheet.columns[name], name, settings)
    return columns


def _say_unused(sheet: Sheet, settings: Settings) -> None:
    filtered = set(map(heading_key, row_choices(settings)))
    sheet.others = {heading: cells for heading, cells in sheet.others.items() if heading_key(heading) not in filtered}
    sheet.say_unused()
    known = ("file", "label", "votes", *TRAITS, *map(heading_key, settings["corpus.targets"]))
    if others := [name for name in named_columns(settings) if name not in known]:
        say(f"note: --columns names {', '.join(others)}, which count only if --target names them too")


def _check_similar_headings(sheet: Sheet, named: dict[str, str]) -> None:
    """Refuse a column such as `speaker_id` or `start_frame` where the column that it may stand for is missing."""
    known = {*sheet.columns, *named}
    for heading in sheet.others:
        words = heading_words(heading)
        if names_an_edge(words) and not known & {"start", "offset"}:
            raise EmemeError(
                f"{sheet.path}: does the column {heading!r} give the spans? Name their columns, which hold seconds,"
                ' with --columns "start=HEADING end=HEADING", or take whole files with --columns "start= end="'
            )
        for name in ("speaker", "text", "gender", "fold", "split"):
            if name not in known and words[:1] in ([name], [f"{name}s"]):
                raise sheet.layout_error(
                    f"{sheet.path}: is the column {heading!r} the {name}? If so, give --columns"
                    f" {shlex.quote(f'{name}={heading}')}; if not, --columns {name}="
                )


def _speakers(sheet: Sheet, settings: Settings) -> list[str]:
    if settings["corpus.unknown_speakers"]:
        sheet.set_aside("speaker")
        return sheet.optional("speaker")
    if "speaker" not in sheet.columns:
        remedy = "Take them from the files' names, as in --pattern '{label}/{speaker}_*' (docs/layouts.md)"
        if not sheet.path.is_dir():
            remedy = (
                "Name their column, as in --columns speaker=actor, or take them from the files' names, as in"
                " --pattern '{speaker}_*' (docs/layouts.md)"
            )
        raise sheet.layout_error(str(no_speakers(f"{sheet.path}: names no speakers", remedy)))
    if "{speaker}" in settings["corpus.pattern"] and (pair := doubtful_pair(sheet.columns["speaker"])):
        problem = f"the speaker {pair[0]!r} may or may not be {pair[1]!r}; if they are one, write {{speaker:d}}"
        raise sheet.error(sheet.columns["speaker"].index(pair[0]), f"{problem} in --pattern")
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
            raise sheet.error(cells.index(cell), f"the {name} {cell!r} should be train, dev or test (see corpus.codes)")
    sheet.others.pop(name, None)
    return fold_names(cells, f"{sheet.path}: fold")


def _is_split(cells: list[str]) -> bool:
    """Tell whether most cells name a part of a split, and not all the same part."""
    parts = {cell for cell in set(cells) if is_split_name(cell)}
    return len(parts) > 1 and 2 * sum(cell in parts for cell in cells) > len(cells)
