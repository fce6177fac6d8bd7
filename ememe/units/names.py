"""The names of units, and what each needs. Light to import, so that plans are checked at once."""

import re

from ememe.errors import unknown
from ememe.settings import Setting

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


def unit_settings() -> dict[str, Setting]:
    return {
        "word.min_length": Setting(0.0, (0, 10)),
        "chunk.pause": Setting(0.5, (0, 10)),
        "pause.min_pause": Setting(0.5, (0, 10)),
        "vad.min_pause": Setting(0.3, (0.2, 1)),
        "vad.max_length": Setting(15.0, (1, 600)),
        "fixed.remainder": Setting("join", choices=("join", "drop")),
        "episode.window": Setting(1.0, (0.2, 10)),
        "episode.hop": Setting(0.25, (0.05, 10)),
        "episode.snap": Setting(True),
    }
