"""What raters made of each row of a table: labels, counts of votes, and numbers."""

from collections.abc import Iterator
from typing import NamedTuple

from ememe.corpora.custom.columns import Columns, decoded
from ememe.corpora.custom.spans import NO_ANSWER, is_label, rating_of
from ememe.errors import EmemeError
from ememe.formats.cells import as_number, label_key, name_key, one_spelling
from ememe.formats.sheet import heading_key
from ememe.settings import Settings


class Judgement(NamedTuple):
    """The fields of a `Span` that differ between the judgements of one row."""

    rater: str
    label: str = ""
    votes: int = 0
    target: str = ""
    value: float = 0.0


def read_judgements(columns: Columns, settings: Settings) -> list[list[Judgement]]:
    """List each row's judgements. A row that nobody judged has none."""
    targets = settings["corpus.targets"]
    found: list[tuple[int, Judgement]] = []
    if columns.named.get("votes"):
        found += _counts(columns, settings)
    elif "label" not in map(heading_key, targets) and _has_labels(columns, needed=not targets):
        found += _labels(columns, settings)
    for target in targets:
        found += _ratings(columns, target)
    by_row: list[list[Judgement]] = [[] for _ in columns.sheet.places]
    for row, judgement in found:
        by_row[row].append(judgement)
    return by_row


def _has_labels(columns: Columns, needed: bool) -> bool:
    has_labels = bool(columns.named.get("label", columns.has("label")))
    if needed and not has_labels:
        raise columns.missing("label")
    return has_labels


def _answers(columns: Columns, name: str) -> list[tuple[int, str, str]]:
    """List the row, the rater and the cell of each answer, whether raters have a column or a row each."""
    sheet = columns.sheet
    source = columns.named.get(heading_key(name)) or name
    answers = []
    if by_rater := columns.several(source, "rater"):
        for rater, cells in by_rater.items():
            gaps = {cell for cell in set(cells) if name_key(cell) in NO_ANSWER}
            answers += [(row, rater, cell) for row, cell in enumerate(cells) if cell not in gaps]
        return answers
    raters = one_spelling(sheet.optional("rater"), f"{sheet.path}: rater")
    return list(zip(range(len(raters)), raters, columns.filled_in(source)))


def _labels(columns: Columns, settings: Settings) -> Iterator[tuple[int, Judgement]]:
    answers = _answers(columns, "label")
    labels = decoded([cell for _, _, cell in answers], "label", settings)
    usable = {label for label in set(labels) if is_label(label)}
    given = [number for number, label in enumerate(labels) if label in usable]
    spelled = one_spelling([labels[number] for number in given], f"{columns.sheet.path}: label", label_key)
    for number, label in zip(given, spelled):
        row, rater, _ = answers[number]
        yield row, Judgement(rater, label)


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


def _ratings(columns: Columns, target: str) -> list[tuple[int, Judgement]]:
    sheet = columns.sheet
    ratings = []
    for row, rater, cell in _answers(columns, target):
        value = rating_of(cell, target, sheet.places[row])
        if value is not None:
            ratings.append((row, Judgement(rater, target=target, value=value)))
    if not ratings:
        raise EmemeError(f"{sheet.path}: has no number for {target}; fill in the column, or leave it out of --target")
    return ratings
