"""The names of units, and what each needs. Light to import, so that plans are checked at once."""

import re

from ememe.errors import unknown

WORD_UNITS = ("word", "word3", "pause", "chunk", "ememe")
UNITS = ("utterance", "turn", *WORD_UNITS, "vad", "episode")
_SECTIONS = {"word3": "word"}


def fixed_length(unit: str) -> float | None:
    match = re.fullmatch(r"fixed(\d{1,4}(?:\.\d{1,2})?)", unit)
    return float(match[1]) if match and 0 < float(match[1]) <= 3600 else None


def checked(unit: str) -> str:
    if length := fixed_length(unit):
        return f"fixed{length:g}"
    if unit not in UNITS:
        raise unknown("unit", unit, (*UNITS, "fixed0.5", "fixed1", "fixed2", "fixed<seconds>"))
    return unit


def section(unit: str) -> str:
    """Where the unit's settings are."""
    return "fixed" if fixed_length(unit) else _SECTIONS.get(unit, unit)


def is_live(unit: str) -> bool:
    """Can it be cut from a stream, by the signal alone?"""
    return unit == "vad" or fixed_length(unit) is not None
