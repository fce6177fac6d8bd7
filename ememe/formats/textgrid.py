"""Praat's TextGrid, long or short."""

import re
from collections.abc import Iterator
from pathlib import Path

from ememe.errors import EmemeError
from ememe.text import read_text

Interval = tuple[float, float, str]
# As Praat reads it: only free-standing numbers, texts and flags count, and everything between them is comment.
_TOKEN = re.compile(r'"((?:[^"]|"")*+)"|(?<![^\s=])(-?\d++(?:\.\d*+)?(?:[eE][+-]?\d{1,2})?|<\w+>)(?!\S)|!.*')


def read_textgrid(path: Path) -> dict[str, list[Interval]]:
    """The intervals that have a text, by their tier's name in lower case."""
    text = read_text(path)
    tokens: Iterator[re.Match[str]] = (match for match in _TOKEN.finditer(text) if match.lastindex)
    position = 0

    def take(group: int) -> str:
        nonlocal position
        match = next(tokens)
        position = match.start()
        if match[group] is None:
            raise ValueError(f"expected a {'text' if group == 1 else 'number'}, found {match[0][:40]}")
        return match[group].replace('""', '"').strip()

    tiers: dict[str, list[Interval]] = {}
    try:
        if not take(1).startswith("ooTextFile") or take(1) != "TextGrid":
            raise ValueError("it is no TextGrid in text format")
        exists = [take(2) for _ in range(3)][2] == "<exists>"
        for _ in range(int(take(2)) if exists else 0):
            kind, name, _start, _end, size = take(1), take(1).casefold(), take(2), take(2), int(take(2))
            for _ in range(size):
                start = float(take(2))
                end, label = float(take(2)) if kind == "IntervalTier" else None, take(1)
                if end is not None and not (0 <= start < end < 1e9):
                    raise ValueError(f"an interval runs from {start} to {end}")
                if end is not None and label:
                    tiers.setdefault(name, []).append((start, end, label))
            tiers.setdefault(name, [])
    except (StopIteration, ValueError) as error:
        line = text.count("\n", 0, position) + 1
        raise EmemeError(f"{path}:{line}: {str(error) or 'ends early'}; save it from Praat as a text file") from None
    return tiers


def textgrid_text(tier: str, intervals: list[Interval], duration: float) -> str:
    """One tier. Gaps become empty intervals, and an interval starts no earlier than the one before it ends."""
    filled: list[Interval] = []
    now = 0.0
    for start, end, label in [*sorted(intervals), (duration, duration, "")]:
        start, end = min(max(start, now), duration), min(end, duration)
        filled += [interval for interval in ((now, start, ""), (start, end, label)) if interval[0] < interval[1]]
        now = max(start, end)
    span = f"xmin = 0\nxmax = {duration!r}\n"
    lines = [f'File type = "ooTextFile"\nObject class = "TextGrid"\n\n{span}tiers? <exists>\nsize = 1\nitem []:']
    lines.append(f'item [1]:\nclass = "IntervalTier"\nname = {_quoted(tier)}\n{span}intervals: size = {len(filled)}')
    for number, (start, end, label) in enumerate(filled, 1):
        lines.append(f"intervals [{number}]:\n    xmin = {start!r}\n    xmax = {end!r}\n    text = {_quoted(label)}")
    return "\n".join(lines) + "\n"


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'
