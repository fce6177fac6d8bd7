"""Cells that people type: names that may be spelled in several ways, and times."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ememe.errors import say

# Names. Labels, speakers and folds are typed by hand, in several files.

_NUMBER = re.compile(r"[+-]?(\d{1,15}([.,]\d{0,30})?|[.,]\d{1,30})(e[+-]?\d{1,2})?", re.ASCII)


def tidy(text: str) -> str:
    """Compose accents, and leave one space between words."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Reduce a name to what counts: not letter case, spacing, Unicode form, letter width or a final period."""
    plain = " ".join(unicodedata.normalize("NFKC", name).casefold().split())
    return plain.rstrip(".。 ") or plain


def as_number(name: str) -> float | None:
    """Return the number that a name spells, with a decimal point or comma, if it spells one."""
    key = name_key(name).replace("−", "-")
    return float(key.replace(",", ".")) if _NUMBER.fullmatch(key) else None


def label_key(label: str) -> str:
    """Like `name_key`, but 4, 04 and 4.0 are one label."""
    number = as_number(label)
    return name_key(label) if number is None else repr(number)


def one_spelling(names: Sequence[str], what: str, key: Callable[[str], str] = name_key) -> list[str]:
    """Give names with the same `key` their commonest spelling, and tell the user. `what` starts the message."""
    tidied = {name: tidy(name) for name in set(names)}
    counts = Counter(tidied[name] for name in names)

    def preference(name: str) -> tuple[int, int, str]:
        return -counts[name], len(name), name.swapcase()

    chosen = first_spellings(sorted(counts, key=preference), what, key)
    return [chosen[tidied[name]] for name in names]


def first_spellings(names: Iterable[str], what: str, key: Callable[[str], str] = name_key) -> dict[str, str]:
    """Map each name to the first one with the same `key`, and tell the user where the two differ."""
    firsts: dict[str, str] = {}
    chosen = {}
    for name in dict.fromkeys(names):
        chosen[name] = firsts.setdefault(key(name), name)
        if chosen[name] != name:
            say(f"{what} {name!r} is taken as {chosen[name]!r}")
    return chosen


def doubtful_pair(names: Iterable[str]) -> tuple[str, str] | None:
    """Find two ids such as 3 and 03, which may be two ids or a spreadsheet's rewriting of one."""
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        if number := re.fullmatch(r"0*(\d+?)(?:[.,]0+)?", name_key(name)[:100]):
            first = firsts.setdefault(number[1], name)
            if name_key(first) != name_key(name):
                return name, first
    return None


# Times: how their columns are named, and how their cells are written.

_EDGE_WORDS = {
    "start": "start starts begin beginning beg onset tmin xmin anfang beginn debut début inicio",
    "end": "end ends stop finish tmax xmax ende fin",
    "offset": "offset",  # the start in manifests that have a duration, and the end beside an onset
    "duration": "duration dur length",
    "pause": "pause",
}
_EDGES = {word: edge for edge, words in _EDGE_WORDS.items() for word in words.split()}
_UNIT_WORDS = {
    1.0: "s sec secs second seconds ss",
    1e-3: "ms msec msecs millis millisecond milliseconds",
    60.0: "min mins minute minutes",
}
_UNITS = {word: seconds for seconds, words in _UNIT_WORDS.items() for word in words.split()}
_FILLERS = {"time", "times", "timestamp", "t", "at", "in", "hh", "mm", "seg", "segment", "span", "utt", "utterance"}
_GROUPED = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")  # 1,250 is either 1.25 or 1250
_THOUSANDS_MARK = re.compile(r"(?<=\d)[.,'’\s](?=\d{3}(?:[.,'’\s]\d{3})*[.,]\d+$)")
_TIME = re.compile(
    r"(?:(?P<days>\d+) days?\.? )?(?:(?:(?P<hours>\d+):)?(?P<minutes>\d+):)?"
    r"(?P<number>\d+\.?\d*(?:e[+-]?\d{1,2})?|\.\d+) ?(?P<unit>[a-z]*)",
    re.ASCII,
)


class TimeColumn(NamedTuple):
    edge: str  # start, end, offset, duration or pause
    unit: float  # in seconds


def time_column(words: list[str]) -> TimeColumn | None:
    """Recognise a header such as `begin`, `start_ms` or `End Time (s)` by its words."""
    words = [word.removesuffix("time") or word for word in words]
    edges = [word for word in words if word in _EDGES]
    if len(edges) != 1 or not all(word in _EDGES or word in _UNITS or word in _FILLERS for word in words):
        return None
    return TimeColumn(_EDGES[edges[0]], unit_of_heading(words))


def unit_of_heading(words: list[str]) -> float:
    """Return the seconds in the unit that a header names, which is the second if it names none."""
    units = [_UNITS[word] for word in words if word in _UNITS]
    is_in_seconds = not units or 1.0 in units  # also ELAN's `ss.msec`
    return 1.0 if is_in_seconds else units[0]


def names_an_edge(words: list[str]) -> bool:
    """Tell whether a header such as `first_start_frame` speaks of a start or an end."""
    return any(_EDGES.get(word) in ("start", "end") for word in words)


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """Find the decimal marks of a table's times, from the cells that leave no doubt if there are any."""
    certain = set()
    doubtful = set()
    for cell in cells:
        cell = unicodedata.normalize("NFKC", cell)
        if _GROUPED.fullmatch(cell):
            doubtful.add(cell[-4])
        elif mark := re.search(r"([.,])\d*$", cell):
            certain.add(mark[1])
    return certain or doubtful


def parse_time(cell: str, unit: float, marks: set[str]) -> float:
    """Read 1.5, 1,5, 0:01.5, 1500 ms or pandas' `0 days 00:00:01.5` as seconds. A ValueError says what is wrong."""
    cell = unicodedata.normalize("NFKC", cell)
    if _GROUPED.fullmatch(cell) and (marks != {cell[-4]} or unit < 1):
        raise ValueError("may have a decimal or a thousands mark; use one decimal mark throughout, and no other")
    if days := re.fullmatch(r"(\d{1,9}) days?\.?", cell):  # pandas leaves out the clock if a whole column has none
        return int(days[1]) * 86400.0
    parts = None
    if len(cell) <= 40:
        parts = _TIME.fullmatch(_THOUSANDS_MARK.sub("", cell).replace(",", ".").lower())
    if not parts or (parts["unit"] and parts["unit"] not in _UNITS):
        raise ValueError("is no time; write seconds, as in 12.5, or 0:12.5")
    if parts["minutes"] is None and parts["days"] is None:
        return round(float(parts["number"]) * _UNITS.get(parts["unit"], unit), 9)
    hours = int(parts["days"] or 0) * 24 + int(parts["hours"] or 0)
    return hours * 3600 + int(parts["minutes"] or 0) * 60 + float(parts["number"])
