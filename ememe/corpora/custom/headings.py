"""Guesses at what the columns of an unknown table hold, from their headings and their cells."""

import re
from collections import Counter
from pathlib import Path

from ememe.corpora.custom.name_parts import EMOTION, names_emotions
from ememe.corpora.custom.patterns import field_names, fill_in, match_name
from ememe.corpora.custom.spans import NO_ANSWER, is_label
from ememe.formats.rows import Row
from ememe.formats.sheet import HEADER_WITHIN, heading_key, read_pages
from ememe.formats.spelling import as_number, name_key

Table = dict[str, list[str]]  # cells by their heading

MAX_CLASSES = 50
_USUAL = {
    "speaker": re.compile(
        r"(speakers?|spkr?|actor|talker|subject|participant|person|who) ?(id|name|no|nr|number|code)?"
    ),
    "rater": re.compile(r"(rater|annotator|worker|coder|judge|listener|labell?er|evaluator) ?(id|name|no|nr|number)?"),
    "gender": re.compile(r"gender .+"),
    "text": re.compile(r"text .+|sentence text"),
    "fold": re.compile(r"folds? .+"),
    "split": re.compile(r"splits? .+"),
}
_LABEL = re.compile(r"emo|label|class|cat|sentiment|mood|affect")
_FILE = re.compile(r"file|path|audio|wav|clip|recording")
_NUMBERED = re.compile(r"[A-Za-z]*\d+")  # the part of a heading that tells raters apart, as in a1_class or label2


def read_any_table(path: Path) -> Table:
    """Read a table whose header is unknown. It is the first row that is about as full as the fullest."""
    pages = [page.rows for page in read_pages(path, ["", ""]) if page.rows and not page.is_hidden]
    if not pages:
        return {}

    def usual_width(rows: list[Row]) -> int:
        return Counter(len(row.cells) for row in rows[:HEADER_WITHIN]).most_common(1)[0][0]

    rows = max(pages, key=usual_width)
    filled = [sum(map(bool, row.cells)) for row in rows[:HEADER_WITHIN]]
    first = next(number for number, count in enumerate(filled) if count >= max(filled) - 1 and 2 * count > max(filled))
    header = rows[first].cells
    cells = [row.cells + [""] * len(header) for row in rows[first + 1 :]]
    return {heading: [row[position] for row in cells] for position, heading in enumerate(header) if heading}


def known_names(table: Table) -> set[str]:
    return {heading_key(heading) for heading in table}


def cells_of(table: Table, source: str) -> list[str]:
    """Return the column under a heading, or a template of headings filled in. It is empty if one is not there."""
    by_key = {heading_key(heading): cells for heading, cells in table.items()}
    names = field_names(source)
    if not names:
        return by_key.get(heading_key(source), [])
    rows = zip(*(by_key.get(heading_key(name), []) for name in names))
    return [fill_in(source, dict(zip(names, cells))) for cells in rows]


def that_fit(named: dict[str, str], table: Table) -> dict[str, str]:
    """Keep what the user named, unless it is a plain heading that the table does not have."""
    return {
        name: source
        for name, source in named.items()
        if not source or field_names(source) or all(cells_of(table, each) for each in source.split(","))
    }


def guess_columns(table: Table) -> dict[str, str]:
    """Guess the source of each column that the table does not have under ememe's name for it, apart from the file."""
    known = known_names(table)
    guesses: dict[str, str] = {}
    if "label" not in known:
        guesses |= _guess_labels(table)
    for name, usual in _USUAL.items():
        fitting = [heading for heading in table if usual.fullmatch(heading_key(heading))]
        if name not in known and fitting:
            guesses[name] = fitting[0]
    return guesses


def guess_file(table: Table) -> str:
    return next((heading for heading in table if _FILE.search(heading_key(heading))), "")


def _guess_labels(table: Table) -> dict[str, str]:
    """Look for a column for each rater, then for counts of votes, and then for a single column."""
    for pattern, cells in _columns_by_rater(table).items():
        if not _are_numbers(cells) and len(set(cells)) < MAX_CLASSES:
            return {"label": pattern}
    counts = [heading for heading, cells in table.items() if all(map(str.isdecimal, cells))]
    counts = [heading for heading in counts if len(heading) == 1 or EMOTION.match(heading)]
    if len(counts) > 2 and any("0" in table[heading] for heading in counts):
        return {"votes": ",".join(counts)}
    fits = {}
    for heading, cells in table.items():
        fit = names_emotions(cells), bool(_LABEL.search(heading_key(heading)))
        if any(fit) and 1 < len(set(cells)) < MAX_CLASSES:
            fits[heading] = (*fit, not _are_numbers(cells))
    return {"label": max(fits, key=fits.__getitem__)} if fits else {}


def _columns_by_rater(table: Table) -> Table:
    """Group the headings that differ only in a rater's number. Return each group's pattern, with all its cells."""
    groups: dict[str, list[str]] = {}
    for heading in table:
        groups.setdefault(_NUMBERED.sub("{rater}", heading, count=1), []).append(heading)
    found = {}
    for pattern, members in groups.items():
        if len(members) > 1:
            source = pattern if [each for each in table if match_name(pattern, each)] == members else ",".join(members)
            found[source] = [cell for heading in members for cell in table[heading]]
    return found


def numbers_by_rater(table: Table) -> list[str]:
    return [pattern for pattern, cells in _columns_by_rater(table).items() if _are_numbers(cells)]


def first_labels(table: Table, columns: dict[str, str]) -> list[str]:
    """Return a column of labels, which is the first rater's where there are several. It may be empty."""
    source = columns.get("label", "label").split(",")[0]
    by_rater = [cells for heading, cells in table.items() if "{rater}" in source and match_name(source, heading)]
    return by_rater[0] if by_rater else cells_of(table, source)


def _are_numbers(cells: list[str]) -> bool:
    counts = Counter(cell for cell in cells if is_label(cell) and name_key(cell) not in NO_ANSWER)
    return 2 * sum(count for cell, count in counts.items() if as_number(cell) is not None) > counts.total()
