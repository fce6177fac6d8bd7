"""Tables as people save them: a title above the header, columns under several names, further sheets."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError, note
from ememe.files import reachable
from ememe.formats.cells import decimal_marks, doubtful_pair, one_spelling, parse_time, time_column
from ememe.formats.label_studio import csv_page, json_page
from ememe.formats.rows import HEADER_WITHIN, Page, Row, delimited_readings, workbook_pages

SHOWN_HEADINGS = 40
_READABLE_WORKBOOKS = (".xlsx", ".xlsm")
WORKBOOKS = (*_READABLE_WORKBOOKS, ".xls", ".xlsb", ".ods", ".numbers")
_NO_TIME = ("", "nat", "nan", "na", "<na>", "none", "null")


class Heading(NamedTuple):
    """A cell of the header."""

    text: str
    name: str  # what the column is taken as
    unit: float = 1.0  # in seconds, for a column of times


@dataclass
class Sheet:
    """A table whose cells are all text: speaker 03 stays 03, and NA stays NA."""

    path: Path
    places: list[str]  # each row's file and line, for messages
    titles: list[str]  # each row's sheet, in a workbook
    layout: str  # its columns, or some of a folder's files, for messages
    columns: dict[str, list[str]] = field(default_factory=dict)  # those that were asked for, by name
    others: dict[str, list[str]] = field(default_factory=dict)  # the rest, by their headings
    headings: dict[str, Heading] = field(default_factory=dict)  # of `columns`
    unused_sheets: list[str] = field(default_factory=list)

    def error(self, row: int, problem: str) -> EmemeError:
        return EmemeError(f"{self.places[row]}: {problem}")

    def layout_error(self, message: str) -> EmemeError:
        """Make the error for columns or files that are not named as expected. It shows how they are named."""
        return EmemeError(f"{message}.\n{self.layout}")

    def filled(self, name: str) -> list[str]:
        """Return a column in which no cell may be empty."""
        if "" in self.columns[name]:
            raise self.error(self.columns[name].index(""), f"the {name} is empty; fill it in, or remove the row")
        return self.columns[name]

    def optional(self, name: str) -> list[str]:
        """Return a column, or empty cells if there is none."""
        return self.columns.get(name, [""] * len(self.places))

    def ids(self, name: str) -> list[str]:
        """Return a column of ids, each spelled in one way."""
        cells = self.filled(name)
        if pair := doubtful_pair(cells):
            problem = f"the {name} {pair[0]!r} may or may not be {pair[1]!r}; write each {name} one way"
            raise self.error(cells.index(pair[0]), problem)
        return one_spelling(cells, f"{self.path}: {name}")

    def seconds(self, *names: str) -> list[list[float | None]]:
        """Return columns of times, which must agree in their decimal mark. An empty cell gives None."""
        marks = decimal_marks(cell for name in names for cell in self.optional(name))
        return [list(self._times(name, marks)) for name in names]

    def _times(self, name: str, marks: set[str]) -> Iterator[float | None]:
        for row, cell in enumerate(self.optional(name)):
            try:
                yield None if cell.casefold() in _NO_TIME else parse_time(cell, self.headings[name].unit, marks)
            except ValueError as error:
                raise self.error(row, f"the {name} {cell[:60]!r} {error}") from None

    def keeping(self, rows: Sequence[int]) -> Sheet:
        """Return the table with only these rows."""

        def kept(cells: list[str]) -> list[str]:
            return [cells[row] for row in rows]

        return replace(
            self,
            places=kept(self.places),
            titles=kept(self.titles),
            columns={name: kept(cells) for name, cells in self.columns.items()},
            others={name: kept(cells) for name, cells in self.others.items()},
        )

    def set_aside(self, name: str) -> None:
        """Count a column, if it is there, among those that are not used."""
        if name in self.columns:
            self.others[self.headings[name].text] = self.columns.pop(name)

    def say_unused(self) -> None:
        unused = [f"column {heading!r}" for heading, cells in self.others.items() if any(cells)]
        unused += [f"sheet {title!r}" for title in self.unused_sheets]
        if unused:
            note(f"{self.path}: not used: {', '.join(unused)}")


class _Section(NamedTuple):
    """A page from its header on."""

    page: Page
    header: list[Heading]
    rows: list[Row]


def read_sheet(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    remedy: str = "",
) -> Sheet:
    """Read a table with the `required` columns. `aliases` maps other headings to the names that are asked for.

    Further sheets of a workbook go on with the table if they have the same header. `remedy` is for the error if a
    column is missing.
    """
    if not reachable(path).is_file():
        raise EmemeError(f"{path}: no such table")
    pages = []
    sections = []
    for page in _read_pages(path, required):
        pages.append(page)
        if not page.is_hidden and (section := _find_header(page, required, aliases or {})):
            sections.append(section)
            if not page.title:  # the rest are other readings of the same text
                break
    if not sections:
        raise _missing_columns(
            path, pages, required, aliases or {}, remedy or f"its header must name {', '.join(required)}"
        )
    sections = [section for section in sections if section.rows]
    if not sections:
        raise EmemeError(f"{path}: has a header but no rows")
    sections = [section for section in sections if _meanings(section) == _meanings(sections[0])]
    sheet = _join(path, sections, [*required, *optional])
    sheet.unused_sheets = [page.title for page in pages if page.title and page.title not in sheet.titles]
    return sheet


def _read_pages(path: Path, names: Sequence[str]) -> Iterable[Page]:
    """Return a workbook's sheets, or the ways to split a text, first that which suits a header with these names."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        return [json_page(path)]
    if suffix not in WORKBOOKS:
        return (csv_page(path, page) for page in delimited_readings(path, names))
    if suffix not in _READABLE_WORKBOOKS:
        raise EmemeError(f"{path}: save this table as .xlsx or .csv")
    return workbook_pages(path)


