"""Reading Praat's TextGrid, long or short, and writing it."""

import re
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.formats.text import read_text

Interval = tuple[float, float, str]
# As Praat reads it: only free-standing numbers, texts and flags count, and everything between them is comment.
_TOKEN = re.compile(
    r'"(?P<text>(?:[^"]|"")*+)"'
    r"|(?<![^\s=])(?:(?P<number>-?\d++(?:\.\d*+)?(?:[eE][+-]?\d{1,2})?)|(?P<flag><\w+>))(?!\S)"
    r"|!.*"
)


class Tier(NamedTuple):
    name: str  # in lower case
    intervals: list[Interval]  # those that have a text; a point starts and ends at its time
    has_points: bool


class _Tokens:
    """The texts, numbers and flags of a TextGrid, taken one by one."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._matches = (match for match in _TOKEN.finditer(text) if match.lastgroup)
        self._next = next(self._matches, None)
        self._position = 0

    def next_kind(self) -> str | None:
        return self._next.lastgroup if self._next else None

    def take(self, kind: str) -> str:
        if not (match := self._next):
            raise ValueError("ends early")
        self._position = match.start()
        if match.lastgroup != kind:
            raise ValueError(f"expected a {kind}, found {match[0][:40]}")
        self._next = next(self._matches, None)
        return match[kind].replace('""', '"').strip()

    def take_number(self) -> float:
        return float(self.take("number"))

    def line(self) -> int:
        return self._text.count("\n", 0, self._position) + 1


def read_textgrid(path: Path) -> dict[str, list[Interval]]:
    """Read the intervals that have a text, by their tier's name in lower case. Tiers of points have none."""
    return intervals_by_tier(read_tiers(path))


def intervals_by_tier(tiers: list[Tier]) -> dict[str, list[Interval]]:
    intervals: dict[str, list[Interval]] = {}
    for tier in tiers:
        if not tier.has_points:
            intervals.setdefault(tier.name, []).extend(tier.intervals)
    return intervals


def read_tiers(path: Path) -> list[Tier]:
    """Read all tiers and intervals that are there, also past a count that a script or an editor left too small."""
    tokens = _Tokens(read_text(path))
    tiers: list[Tier] = []
    try:
        if not tokens.take("text").startswith("ooTextFile") or tokens.take("text") != "TextGrid":
            raise ValueError("it is no TextGrid in text format")
        tokens.take_number()  # the start and the end of the whole
        tokens.take_number()
        count = tokens.take_number() if tokens.take("flag") == "<exists>" else 0
        while len(tiers) < count or tokens.next_kind():
            tiers.append(_read_tier(tokens))
    except ValueError as error:
        raise EmemeError(f"{path}:{tokens.line()}: {error}; save it from Praat as a text file") from None
    return tiers


def _read_tier(tokens: _Tokens) -> Tier:
    has_points = tokens.take("text") != "IntervalTier"
    tier = Tier(tokens.take("text").casefold(), [], has_points)
    tokens.take_number()  # the tier's start and end
    tokens.take_number()
    remaining = tokens.take_number()
    while remaining > 0 or tokens.next_kind() == "number":
        remaining -= 1
        start = tokens.take_number()
        end = start if has_points else tokens.take_number()
        if label := tokens.take("text"):
            if not -1e9 < start <= end < 1e9:
                raise ValueError(f"an interval runs from {start} to {end}")
            tier.intervals.append((max(start, 0.0), max(end, 0.0), label))  # Praat's time may start before the sound
    return tier


def tiers_text(tiers: list[tuple[str, list[Interval]]], duration: float) -> str:
    """Write a TextGrid from each tier's name and intervals."""
    span = f"xmin = 0\nxmax = {duration!r}\n"
    lines = [f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{span}tiers? <exists>']
    lines.append(f"size = {len(tiers)}\nitem []:")
    for item, (name, intervals) in enumerate(tiers, 1):
        filled = _without_gaps(intervals, duration)
        lines.append(f'item [{item}]:\nclass = "IntervalTier"\nname = {_quoted(name)}')
        lines.append(f"{span}intervals: size = {len(filled)}")
        for number, (start, end, label) in enumerate(filled, 1):
            lines.append(f"intervals [{number}]:\n    xmin = {start!r}\n    xmax = {end!r}")
            lines.append(f"    text = {_quoted(label)}")
    return "\n".join(lines) + "\n"


def _without_gaps(intervals: list[Interval], duration: float) -> list[Interval]:
    """Fill the gaps with empty intervals. An interval starts no earlier than the one before it ends."""
    filled: list[Interval] = []
    now = 0.0
    for start, end, label in [*sorted(intervals), (duration, duration, "")]:
        start = min(max(start, now), duration)
        end = min(end, duration)
        if now < start:
            filled.append((now, start, ""))
        if start < end:
            filled.append((start, end, label))
        now = max(start, end)
    return filled


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
