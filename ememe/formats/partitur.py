"""BAS Partitur files: a header up to `LBD:`, then a line per item, led by its tier's key."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.text import numbered_lines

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
    partitur, rate, in_body = Partitur(), 0, False
    for number, line in numbered_lines(path):
        key, _, rest = line.partition(":")
        try:
            if not in_body:
                rate, in_body = int(rest) if key == "SAM" else rate, key == "LBD"
            elif key == "ORT":
                index, word = rest.split(None, 1)
                partitur.words[int(index)] = word
            elif key in partitur.tiers:
                begin, duration, *links, label = rest.split(None, 3 if key in LINKED else 2)
                if key in LINKED and not links:
                    links, label = [label], ""
                if min(int(begin), int(duration)) < 0 or rate <= 0:
                    raise ValueError
                words = [int(link) for link in re.split("[,;]", links[0]) if int(link) >= 0] if links else []
                start, end = int(begin) / rate, (int(begin) + int(duration) + 1) / rate
                partitur.tiers[key].append(Item(start, end, words, label, number))
        except (ValueError, OverflowError):
            need = "a SAM: line in the header" if in_body and rate <= 0 else f"the fields of a Partitur {key} line"
            raise EmemeError(f"{path}:{number}: {line[:80]!r} needs {need}") from None
    if not in_body:
        raise EmemeError(f"{path}: has no LBD: line, so it is no Partitur file")
    return partitur
