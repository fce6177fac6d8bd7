"""The options that say how a user's corpus is laid out, which docs/own-data.md explains.

`--pattern` takes apart the names of files, columns and tiers, as in `{label}/*_{speaker}`. `--columns`, `corpus.rows`
and `corpus.codes` say how to read a table, and `--audio` where the files are that it names.
"""

import filecmp
import os
import random
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterable
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path, PurePath, PurePosixPath

from ememe.audio import existing_path, find_audio
from ememe.audio.paths import SUFFIXES
from ememe.errors import EmemeError, note
from ememe.files import reachable
from ememe.formats.cells import label_key, name_key, unit_of_heading
from ememe.formats.label_studio import as_uploaded, kept_of_long_name, served_path, uploaded_name
from ememe.formats.sheet import Heading, Sheet, heading_key, heading_words
from ememe.settings import Settings

_FIELD = re.compile(r"\{([^{}:]*)(?::(d|[1-9]\d?))?\}")  # {name}, {name:d} for a number, or {name:3} for a width
_PATTERN_PIECE = re.compile(rf"{_FIELD.pattern}|.", re.DOTALL)

# What a column may say of a span, besides its file and what raters made of it.
TRAITS = ("speaker", "start", "end", "offset", "duration", "channel", "text", "gender", "fold", "split", "rater")
USE_COLUMNS = 'say which column is which, as in --columns "file=path label=emotion speaker=actor" (docs/own-data.md)'
USE_PATTERN = "say what the files' names hold, as in --pattern '{label}/{speaker}_*' (docs/own-data.md)"
SHOWN_FILES = 6  # as examples, when a folder is refused


def field_names(pattern: str) -> list[str]:
    return list(dict.fromkeys(match[1] for match in _FIELD.finditer(pattern) if match[1]))


def match_name(pattern: str, name: str) -> dict[str, str] | None:
    """Return the text of each field, or None if the name does not fit. Letter case makes no difference."""
    name = unicodedata.normalize("NFC", name)
    # A label such as pleasant_surprise may hold the sign that ends other fields.
    match = _regex(pattern, "").fullmatch(name) or _regex(pattern, "label").fullmatch(name)
    if not match:
        return None
    return dict(zip(field_names(pattern), match.groups()))


def match_path(pattern: str, path: str) -> dict[str, str] | None:
    """Match a file's name, and as many of its folders as the pattern has. Its suffix counts if the pattern has one."""
    *folders, name = PurePath(path).parts
    if not pattern.lower().endswith((*SUFFIXES, ".*", PurePath(name).suffix.lower() or "/")):
        name = PurePath(name).stem
    depth = pattern.count("/") + 1
    return match_name(pattern, "/".join([*folders, name][-depth:]))


@cache
def _regex(pattern: str, free_field: str) -> re.Pattern[str]:
    """Translate a pattern. A field never holds the signs that stand next to it, unless it is `free_field`."""
    pattern = unicodedata.normalize("NFC", pattern)
    groups: dict[str, str] = {}
    parts = []
    for piece in _PATTERN_PIECE.finditer(pattern):
        name, form = piece[1], piece[2]
        if piece[0] in "{}":
            raise EmemeError(
                f"the pattern {pattern!r} has a stray {piece[0]}; write {{name}}, {{name:3}} or {{name:d}}"
            )
        if name is None:
            parts.append({"*": "[^/]*?", "?": "[^/]"}.get(piece[0], re.escape(piece[0])))
        elif name in groups:
            parts.append(f"(?P={groups[name]})")
        else:
            neighbours = pattern[: piece.start()][-1:] + pattern[piece.end() :][:1]
            signs = "" if name == free_field else re.sub(r"[^\W_]|[{}*?]", "", neighbours)
            if name:
                groups[name] = f"g{len(groups)}"
            parts.append(_field_regex(f"?P<{groups[name]}>" if name else "?:", form, signs))
    return re.compile("".join(parts), re.IGNORECASE)


