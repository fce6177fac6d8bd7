"""The options that a query may hold. One table reads them, and describes them for OpenAPI."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from ememe.errors import EmemeError, unknown
from ememe.recognition.choices import parse_priors
from ememe.speakers.choice import AUTO, Choice, checked_choice
from ememe.units.registry import unit_named
from ememe.web.limits import MAX_LIVE_UNIT_SECONDS, MIN_PROVISIONAL_SECONDS, MIN_UNIT_SECONDS

NAMING_FILES = (
    "model",
    "words",
    "enrol",
    "enrol_neutral",
    "speakers",
    "aligner",
    "output",
    "plot",
    "summary",
    "allow_pipes",
)
_SWITCH_WORDS = {"": True, "true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class Query:
    """The tables below explain each field."""

    unit: str | None = None
    priors: dict[str, float] | None = None
    min_score: float = 0.0
    adapt: bool = False
    channels: Choice = AUTO
    text: str | None = None
    language: str | None = None
    name: str | None = None
    timeline: bool = False
    rate: float | None = None
    provisional: float | None = None


@dataclass(frozen=True)
class Option:
    parse: Callable[[str], Any]  # raises ValueError, with what the text should be
    type: str  # as JSON Schema names it
    description: str
    is_required: bool = False


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise ValueError("should be a number")
    return number


def _switch(text: str) -> bool:
    if text.lower() not in _SWITCH_WORDS:
        raise ValueError("should be true or false")
    return _SWITCH_WORDS[text.lower()]


def _unit(name: str) -> str:
    length = unit_named(name).length
    if length is not None and length < MIN_UNIT_SECONDS:
        raise ValueError(f"is shorter than this server's limit of {MIN_UNIT_SECONDS} s")
    return name


def _live_unit(name: str) -> str:
    length = unit_named(name).length
    if length is not None and length > MAX_LIVE_UNIT_SECONDS:
        raise ValueError(f"is longer than this server's limit for streams of {MAX_LIVE_UNIT_SECONDS} s")
    return _unit(name)


def _provisional(text: str) -> float:
    if _number(text) < MIN_PROVISIONAL_SECONDS:
        raise ValueError(f"is below this server's limit of {MIN_PROVISIONAL_SECONDS} s")
    return _number(text)


_SHARED = {
    "channels": Option(checked_choice, "string", "auto (the default), each, mix, or a channel's number from 0."),
    "priors": Option(parse_priors, "string", "How common classes are, such as neutral=0.8,anger=0.1."),
    "min_score": Option(_number, "number", "Give no label where the best probability is lower."),
    "adapt": Option(_switch, "boolean", "Adapt to each speaker as speech is heard."),
}
UPLOAD_OPTIONS = {
    "unit": Option(_unit, "string", "What to cut, such as episode, vad, fixed2 or utterance. Default: the model's."),
    **_SHARED,
    "text": Option(str, "string", "The transcript, for units and models that use words."),
    "language": Option(str, "string", "Of speech that is transcribed, such as english."),
    "name": Option(str, "string", "Comes back as `file`. Audio without a header, such as .ulaw, needs its suffix."),
    "timeline": Option(_switch, "boolean", "Also answer with the waveform and the MP3 that the page shows and plays."),
}
STREAM_OPTIONS = {
    "rate": Option(_number, "number", "The sample rate, in Hz.", is_required=True),
    "unit": Option(_live_unit, "string", "vad, or a fixed length such as fixed2."),
    "provisional": Option(_provisional, "number", "Also label the open unit, every so many seconds."),
    **_SHARED,
}


def read_query(pairs: Iterable[tuple[str, str]], options: dict[str, Option]) -> Query:
    """Read a query. Names may be spelled as the command's, such as min-score."""
    values = {}
    for typed, text in pairs:
        name = typed.replace("-", "_")
        if name == "token":
            continue
        if name in NAMING_FILES:
            raise EmemeError(f"{typed} would name a file or a model on the server, which no request may; leave it out")
        if name not in options:
            raise unknown("option", typed, options)
        if name in values:
            raise EmemeError(f"{typed} is given twice; give it once")
        try:
            values[name] = options[name].parse(text)
        except ValueError as error:
            raise EmemeError(f"{typed}: {text!r} {error}") from None
    for name, option in options.items():
        if option.is_required and name not in values:
            raise EmemeError(f"the query needs {name}. {option.description}")
    return Query(**values)
