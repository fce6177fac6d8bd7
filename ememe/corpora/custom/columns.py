"""Which of a table's columns is which: by its heading, by `--columns`, or from the file's name by `--pattern`."""

import re
from fnmatch import fnmatchcase

from ememe.corpora.custom.patterns import field_names, fill_in, match_name, match_path, read_pairs
from ememe.errors import EmemeError, say
from ememe.formats.cells import label_key, name_key, unit_of_heading
from ememe.formats.sheet import Heading, Sheet, heading_key, heading_words
from ememe.settings import Settings

# What a column may say of a span, besides its file and what raters made of it.
TRAITS = ("speaker", "start", "end", "offset", "duration", "channel", "text", "gender", "fold", "split", "rater")
USE_COLUMNS = 'say which column is which, as in --columns "file=path label=emotion speaker=actor" (docs/layouts.md)'
USE_PATTERN = "say what the files' names hold, as in --pattern '{label}/{speaker}_*' (docs/layouts.md)"


def named_columns(settings: Settings) -> dict[str, str]:
    """Return what `--columns` gives for each name: a heading, several, a pattern of headings, or nothing."""
    pairs = read_pairs(settings["corpus.columns"], "--columns", "file=path label=emotion")
    return {heading_key(name): source for name, source in pairs.items()}


def row_choices(settings: Settings) -> dict[str, str]:
    return read_pairs(settings["corpus.rows"], "corpus.rows", "session=1,2 file=EN_*")


def wanted_rows(sheet: Sheet, settings: Settings) -> Sheet:
    """Keep the rows that `corpus.rows` asks for."""
    for heading, choices in row_choices(settings).items():
        cells = Columns(sheet, {}).peek(heading)
        globs = [name_key(choice) for choice in choices.split(",")]
        fitting = {cell for cell in set(cells) if any(fnmatchcase(name_key(cell), glob) for glob in globs)}
        if not fitting:
            raise EmemeError(f"{sheet.path}: has no row whose {heading} is {choices}, as corpus.rows asks")
        sheet = sheet.keeping([row for row, cell in enumerate(cells) if cell in fitting])
    return sheet


def decoded(cells: list[str], name: str, settings: Settings) -> list[str]:
    """Replace the codes that `corpus.codes` lists for a column by what they stand for."""
    meanings = {label_key(code): meaning for code, meaning in settings["corpus.codes"].get(name, {}).items()}
    if not meanings:
        return cells
    replacements = {cell: meanings.get(label_key(cell), cell) for cell in set(cells)}
    return [replacements[cell] for cell in cells]


class Columns:
    """Gives a sheet's columns the names that ememe knows. A column that is taken counts as used."""

    def __init__(self, sheet: Sheet, named: dict[str, str]) -> None:
        self.sheet = sheet
        self.named = named
        self._cells = sheet.others | {sheet.headings[name].text: cells for name, cells in sheet.columns.items()}
        self._fields: dict[str, list[str]] = {}  # from the files' names

    def has(self, heading: str) -> bool:
        return heading_key(heading) in self._fields or bool(self._spellings(heading))

    def missing(self, heading: str) -> EmemeError:
        """Make the error for a column that is not there. A folder's columns are the fields of its pattern."""
        if self.sheet.path.is_dir():
            return self.sheet.layout_error(f"{self.sheet.path}: --pattern has no field named {heading}; {USE_PATTERN}")
        return self.sheet.layout_error(f"{self.sheet.path}: has no column named {heading}; {USE_COLUMNS}")

    def cells(self, heading: str) -> list[str]:
        """Take a field of the files' names, or the column under a heading."""
        if heading_key(heading) in self._fields:
            return self._fields[heading_key(heading)]
        cells = self.peek(heading)
        self.sheet.others.pop(self._spellings(heading)[0], None)
        return cells

    def peek(self, heading: str) -> list[str]:
        """Return the column under a heading, without counting it as used."""
        spellings = self._spellings(heading)
        if not spellings:
            raise self.missing(heading)
        if len(spellings) > 1:
            raise EmemeError(f"{self.sheet.path}: has two columns named {heading}; rename or remove one")
        return self._cells[spellings[0]]

    def _spellings(self, heading: str) -> list[str]:
        if heading in self._cells:
            return [heading]
        return [text for text in self._cells if heading_key(text) == heading_key(heading)]

    def filled_in(self, source: str) -> list[str]:
        """Return the column under a heading, or fill in a template such as `dia{Dialogue}_utt{Utterance}`."""
        if not field_names(source):
            return self.cells(source)
        columns = {name: self.cells(name) for name in field_names(source)}
        texts = []
        for row in range(len(self.sheet.places)):
            cells = {name: column[row] for name, column in columns.items()}
            texts.append(fill_in(source, cells) if all(cells.values()) else "")
        return texts

    def several(self, source: str, field: str) -> dict[str, list[str]]:
        """Return the columns of a list such as `anna,ben`, or of a pattern such as `{rater}_class`, by that field.

        The result is empty if `source` names a single column.
        """
        if field in field_names(source):
            matches = {heading: match_name(_spaced(source), _spaced(heading)) for heading in self._cells}
            found = {match[field]: self.cells(heading) for heading, match in matches.items() if match}
            if not found:
                raise self.missing(f"like {source}")
            return found
        if "," in source and not self.has(source):
            return {heading.strip(): self.cells(heading.strip()) for heading in source.split(",")}
        return {}

    def assign(self, name: str) -> None:
        """Make the sheet's column `name` what `--columns` says, or else the field of that name."""
        source = self.named.get(name, name if name in self._fields else None)
        if source is None:
            return
        cells = self.filled_in(source) if source else None
        self.sheet.set_aside(name)
        if cells is None:
            return
        self.sheet.others.pop(source, None)
        self.sheet.columns[name] = cells
        self.sheet.headings[name] = Heading(name, name, unit_of_heading(heading_words(source)))

    def release(self) -> None:
        """Take from each column the meaning that its heading has, where `--columns` gives it another."""
        # A fold may well be the speaker, and the gender follow from them.
        taken = {heading_key(source) for name, source in self.named.items() if name not in ("fold", "split", "gender")}
        for name in list(self.sheet.columns):
            if name != "file" and heading_key(self.sheet.headings[name].text) in taken:
                self.sheet.set_aside(name)

    def add_fields(self, pattern: str, files: list[str]) -> None:
        """Take each file's name apart. A row without a file gets empty fields."""
        names = field_names(pattern)
        matches = {file: match_path(pattern, file) for file in set(files) - {""}}
        if not any(matches.values()) and all(self.has(name) for name in names if name in (*TRAITS, "label")):
            say(f"note: {self.sheet.path}: --pattern is not used, since it fits none of its files")
            return
        fields = []
        for row, file in enumerate(files):
            match = matches.get(file, dict.fromkeys(names, ""))
            if match is None:
                raise self.sheet.error(row, f"{file} does not fit --pattern {pattern!r}")
            fields.append(match)
        self._fields = {heading_key(name): [own[name] for own in fields] for name in names}


def _spaced(heading: str) -> str:
    return re.sub(r"[\s_.-]+", " ", heading)
