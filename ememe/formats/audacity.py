"""Audacity's label track as text: start, end and label, between tabs."""

import re
from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.textgrid import Tier
from ememe.text import numbered_lines

_TIME = r"(-?\d{1,9}(?:[.,]\d*)?(?:[eE][+-]?\d{1,2})?)"
_LABEL = re.compile(rf"{_TIME}\t{_TIME}(?:\t(.*))?")


def is_label_track(path: Path) -> bool:
    """Tell a label track from any other text file by its first lines."""
    with path.open("rb") as file:
        start = file.read(1000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # in any encoding
    return any(_LABEL.match(line.strip()) for line in start.decode("latin-1").splitlines())


def read_label_track(path: Path, name: str) -> list[Tier]:
    """Read the labels as tiers called `name`: one of the regions, and one of the points."""
    regions = Tier(name, [], has_points=False)
    points = Tier(name, [], has_points=True)
    for number, line in numbered_lines(path):
        if line.startswith("\\"):  # the range of frequencies of the label before
            continue
        if not (match := _LABEL.fullmatch(line.strip())):
            raise EmemeError(f"{path}:{number}: should be start, end and label between tabs, as Audacity exports them")
        start, end = (max(float(time.replace(",", ".")), 0.0) for time in match.group(1, 2))
        if label := (match[3] or "").strip():
            tier = points if start == end else regions
            tier.intervals.append((start, end, label))
    return [regions, points]
