"""What several readers share: finding a corpus's files, and one spelling of umlauts, genders and folds."""

import re
from collections.abc import Sequence
from pathlib import Path

from ememe.audio import walk_files
from ememe.errors import EmemeError, note
from ememe.files import reachable
from ememe.formats.cells import as_number, label_key, name_key, one_spelling
from ememe.formats.sheet import Sheet, read_sheet

Files = dict[str, list[Path]]  # by their names in lower case

SYNTHETIC_MARK = "SYNTHETIC"  # a file in a generated corpus, so that its scores can never pass for real ones
GENDER_ALIASES = {"sex": "gender"}
GERMAN_ENCODING = "latin-1"  # of the published corpora's text files, so that it need not be guessed
_GENDERS = {
    **dict.fromkeys(("m", "male", "man", "boy", "männlich"), "m"),
    **dict.fromkeys(("f", "w", "female", "woman", "girl", "weiblich"), "f"),
}
_UMLAUTS = dict(zip("aouAOUs", "äöüÄÖÜß"))

PARTS = ("train", "dev", "test")  # of a split
_PART_SPELLINGS = {
    "train": ("train", "training", "trn", "tr", "learn", "learning"),
    "dev": ("dev", "devel", "develop", "development", "dv", "val", "valid", "validate", "validation", "va"),
    "test": ("test", "testing", "tst", "te", "tt"),
    "eval": ("eval", "evaluation", "holdout", "heldout"),
}
_PART_OF = {spelling: part for part, spellings in _PART_SPELLINGS.items() for spelling in spellings}
_MISSING_VALUE = re.compile(r"nan|n/?a|<na>|null|#n/a|#.+[!?]")


def files_by_name(root: Path) -> Files:
    """List the files below a folder by their names in lower case, since copies of a corpus nest them differently."""
    if not reachable(root).is_dir():
        raise EmemeError(f"{root}: no such folder; give the corpus's folder to --corpus, or use --corpus synthetic")
    found: Files = {}
    depth = len(root.parts)
    for path in walk_files(root):
        if not any(part.startswith(".") for part in path.parts[depth:]):
            found.setdefault(path.name.lower(), []).append(path)
    return found


def single_copy(paths: list[Path]) -> Path:
    """Return one of several files of one name, which must be copies."""
    for other in paths[1:]:
        if other.read_bytes() != paths[0].read_bytes():
            raise EmemeError(f"{paths[0]} and {other} have one name but differ; give --corpus a folder with one copy")
    return paths[0]


def is_synthetic(files: Files) -> bool:
    return SYNTHETIC_MARK.lower() in files


def from_tex(text: str) -> str:
    """Turn TeX's umlauts, such as "u, into letters."""
    return re.sub(r'\\?"([aouAOUs])', lambda match: _UMLAUTS[match[1]], text)


def gender_of(cell: str) -> str:
    """Return m, f, or nothing for any other answer: the gender only balances folds."""
    return _GENDERS.get(name_key(cell), "")


def genders_of(sheet: Sheet) -> list[str]:
    """Return each row's gender, and tell the user of answers that are neither m nor f."""
    genders = {cell: gender_of(cell) for cell in set(sheet.optional("gender"))}
    if others := sorted(cell for cell, gender in genders.items() if cell and not gender):
        note(f"{sheet.path}: only the genders m and f balance folds, not {', '.join(map(repr, others[:5]))}")
    return [genders[cell] for cell in sheet.optional("gender")]


def read_genders(path: str, speakers: set[str]) -> dict[str, str]:
    """Read the optional table with the columns speaker and gender."""
    if not path:
        return {}
    sheet = read_sheet(Path(path), ["speaker", "gender"], aliases=GENDER_ALIASES)
    sheet.say_unused()
    genders: dict[str, str] = {}
    for row, (speaker, gender) in enumerate(zip(sheet.filled("speaker"), genders_of(sheet))):
        if genders.setdefault(name_key(speaker), gender) != gender:
            raise sheet.error(row, f"the speaker {speaker} has two genders; keep one row")
    if missing := sorted(speaker for speaker in speakers if not genders.get(name_key(speaker))):
        raise EmemeError(f"{path}: gives no gender (m or f) for the speaker {missing[0]}; add a row")
    return {speaker: genders[name_key(speaker)] for speaker in speakers}


def is_split_name(name: str) -> bool:
    return _part_of(name) is not None


def fold_names(names: Sequence[str], what: str) -> list[str]:
    """Spell the parts of a split as train, dev and test, and each other fold in one way."""
    parts = {name: _part_of(name) for name in set(names)}
    # Beside a test set, an evaluation set is the one to tune on.
    evaluation = "dev" if "test" in parts.values() else "test"
    renamed = {}
    for name, part in parts.items():
        number = as_number(name)
        if part:
            renamed[name] = evaluation if part == "eval" else part
        elif _MISSING_VALUE.fullmatch(name_key(name)):
            raise EmemeError(f"{what} {name!r} stands for a missing value; give every speaker a fold")
        elif number is not None and not name.isdigit():  # 1.0, as pandas writes it
            renamed[name] = f"{number:.15g}"
        else:
            renamed[name] = name
    return one_spelling([renamed[name] for name in names], what, label_key)


def _part_of(name: str) -> str | None:
    """Return the part of a split that a name stands for, if any."""
    letters = re.sub(r"[\W_]", "", name_key(name))
    return _PART_OF.get(re.sub(r"(set|split|data|fold|partition)$", "", letters))
