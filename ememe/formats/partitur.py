"""Reading BAS Partitur files: a header up to `LBD:`, then a line per item, led by its tier's key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.formats.text import numbered_lines

LINKED = ("TRN", "MAU", "WOR")  # tiers whose items have times and word numbers


class Item(NamedTuple):
    start: float
    end: float
    words: list[int]
    label: str
    line: int


@dataclass
class Partitur:
    words: dict[int, str] = field(default_factory=dict)
    tiers: dict[str, list[Item]] = field(default_factory=lambda: {key: [] for key in (*LINKED, "USH")})


def read_partitur(path: Path) -> Partitur:
    partitur = Partitur()
    rate = 0
    in_body = False
    for number, line in numbered_lines(path):
        key, _, rest = line.partition(":")
        try:
            if not in_body:
                if key == "SAM":
                    rate = int(rest)
                in_body = key == "LBD"
            elif key == "ORT":
                index, word = rest.split(None, 1)
                partitur.words[int(index)] = word
            elif key in partitur.tiers:
                if rate <= 0:
                    raise EmemeError(f"{path}:{number}: {line[:80]!r} needs a SAM: line in the header")
                partitur.tiers[key].append(_item(rest, key in LINKED, rate, number))
        except ValueError, OverflowError:
            raise EmemeError(f"{path}:{number}: {line[:80]!r} needs the fields of a Partitur {key} line") from None
    if not in_body:
        raise EmemeError(f"{path}: has no LBD: line, so it is no Partitur file")
    return partitur


def _item(fields: str, is_linked: bool, rate: int, line: int) -> Item:
    """Parse `begin duration label`, counted in samples. A linked item has its word numbers before the label."""
    begin, duration, label = fields.split(None, 2)
    if min(int(begin), int(duration)) < 0:
        raise ValueError
    words = []
    if is_linked:
        links = label.split()[0]
        label = label.removeprefix(links).lstrip()
        words = [int(link) for link in re.split("[,;]", links) if int(link) >= 0]
    return Item(int(begin) / rate, (int(begin) + int(duration) + 1) / rate, words, label, line)
