"""CSV that we write: safe to open in a spreadsheet, and read back unchanged."""

import csv
import io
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


def as_text(cell: str) -> str:
    """Put an apostrophe before a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def from_text(cell: str) -> str:
    """Take off the apostrophe that `as_text` put before a cell. Any other stays."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    """Return rows as lines of CSV, without pandas."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    for row in rows:
        writer.writerow([as_text(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def csv_text(table: "pd.DataFrame") -> str:
    """Return a table as CSV with a header."""
    replacements = {}
    for name in table.select_dtypes(exclude=["number", "bool"]):
        formulas = [cell for cell in table[name].unique() if _FORMULA.match(cell)]
        if formulas:
            replacements[name] = {cell: as_text(cell) for cell in formulas}
    return table.replace(replacements).rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, csv_text(table))


def read_csv(path: Path, numbers: Iterable[str] = ()) -> "pd.DataFrame":
    """Read what `write_csv` wrote. The columns named in `numbers` are floats, and all others text, even "NA"."""
    import pandas as pd

    types: dict[str, type] = defaultdict(lambda: str, dict.fromkeys(numbers, float))
    table = pd.read_csv(path, dtype=types, keep_default_na=False)
    for name in table.select_dtypes(exclude="number"):
        if any(cell.startswith("'") for cell in table[name].unique()):
            table[name] = table[name].str.removeprefix("'")
    return table
