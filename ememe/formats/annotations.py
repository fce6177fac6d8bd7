"""Reading annotation from CTM, RTTM and Audacity, and the terms that readers, units and scores share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from ememe.errors import EmemeError
from ememe.formats.text import numbered_lines
from ememe.formats.textgrid import Interval, Tier

UNLABELLED = "<none>"  # the label of a span that has no class
RATED = "<rated>"  # the one class of a corpus that has numbers only
ASSUMED_LANGUAGE = "english"  # for stems and transcripts, where nobody gave one
TURN_PAUSE = 1.0  # seconds that end a turn in a long recording
NEEDS = ("audio", "annotation", "labels")  # what it takes to cut a unit, from least to most


def greatest_need(needs: Iterable[str]) -> str:
    """Return the most demanding of some `NEEDS`."""
    return max(needs, key=NEEDS.index)


class Word(NamedTuple):
    start: float
    end: float
    word: str
    boundary: str = ""  # the syntactic boundary that follows it, such as s3


def key_for(name: str | None, keys: Collection[str]) -> str | None:
    """Find a recording among a file's ids."""
    if name is None:  # an array
        return next(iter(keys)) if len(keys) == 1 else None
    return next((key for key in spellings(name) if key in keys), None)


def spellings(name: str) -> list[str]:
    """Return what others may call a recording: its path, its name or its stem, also with `_` for spaces."""
    path = Path(name)
    names = (name, path.name, path.stem, "_".join(path.stem.split()))
    return list(dict.fromkeys(unicodedata.normalize(form, each) for each in names for form in ("NFC", "NFD")))


# CTM: `file channel start duration word`, and perhaps a confidence.


def read_ctm(path: Path) -> dict[str, dict[int, list[Interval]]]:
    """Read the timed words of each file, by their channel. Channels count from 0, and -1 is none in particular."""
    words: dict[str, dict[str, list[Interval]]] = {}
    for number, line in numbered_lines(path):
        if line.startswith(";;"):
            continue
        try:
            name, channel, start, duration, word, *_ = line.split()
            if not (0 <= float(start) < 1e9 and 0 <= float(duration) < 1e9):
                raise ValueError
        except ValueError:
            raise EmemeError(f"{path}:{number}: {line[:80]!r} should be `file channel start duration word`") from None
        token = (float(start), round(float(start) + float(duration), 7), word)
        words.setdefault(name, {}).setdefault(channel.upper(), []).append(token)
    numbers = _channel_numbers({channel for by_channel in words.values() for channel in by_channel})
    numbered: dict[str, dict[int, list[Interval]]] = {name: {} for name in words}
    for name, by_channel in words.items():
        for channel, tokens in by_channel.items():
            numbered[name].setdefault(numbers[channel], []).extend(tokens)
    return numbered


def _channel_numbers(names: set[str]) -> dict[str, int]:
    """Number channels that are named 1 and 2, A and B, or 0 and 1."""
    numbers = {}
    for name in names:
        if name.isdecimal() and len(name) <= 2:
            numbers[name] = int(name) if "0" in names else int(name) - 1
        elif len(name) == 1 and "A" <= name <= "Z":
            numbers[name] = ord(name) - ord("A")
        else:
            numbers[name] = -1
    if set(numbers.values()) == {0}:  # aligners write the first channel for any audio
        return dict.fromkeys(names, -1)
    return numbers


# RTTM, as diarisers write it: `SPEAKER file channel start duration <NA> <NA> name`, and perhaps more.

# NIST's other types of line, which say nothing of who speaks when.
_OTHER_RTTM_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
}
_RTTM_SUBTYPES = ("<NA>", "NA", "ADULT_MALE", "ADULT_FEMALE", "CHILD", "UNKNOWN")
_END_OF_OWN_LINE = r"[01]\.\d{3} <NA>"
_AFTER_NAME = re.compile(r"<(NA|na)>|NA|[+-]?\d*[.,]\d+(e[+-]?\d+)?|\de-\d+|;;.*")  # a confidence, or none
_IN_LAST_FIELDS = re.compile(r"[+-]?\d+|None|nan|NaN|null|NULL|N/A|-")  # before those, it is part of a name


class _RttmTurn(NamedTuple):
    file: str
    start: float
    end: float
    speaker: str
    number: str  # a whole one after the speaker, which may be a confidence or the end of their name


