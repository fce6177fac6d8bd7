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

_FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r']")


def as_text(cell: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the cell as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def csv_rows(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [as_text(c) if isinstance(c, str) else c for c in row] for row in rows
    )
    return text.getvalue()


def csv_text(table: "pd.DataFrame") -> str:
    texts = table.select_dtypes(exclude=["number", "bool"])
    changes = {name: {c: as_text(c) for c in texts[name].unique() if _FORMULA.match(c)} for name in texts}
    table = table.replace({name: change for name, change in changes.items() if change})
    return table.rename(columns=as_text).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: "pd.DataFrame") -> None:
    write_text(path, csv_text(table))


def read_csv(path: Path, numbers: Iterable[str] = ()) -> "pd.DataFrame":
    import pandas as pd

    types: dict[str, type] = defaultdict(lambda: str, dict.fromkeys(numbers, float))
    table = pd.read_csv(path, dtype=types, keep_default_na=False)
    for name in table.select_dtypes(exclude="number"):
        if any(cell.startswith("'") for cell in table[name].unique()):
            table[name] = table[name].str.removeprefix("'")
    return table