def _field_regex(group: str, form: str | None, signs: str) -> str:
    if form == "d":
        return rf"0*({group}\d+)"
    if form:
        return f"({group}[^/]{{{form}}})"
    return f"({group}[^/{re.escape(signs)}]+?)"


def list_folder(root: Path, pattern: str, is_labelled_otherwise: bool) -> Sheet:
    """Make a table with a row for each audio file that fits the pattern."""
    paths = find_audio(root.absolute())
    if not paths:
        raise EmemeError(f"{root}: holds no audio and no wav.scp; give --corpus a table instead (docs/own-data.md)")
    layout = _example_files(root.absolute(), paths)
    if not pattern:
        raise EmemeError(
            f"{root}: holds no wav.scp and no TextGrid or other labels. If a table has them, give that to --corpus;"
            f" or else {USE_PATTERN}.\n{layout}"
        )
    if "label" not in field_names(pattern) and not is_labelled_otherwise:
        raise EmemeError(f"{root}: --pattern {pattern!r} has no {{label}}; {USE_PATTERN}.\n{layout}")
    fitting = [path for path in paths if match_path(pattern, str(path)) is not None]
    if not fitting:
        raise EmemeError(f"{root}: no audio file fits --pattern {pattern!r}; {USE_PATTERN}.\n{layout}")
    if others := sorted(set(paths) - set(fitting)):
        note(f"{len(others)} of {len(paths)} files do not fit --pattern and are left out, from {others[0]} on")
    files = [str(path) for path in _without_copies(fitting, pattern)]
    return Sheet(root, files, [""] * len(files), layout, {"file": files}, headings={"file": Heading("file", "file")})


def _example_files(root: Path, paths: list[Path]) -> str:
    # The first files, or every hundredth, would often have one speaker or one label.
    shown = sorted(random.Random(0).sample(paths, min(len(paths), SHOWN_FILES)))
    return "\n    ".join(["Among its files are:", *(path.relative_to(root).as_posix() for path in shown)])


def _without_copies(paths: list[Path], pattern: str) -> list[Path]:
    """Keep one of the files that have the same name, fields and bytes, since some copies of corpora hold all twice."""
    firsts: dict[tuple[str, str], Path] = {}
    kept = []
    for path in paths:
        first = firsts.setdefault((path.name, str(match_path(pattern, str(path)))), path)
        if first == path or not filecmp.cmp(first, path, shallow=False):
            kept.append(path)
    if len(kept) < len(paths):
        note(f"{len(paths) - len(kept)} files are copies of others of the same name, and are read once")
    return kept


def named_columns(settings: Settings) -> dict[str, str]:
    """Return what `--columns` gives for each name: a heading, several, a pattern of headings, or nothing."""
    pairs = _read_pairs(settings["corpus.columns"], "--columns", "file=path label=emotion")
    return {heading_key(name): source for name, source in pairs.items()}


def row_choices(settings: Settings) -> dict[str, str]:
    """Return the values that `corpus.rows` allows under each heading."""
    return _read_pairs(settings["corpus.rows"], "corpus.rows", "session=1,2 file=EN_*")


def _read_pairs(text: str, option: str, example: str) -> dict[str, str]:
    """Split `label=Emotion class file=path` into its pairs. A value may hold spaces, or be empty."""
    before, *rest = re.split(r"(?:^|[\s,;]+)([^\s=,;]+)\s*=", text.strip())
    if before:
        raise EmemeError(f'{option} {text!r}: should be pairs, as in "{example}"')
    return {key: value.strip() for key, value in zip(rest[::2], rest[1::2])}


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
        self._aliased = {name: sheet.headings[name].text for name in sheet.columns}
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
        spellings = [text for text in self._cells if heading_key(text) == heading_key(heading)]
        if not spellings and heading in self._aliased:
            return [self._aliased[heading]]
        return spellings

    def filled_in(self, source: str) -> list[str]:
        """Return the column under a heading, or fill in a template such as `dia{Dialogue}_utt{Utterance}`."""
        if not field_names(source):
            return self.cells(source)
        columns = {name: self.cells(name) for name in field_names(source)}
        texts = []
        for row in range(len(self.sheet.places)):
            cells = {name: column[row] for name, column in columns.items()}
            texts.append(_fill_in(source, cells) if all(cells.values()) else "")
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
                del self._aliased[name]

    def add_fields(self, pattern: str, files: list[str]) -> None:
        """Take each file's name apart. A row without a file gets empty fields."""
        names = field_names(pattern)
        matches = {file: match_path(pattern, file) for file in set(files) - {""}}
        if not any(matches.values()) and all(self.has(name) for name in names if name in (*TRAITS, "label")):
            note(f"{self.sheet.path}: --pattern is not used, since it fits none of its files")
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


