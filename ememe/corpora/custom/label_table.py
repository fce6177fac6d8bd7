"""A corpus as a table, with a row for each file or for each labelled span.

A folder whose files' names hold the labels is read as such a table too.
"""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ememe.corpora.common import GENDER_ALIASES, fold_names, genders_of, is_split_name
from ememe.corpora.custom.answers import SHOWN_VALUES, read_labels, read_ratings, say_unlabelled, with_known_labels
from ememe.corpora.custom.labelled_spans import Annotation, Judgement, Span, no_speakers
from ememe.corpora.custom.layout import (
    TRAITS,
    USE_COLUMNS,
    AudioFinder,
    Columns,
    decoded,
    field_names,
    list_folder,
    named_columns,
    row_choices,
    wanted_rows,
)
from ememe.corpora.custom.own_tables import adapt_own_table
from ememe.errors import EmemeError, note
from ememe.formats.cells import as_number, doubtful_pair, name_key, names_an_edge, one_spelling
from ememe.formats.sheet import Sheet, heading_key, heading_words, read_sheet
from ememe.settings import Settings

_ALIASES = GENDER_ALIASES | {"transcript": "text", "transcription": "text", "from": "start", "to": "end"}
_ALIASES |= dict.fromkeys(("ch", "chan", "channel id", "channel index", "channel number"), "channel")
_ALIASES |= {"annotator": "rater"}
_MAIN_ALIASES = {"audio": "file", "emotion": "label"}
_CHANNEL_NAMES = {"left": 0, "l": 0, "a": 0, "right": 1, "r": 1, "b": 1, "": -1, "both": -1, "mix": -1}


def read_label_table(path: Path, settings: Settings) -> Annotation:
    """Read a table of labels or ratings, and find the audio files that it names."""
    named = named_columns(settings)
    files = named.get("file") or "file"
    required = [heading_key(heading) for heading in field_names(files) or [files]]
    is_plain = not (named or settings["corpus.pattern"] or settings["corpus.targets"])
    if is_plain:
        required.append("label")
    optional = [name for name in ("label", *TRAITS) if name not in named]
    targets = set(map(heading_key, settings["corpus.targets"]))
    aliases = _ALIASES | {heading: name for heading, name in _MAIN_ALIASES.items() if heading not in targets}
    sheet = read_sheet(path, required, optional, aliases, USE_COLUMNS)
    settings = with_known_labels(settings, adapt_own_table(sheet, settings))
    for name in set(required) - {"file", "label"}:
        sheet.set_aside(name)
    audio = settings["corpus.audio"]
    finder = AudioFinder.below(Path(audio)) if audio else AudioFinder(path.parent)
    return Annotation(_read_spans(sheet, finder, settings), [path])


def read_named_files(root: Path, settings: Settings) -> Annotation:
    """Read a folder of audio as a table whose columns are the fields of `--pattern`."""
    is_labelled_otherwise = bool(settings["corpus.columns"] or settings["corpus.targets"])
    sheet = list_folder(root, settings["corpus.pattern"], is_labelled_otherwise)
    settings = with_known_labels(settings, ["none"])  # someone chose that name; no program wrote it for a gap
    return Annotation(_read_spans(sheet, AudioFinder(root), settings), [])


def _read_spans(sheet: Sheet, finder: AudioFinder, settings: Settings) -> list[Span]:
    """Read a table's rows, with a span for each label and for each rating."""
    named = named_columns(settings)
    sheet = wanted_rows(sheet, settings)
    columns = _name_columns(sheet, finder, named, settings)
    judgements = _read_judgements(columns, settings)
    _check_similar_headings(sheet, named)
    unjudged = [row for row, own in enumerate(judgements) if not own]
    labels = sheet.optional("label")
    say_unlabelled([sheet.places[row] for row in unjudged], {labels[row] for row in unjudged})
    sheet = sheet.keeping([row for row, own in enumerate(judgements) if own])
    files = sheet.filled("file")
    if files and not any(map(os.path.isfile, files)):
        raise sheet.layout_error(
            f"{sheet.places[0]}: {files[0]}: no such audio file; name a folder that holds the audio, as in"
            " --audio corpus/wav (docs/own-data.md)"
        )
    spans = []
    for span, own in zip(_unjudged_spans(sheet, settings), filter(None, judgements)):
        spans += [span._replace(**each._asdict()) for each in own]
    _say_unused(sheet, settings)
    return spans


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


