"""The CSV that we write: safe to open in a spreadsheet, read back unchanged, and fit for a recipe to train on."""

import csv
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from ememe.files import write_text

if TYPE_CHECKING:
    import pandas as pd

# A cell that a spreadsheet would run as a formula, unless it is just a number with a sign. A cell that starts with an
# apostrophe gets another too, so that reading can always take one off.
_FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r']")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def csv_text(table: pd.DataFrame) -> str:
    """Return a table as CSV with a header."""
    replacements = {}
    for name in table.select_dtypes(exclude=["number", "bool"]):
        formulas = [cell for cell in table[name].unique() if _FORMULA.match(cell)]
        if formulas:
            replacements[name] = {cell: escaped(cell) for cell in formulas}
    return table.replace(replacements).rename(columns=escaped).to_csv(index=False, lineterminator="\n")


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as lines of CSV, without pandas."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([escaped(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def read_csv(path: Path, numbers: Iterable[str] = ()) -> pd.DataFrame:
    """Read what `write_csv` wrote. The columns named in `numbers` are floats, and all others text, even "NA"."""
    import pandas as pd

    types: dict[str, type] = defaultdict(lambda: str, dict.fromkeys(numbers, float))
    table = pd.read_csv(path, dtype=types, keep_default_na=False)
    for name in table.select_dtypes(exclude="number"):
        if any(cell.startswith("'") for cell in table[name].unique()):
            table[name] = table[name].str.removeprefix("'")
    return table


def escaped(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Take off the apostrophe that we put before a formula. Any other stays."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


# What the tables of `ememe predict` and `ememe label` agree on with the recipe that trains on them.

LABEL_COLUMNS = ("file", "speaker", "channel", "start", "end", "label")
STAND_IN = "unknown:"  # starts a speaker's name that holds within one file, and says nothing of who they are
_CHANNEL = re.compile(r"ch(\d{1,2})")
_NUMBERED_WITHIN_FILE = re.compile(r"((ch|spk|speaker|s)[ _-]?)?(\d\d?|[a-z])", re.IGNORECASE)


def channel_name(channel: int) -> str:
    return f"ch{channel}"


def channel_of(speaker: str) -> int:
    """Return the channel that a speaker such as `ch1` is named after, or else -1."""
    match = _CHANNEL.fullmatch(speaker)
    return int(match[1]) if match else -1


def is_numbered(speaker: str) -> bool:
    """Tell whether a speaker is a mere number or letter, as `ch0`, `SPEAKER_00` and `A` are."""
    return bool(_NUMBERED_WITHIN_FILE.fullmatch(speaker))


def corpus_speaker(file: str, speaker: str) -> str:
    """Name a result's speaker for a corpus of many files.

    Every call has a `ch0`, and a diariser calls someone in every file `SPEAKER_00`. Those are not one person, so they
    get a stand-in for each file, as does a result without a speaker. Any other name is taken as a person's.
    """
    if not speaker:
        return f"{STAND_IN}{file}"
    return f"{STAND_IN}{file}:{speaker}" if is_numbered(speaker) else speaker


def path_in_table(file: str, table: Path) -> str:
    """Spell a file's path for a table, whose paths count from its own folder.

    Below that folder it is relative, so that the two can be moved together. Elsewhere it is absolute.
    """
    path = Path(os.path.abspath(file))
    folder = Path(os.path.abspath(table)).parent
    if not path.is_relative_to(folder):
        return path.as_posix()
    name = path.relative_to(folder).as_posix()
    # +49301234.wav must not look like a formula, nor ~a.wav like a home.
    return name if name[0].isalnum() else f"./{name}"
