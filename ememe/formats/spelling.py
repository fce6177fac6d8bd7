"""Telling when two spellings are one name. Labels, speakers and folds are typed by hand, in several files."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ememe.errors import say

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