def _fill_in(template: str, texts: dict[str, str]) -> str:
    return _FIELD.sub(lambda field: texts.get(field[1], ""), template)


class AudioFinder:
    """Finds the audio file that a name stands for: as a path from `folder`, or else by its name among `files`."""

    def __init__(self, folder: Path, files: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._by_stem: dict[str, list[Path]] = {}
        for path in files:
            self._by_stem.setdefault(_stem_key(path.name), []).append(path)

    @classmethod
    def below(cls, folder: Path) -> AudioFinder:
        """Make a finder that also looks in all subfolders."""
        if not reachable(folder).is_dir():
            raise EmemeError(f"--audio {folder}: no such folder")
        return cls(folder, find_audio(folder))

    def _as_written(self, name: str) -> str:
        """Return the absolute path that a name spells, whether or not a file is there."""
        path = existing_path(self.folder / os.path.expanduser(name))
        if "\\" in name and not os.path.exists(path):  # written on Windows
            path = existing_path(self.folder / name.replace("\\", "/"))
        return os.path.abspath(path)

    def _candidates(self, name: str) -> list[Path]:
        """List the files of that name that fit it best: by the folders that they lie in, and then by their suffix."""
        wanted = PurePosixPath(served_path(name).replace("\\", "/"))

        def fit(path: Path) -> tuple[int, bool]:
            shared_folders = os.path.commonprefix([wanted.parent.parts[::-1], path.parent.parts[::-1]])
            return len(shared_folders), path.suffix.lower() == wanted.suffix.lower()

        found = self._by_stem.get(_stem_key(wanted.name), []) or self._originals(uploaded_name(str(wanted)))
        best = max(map(fit, found), default=None)
        return [path for path in found if fit(path) == best]

    def _originals(self, upload: str) -> list[Path]:
        """List the files to which Label Studio would have given this name."""
        if not upload:
            return []
        stem = _stem_key(upload)
        if found := self._uploads_between(stem, f"{stem}\0") or self._by_stem.get(stem):
            return found
        kept = kept_of_long_name(stem)
        return self._uploads_between(kept, f"{kept}\U0010ffff") if kept else []

    def _uploads_between(self, first: str, stop: str) -> list[Path]:
        low, high = (bisect_left(self._as_uploads, (stem,)) for stem in (first, stop))
        return list(dict.fromkeys(path for _, path in self._as_uploads[low:high]))

    @cached_property
    def _as_uploads(self) -> list[tuple[str, Path]]:
        """Each file, sorted by its stem as an upload. One from macOS, whose accents stand apart, loses those too."""
        files = [path for paths in self._by_stem.values() for path in paths]
        names = [(unicodedata.normalize(form, path.name), path) for path in files for form in ("NFC", "NFD")]
        return sorted({(_stem_key(as_uploaded(name)), path) for name, path in names})

    def locate(self, name: str, place: str) -> str:
        """Return the file's absolute path. One that is nowhere keeps the path as written, and fails when opened."""
        path = self._as_written(name)
        if os.path.isfile(path) or not (found := self._candidates(name)):
            return path
        if len(found) > 1:
            raise EmemeError(f"{place}: {name} may be {found[0]} or {found[1]}; give --audio a folder with one of them")
        return os.path.abspath(found[0])


def _stem_key(name: str) -> str:
    """Reduce a file's name to what survives converting and uploading it."""
    stem, suffix = os.path.splitext(name)
    return re.sub(r"\s", "_", name_key(stem if suffix.lower() in SUFFIXES else name))
