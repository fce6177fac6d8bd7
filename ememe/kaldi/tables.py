"""Kaldi tables: a key, white space, and the rest of the line."""

from collections.abc import Mapping
from pathlib import Path

from ememe.errors import EmemeError
from ememe.files import write_text
from ememe.text import numbered_lines

Table = dict[str, str]


def read_table(path: Path, merge_repeats: bool = False) -> Table:
    """Read a table, keeping the file's order. With `merge_repeats`, a line that is there twice counts once."""
    table: Table = {}
    for number, line in numbered_lines(path):
        key, *rest = line.split(None, 1)
        value = rest[0] if rest else ""
        if merge_repeats and table.get(key) == value:
            continue
        if key in table:
            raise EmemeError(f"{path}:{number}: the key {key!r} is there twice; keep one of its lines")
        table[key] = value
    return table


def write_table(path: Path, table: Mapping[str, object]) -> None:
    """Write a table sorted as Kaldi needs it. Code point order is UTF-8's byte order, under any locale."""
    write_text(path, "".join(f"{key} {table[key]}".rstrip() + "\n" for key in sorted(table)))


def place_of(path: Path, key: str) -> str:
    """Return `file:line` of a key for an error message, or just the file if the key is not found in it."""
    if path.is_file():
        for number, line in numbered_lines(path):
            if line.split(None, 1)[0] == key:
                return f"{path}:{number}"
    return str(path)


def seconds(value: float) -> str:
    """Write a time without trailing zeros, exact to the sample at 16 kHz."""
    return f"{value:.7f}".rstrip("0").rstrip(".")