def _meanings(section: _Section) -> list[tuple[str, float]]:
    return [(heading.name, heading.unit) for heading in section.header]


def heading_words(text: str) -> list[str]:
    """Split `Start time (s)`, `start_time` or `startTime` into lower-case words."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", unicodedata.normalize("NFKC", text))
    return re.findall(r"[^\W_]+", spaced.casefold())


def heading_key(text: str) -> str:
    """Reduce a heading to its words, so that `Start_Time` is `start time`."""
    return " ".join(heading_words(text))


def _header(row: Row, aliases: Mapping[str, str]) -> list[Heading]:
    names = [heading_key(cell) for cell in row.cells]
    header = []
    for cell, name in zip(row.cells, names):
        # A column under the name itself wins over any other name for it.
        times = time_column(name.split())
        if times and (times.edge == name or times.edge not in names):
            header.append(Heading(cell, times.edge, times.unit))
        elif name in aliases and aliases[name] not in names:
            header.append(Heading(cell, aliases[name]))
        else:
            header.append(Heading(cell, name))
    while header and not header[-1].text:
        header.pop()
    return header


def _aliases_on(page: Page, required: Sequence[str], aliases: Mapping[str, str]) -> dict[str, str]:
    """Let what the page says of its headings win. A heading that is required means itself."""
    chosen = {heading: name for heading, name in aliases.items() if name not in page.aliases.values()}
    chosen |= {heading_key(heading): name for heading, name in page.aliases.items()}
    return {heading: name for heading, name in chosen.items() if heading not in required}


def _find_header(page: Page, required: Sequence[str], aliases: Mapping[str, str]) -> _Section | None:
    aliases = _aliases_on(page, required, aliases)
    for position, row in enumerate(page.rows[:HEADER_WITHIN]):
        header = _header(row, aliases)
        if set(required) <= {heading.name for heading in header}:
            return _Section(page, header, list(_aligned_rows(header, page.rows[position + 1 :])))
    return None


def _aligned_rows(header: list[Heading], rows: list[Row]) -> Iterator[Row]:
    """Give each row the header's width and order. Tables pasted together repeat the header, perhaps in another."""
    texts = [heading.text.casefold() for heading in header]
    order = list(range(len(header)))
    for line, cells in rows:
        cells = cells + [""] * (len(header) - len(cells))
        folded = [cell.casefold() for cell in cells[: len(header)]]
        if texts[-1] in folded and sorted(folded) == sorted(texts):
            order = [folded.index(text) for text in texts]
        else:
            yield Row(line, [cells[position] for position in order] + cells[len(header) :])


def _missing_columns(
    path: Path, pages: list[Page], required: Sequence[str], aliases: Mapping[str, str], remedy: str
) -> EmemeError:
    """Make the error for a table without its header. Of the rows that lack fewest names, it shows the widest."""
    candidates = []
    for number, page in enumerate(pages):
        reading = 0 if page.title else number  # of a text, the likeliest comes first
        for row in page.rows[:HEADER_WITHIN]:
            header = _header(row, _aliases_on(page, required, aliases))
            missing = [name for name in required if name not in {heading.name for heading in header}]
            candidates.append(((len(missing), reading, -len(header)), missing, header))
    if not candidates:
        return EmemeError(f"{path}: is empty; its header must name {', '.join(required)}")
    _, missing, header = min(candidates, key=lambda candidate: candidate[0])
    if not missing:
        return EmemeError(f"{path}: has its table in a hidden sheet; show the sheet")
    return EmemeError(f"{path}: has no column named {', '.join(missing)}; {remedy}.\n{_layout(header)}")


def _layout(header: list[Heading]) -> str:
    names = [repr(heading.text[:60] or f"number_{place}") for place, heading in enumerate(header, 1)]
    more = f" and {len(names) - SHOWN_HEADINGS} more" if len(names) > SHOWN_HEADINGS else ""
    return f"Its columns are {', '.join(names[:SHOWN_HEADINGS])}{more}."


def _join(path: Path, sections: list[_Section], wanted: list[str]) -> Sheet:
    header = sections[0].header
    sheet = Sheet(path, [], [], _layout(header))
    rows = []
    for section in sections:
        place = f"{path}[{section.page.title}]" if len(sections) > 1 else str(path)
        place += ": task " if path.suffix.lower() == ".json" else ":"
        for line, cells in section.rows:
            if any(cells[len(header) :]):
                raise EmemeError(
                    f"{place}{line}: has more cells than the header has names; put quotes around cells that hold the"
                    " delimiter, such as a time with a decimal comma"
                )
            sheet.places.append(f"{place}{line}")
            sheet.titles.append(section.page.title)
            rows.append(cells)
    for position, heading in enumerate(header):
        cells = [row[position] for row in rows]
        if heading.name in sheet.columns:
            both = f"{sheet.headings[heading.name].text!r} and {heading.text!r}"
            raise EmemeError(f"{path}: has two columns for the {heading.name}, {both}; rename or remove one")
        if heading.name in wanted:
            sheet.columns[heading.name] = cells
            sheet.headings[heading.name] = heading
        else:
            sheet.others[heading.text or f"number {position + 1}"] = cells
    return sheet