def _read_judgements(columns: Columns, settings: Settings) -> list[list[Judgement]]:
    """List each row's judgements. A row that nobody judged has none."""
    targets = settings["corpus.targets"]
    found: list[tuple[int, Judgement]] = []
    if columns.named.get("votes"):
        found += _counts(columns, settings)
    elif "label" not in map(heading_key, targets) and _has_labels(columns, needed=not targets):
        found += _labels(columns, settings)
    for target in targets:
        found += _ratings(columns, target, settings)
    by_row: list[list[Judgement]] = [[] for _ in columns.sheet.places]
    for row, judgement in found:
        by_row[row].append(judgement)
    return by_row


def _has_labels(columns: Columns, needed: bool) -> bool:
    has_labels = bool(columns.named.get("label", columns.has("label")))
    if needed and not has_labels:
        raise columns.missing("label")
    return has_labels


class _Answers(NamedTuple):
    """Each cell that a rater may have filled in."""

    rows: list[int]
    raters: list[str]
    cells: list[str]
    places: list[str]
    is_in_columns: bool  # each rater has one of their own

    def say_gaps(self, are_given: list[bool], name: str) -> None:
        """Tell the user of the cells that hold something, and are still no answer."""
        gaps = [number for number, cell in enumerate(self.cells) if cell and not are_given[number]]
        if gaps:
            marks = " or ".join(sorted({self.cells[number] for number in gaps})[:SHOWN_VALUES])
            note(f"{marks} is taken as no {name} in {len(gaps)} cells, from {self.places[gaps[0]]} on")


def _answers(columns: Columns, name: str) -> _Answers:
    """Gather the answers, whether raters have a column or a row each."""
    sheet = columns.sheet
    source = columns.named.get(heading_key(name)) or name
    rows = list(range(len(sheet.places)))
    if by_rater := columns.several(source, "rater"):
        raters = [rater for rater in by_rater for _ in rows]
        cells = [cell for own in by_rater.values() for cell in own]
        return _Answers(rows * len(by_rater), raters, cells, sheet.places * len(by_rater), is_in_columns=True)
    raters = [rater.removesuffix(".0") for rater in sheet.optional("rater")]  # pandas writes the rater 1 as 1.0
    raters = one_spelling(raters, f"{sheet.path}: rater")
    return _Answers(rows, raters, columns.filled_in(source), sheet.places, is_in_columns=False)


def _labels(columns: Columns, settings: Settings) -> list[tuple[int, Judgement]]:
    answers = _answers(columns, "label")
    # Where each rater has a column, some cells are bound to be gaps, and NA is how R writes those.
    labels = read_labels(answers.cells, answers.places, settings, str(columns.sheet.path), answers.is_in_columns)
    if answers.is_in_columns:
        answers.say_gaps([bool(label) for label in labels], "label")
    return [(row, Judgement(rater, label)) for row, rater, label in zip(answers.rows, answers.raters, labels) if label]


def _counts(columns: Columns, settings: Settings) -> Iterator[tuple[int, Judgement]]:
    sheet = columns.sheet
    by_label = columns.several(columns.named["votes"], "label")
    if not by_label:
        raise EmemeError("--columns: votes names a column for each class, as in votes=anger,joy or votes=n_{label}")
    for label, (heading, cells) in zip(decoded(list(by_label), "label", settings), by_label.items()):
        for row, cell in enumerate(cells):
            count = as_number(cell or "0")
            if count is None or count < 0 or not count.is_integer():
                raise sheet.error(row, f"{cell[:60]!r} under {heading} should be a whole number of votes")
            if count and label:
                yield row, Judgement("", label, int(count))


