"""What several readers need."""

import re
from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.sheet import Sheet, read_sheet

SYNTHETIC_MARK = "SYNTHETIC"  # a file in a generated corpus, so that its scores can never pass for real ones
_GENDERS = {"": "", **dict.fromkeys(("m", "male", "man"), "m"), **dict.fromkeys(("f", "w", "female", "woman"), "f")}
_UMLAUTS = dict(zip("aouAOUs", "äöüÄÖÜß"))


def files_by_name(root: Path) -> dict[str, list[Path]]:
    """Copies nest their files differently, so readers find them by name, in lower case."""
    if not root.is_dir():
        raise EmemeError(f"{root}: no such folder; give the corpus's folder to --corpus, or use --corpus synthetic")
    found: dict[str, list[Path]] = {}
    for path in sorted(root.rglob("*")):
        if not path.name.startswith("."):
            found.setdefault(path.name.lower(), []).append(path)
    return found


def only(paths: list[Path]) -> Path:
    """One of several files of one name, which must be copies."""
    for other in paths[1:]:
        if other.read_bytes() != paths[0].read_bytes():
            raise EmemeError(f"{paths[0]} and {other} have one name but differ; give --corpus a folder with one copy")
    return paths[0]


def is_synthetic(files: dict[str, list[Path]]) -> bool:
    return SYNTHETIC_MARK.lower() in files and files[SYNTHETIC_MARK.lower()][0].is_file()


def from_tex(text: str) -> str:
    return re.sub(r'\\?"([aouAOUs])', lambda match: _UMLAUTS[match[1]], text)


def genders_of(sheet: Sheet) -> list[str]:
    """m, f, or nothing for any other answer: the column only balances folds."""
    return [_GENDERS.get(cell.casefold(), "") for cell in sheet.optional("gender")]


def read_genders(path: str, speakers: set[str]) -> dict[str, str]:
    """The optional table with the columns speaker and gender."""
    if not path:
        return {}
    sheet = read_sheet(Path(path), ["speaker", "gender"])
    genders = dict(zip(map(str.casefold, sheet.filled("speaker")), genders_of(sheet)))
    if missing := sorted(speaker for speaker in speakers if not genders.get(speaker.casefold())):
        raise EmemeError(f"{path}: gives no gender (m or f) for the speaker {missing[0]}; add a row")
    return {speaker: genders[speaker.casefold()] for speaker in speakers}
