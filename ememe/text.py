"""Reading text files that people and other programs saved."""

from collections.abc import Iterator
from pathlib import Path


def read_text(path: Path) -> str:
    """A text file that another program or a person saved."""
    from bs4.dammit import UnicodeDammit

    return UnicodeDammit(path.read_bytes(), user_encodings=["utf-8", "cp1252", "latin-1"]).unicode_markup or ""


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    text = read_text(path).replace("\r\n", "\n").replace("\r", "\n")
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.strip():
            yield number, line