def _ratings(columns: Columns, target: str, settings: Settings) -> list[tuple[int, Judgement]]:
    sheet = columns.sheet
    answers = _answers(columns, target)
    values = read_ratings(answers.cells, answers.places, settings, target)
    answers.say_gaps([value is not None for value in values], target)
    ratings = []
    for row, rater, value in zip(answers.rows, answers.raters, values):
        if value is not None:
            ratings.append((row, Judgement(rater, target=target, value=value)))
    if not ratings:
        raise EmemeError(f"{sheet.path}: has no number for {target}; fill in the column, or leave it out of --target")
    return ratings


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


def _speakers(sheet: Sheet, settings: Settings) -> list[str]:
    if settings["corpus.unknown_speakers"]:
        sheet.set_aside("speaker")
        return sheet.optional("speaker")
    if "speaker" not in sheet.columns:
        remedy = "Take them from the files' names, as in --pattern '{label}/{speaker}_*' (docs/own-data.md)"
        if not sheet.path.is_dir():
            remedy = (
                "Name their column, as in --columns speaker=actor, or take them from the files' names, as in"
                " --pattern '{speaker}_*' (docs/own-data.md)"
            )
        raise sheet.layout_error(no_speakers(f"{sheet.path}: names no speakers", remedy))
    if "{speaker}" in settings["corpus.pattern"] and (pair := doubtful_pair(sheet.columns["speaker"])):
        problem = f"the speaker {pair[0]!r} may or may not be {pair[1]!r}; if they are one, write {{speaker:d}}"
        raise sheet.error(sheet.columns["speaker"].index(pair[0]), f"{problem} in --pattern")
    return sheet.ids("speaker")


def _times(sheet: Sheet) -> tuple[list[float], list[float | None]]:
    """Return each row's start and end, from a start and either an end or a duration."""
    first, second = _time_columns(sheet)
    files, start_cells, end_cells = sheet.columns["file"], sheet.optional(first), sheet.optional(second)
    firsts, seconds = sheet.seconds(first, second)
    last_starts = dict(sorted((file, start) for file, start in zip(files, firsts) if start is not None))
    starts: list[float] = []
    ends: list[float | None] = []
    for row, (start, end) in enumerate(zip(firsts, seconds)):
        # pandas and audformat leave out the end of a file. In a typed table, one before a later span was forgotten.
        is_pandas = end_cells[row] == "NaT" or "day" in start_cells[row]
        runs_to_end = second in sheet.columns and (is_pandas or start == last_starts.get(files[row]))
        if (start is None) != (end is None) and not (end is None and runs_to_end):
            raise sheet.error(row, f"has only one of {first} and {second}; give both, or neither for the whole file")
        if second == "duration" and start is not None and end is not None:
            end = round(start + end, 9)
        starts.append(start or 0.0)
        ends.append(end)
    return starts, ends


def _time_columns(sheet: Sheet) -> tuple[str, str]:
    """Choose the two columns that give the spans, and set aside the other columns of times."""
    for name, other in (("start", "end"), ("end", "start")):
        if name in sheet.columns and other not in sheet.columns and name_key(sheet.headings[name].text) in _ALIASES:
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


def _say_unused(sheet: Sheet, settings: Settings) -> None:
    filtered = set(map(heading_key, row_choices(settings)))
    sheet.others = {heading: cells for heading, cells in sheet.others.items() if heading_key(heading) not in filtered}
    sheet.say_unused()
    known = ("file", "label", "votes", *TRAITS, *map(heading_key, settings["corpus.targets"]))
    if others := [name for name in named_columns(settings) if name not in known]:
        note(f"--columns names {', '.join(others)}, which count only if --target names them too")