def read_rttm(path: Path) -> dict[str, list[Interval]]:
    """Read each file's turns, as start, end and the speaker's name."""
    parsed = []
    for number, line in numbered_lines(path):
        fields = line.split()
        if line.startswith((";", "#")) or fields[0].upper() in _OTHER_RTTM_TYPES:
            continue
        try:
            parsed.append(_parse_turn(fields))
        except ValueError:
            raise EmemeError(
                f"{path}:{number}: {line[:80]!r} should be `SPEAKER file channel start duration <NA> <NA> name`"
            ) from None
    # In `Speaker 1`, and in `Guest 1` beside `Guest 2`, the number ends a name. In `anna 87` it is a confidence.
    numbers = defaultdict(set)
    for turn in parsed:
        numbers[turn.speaker].add(turn.number)
    counted = {name for name, own in numbers.items() if name.lower() in ("speaker", "spk") or {"1", "2"} <= own}
    turns: dict[str, list[Interval]] = {}
    for turn in parsed:
        speaker = f"{turn.speaker} {turn.number}".strip() if turn.speaker in counted else turn.speaker
        turns.setdefault(turn.file, []).append((turn.start, turn.end, speaker))
    return turns


def _parse_turn(fields: list[str]) -> _RttmTurn:
    """Split a line whose file and speaker may have spaces in their names."""
    after_times = fields.index("<NA>", 5) if "<NA>" in fields[5:-2] else 5
    kind, *file, _channel, start, duration = fields[:after_times]
    _words, subtype, first_word, *rest = fields[after_times:]
    if (
        kind.upper() != "SPEAKER"
        or first_word == "<NA>"
        or not (abs(float(start)) < 1e9 and 0 <= float(duration) < 1e9)
    ):
        raise ValueError(fields)
    words = list(takewhile(lambda word: not _AFTER_NAME.fullmatch(word), rest))
    number = ""
    while words and len(rest) - len(words) < 2 and _IN_LAST_FIELDS.fullmatch(words[-1]):  # two fields follow a name
        word = words.pop()
        number = word if word.isdecimal() else ""
    end = round(float(start) + float(duration), 7)
    if subtype.upper() not in _RTTM_SUBTYPES and re.fullmatch(_END_OF_OWN_LINE, " ".join(rest)):
        first_word = subtype  # `--format rttm` has the speaker there, and an emotion as the name
    return _RttmTurn(" ".join(file), max(float(start), 0.0), end, " ".join([first_word, *words]), number)


# Audacity's label track as text: start, end and label, between tabs.

_TIME = r"(-?\d{1,9}(?:[.,]\d*)?(?:[eE][+-]?\d{1,2})?)"
_LABEL_LINE = re.compile(rf"{_TIME}\t{_TIME}(?:\t(.*))?")


def is_label_track(path: Path) -> bool:
    """Tell a label track from any other text file by its first lines."""
    with path.open("rb") as file:
        start = file.read(1000).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe")  # in any encoding
    return any(_LABEL_LINE.match(line.strip()) for line in start.decode("latin-1").splitlines())


def read_label_track(path: Path, name: str) -> list[Tier]:
    """Read the labels as tiers called `name`: one of the regions, and one of the points."""
    regions = Tier(name, [], has_points=False)
    points = Tier(name, [], has_points=True)
    for number, line in numbered_lines(path):
        if line.startswith("\\"):  # the range of frequencies of the label before
            continue
        if not (match := _LABEL_LINE.fullmatch(line.strip())):
            raise EmemeError(f"{path}:{number}: should be start, end and label between tabs, as Audacity exports them")
        start, end = (max(float(time.replace(",", ".")), 0.0) for time in match.group(1, 2))
        if label := (match[3] or "").strip():
            tier = points if start == end else regions
            tier.intervals.append((start, end, label))
    return [regions, points]


def join_turns(spans: Iterable[Interval]) -> list[Interval]:
    """Sort spans of start, end and speaker into turns. A turn goes on across a pause, unless another starts in it."""
    turns: list[Interval] = []
    latest: dict[str, int] = {}
    for start, end, speaker in sorted(spans):
        if (number := latest.get(speaker)) is not None:
            first, last, _ = turns[number]
            if start <= last or (number == len(turns) - 1 and start - last < TURN_PAUSE):
                turns[number] = (first, max(last, end), speaker)
                continue
        latest[speaker] = len(turns)
        turns.append((start, end, speaker))
    return turns
