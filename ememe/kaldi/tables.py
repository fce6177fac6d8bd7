"""Kaldi tables: a key, white space, and the rest of the line."""

from collections.abc import Mapping
from pathlib import Path

from ememe.errors import EmemeError
from ememe.files import write_text
from ememe.text import numbered_lines

Table = dict[str, str]


def read_table(path: Path, merge_repeats: bool = False) -> Table:
    """In the file's order. With `merge_repeats`, a line that is there twice counts once."""
    table: Table = {}
    for number, line in numbered_lines(path):
        key, *rest = line.split(None, 1)
        value = rest[0] if rest else ""
        if key in table and not (merge_repeats and table[key] == value):
            raise EmemeError(f"{path}:{number}: the key {key!r} is there twice; keep one of its lines")
        table[key] = value
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    # Code point order is UTF-8's byte order, under any locale.
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def place_of(path: Path, key: str) -> str:
    """`file:line` for an error message."""
    lines = numbered_lines(path) if path.is_file() else []
    return next((f"{path}:{number}" for number, line in lines if line.split(None, 1)[0] == key), str(path))


def seconds(value: float) -> str:
    """Exact to the sample at 16 kHz."""
    return f"{value:.7f}".rstrip("0").rstrip(".")
