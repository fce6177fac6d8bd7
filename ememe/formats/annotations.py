"""Reading annotation from CTM, RTTM, Audacity and ELAN, and the terms that readers, units and scores share."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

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
    """Find a recording among a file's ids: by its path, its name or its stem, also with `_` for spaces."""
    if name is None:  # an array
        return next(iter(keys)) if len(keys) == 1 else None
    path = Path(name)
    for spelling in (name, path.name, path.stem, "_".join(path.stem.split())):
        for form in ("NFC", "NFD"):
            if (key := unicodedata.normalize(form, spelling)) in keys:
                return key
    return None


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


def read_rttm(path: Path) -> dict[str, list[Interval]]:
    """Read each file's turns, as start, end and the speaker's name."""
    turns: dict[str, list[Interval]] = {}
    for number, line in numbered_lines(path):
        fields = line.split()
        if line.startswith((";", "#")) or fields[0].upper() in _OTHER_RTTM_TYPES:
            continue
        try:
            name, turn = _parse_turn(fields)
        except ValueError:
            raise EmemeError(
                f"{path}:{number}: {line[:80]!r} should be `SPEAKER file channel start duration <NA> <NA> name`"
            ) from None
        turns.setdefault(name, []).append(turn)
    return turns


def _parse_turn(fields: list[str]) -> tuple[str, Interval]:
    # Some diarisers leave the spaces in a file's name, so the times are found from the first <NA>.
    after_times = fields.index("<NA>", 5) if "<NA>" in fields[5:-2] else 5
    kind, *name, _channel, start, duration = fields[:after_times]
    _words, _subtype, speaker, *_ = fields[after_times:]
    if kind.upper() != "SPEAKER" or speaker == "<NA>" or not (abs(float(start)) < 1e9 and 0 <= float(duration) < 1e9):
        raise ValueError(fields)
    return " ".join(name), (max(float(start), 0.0), round(float(start) + float(duration), 7), speaker)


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


# ELAN's files, through pympi.


class SignedTier(NamedTuple):
    """A tier, with whose speech it describes and who wrote it, where the file says so."""

    tier: Tier
    speaker: str = ""
    rater: str = ""


def read_eaf(path: Path, audio: Path) -> list[SignedTier]:
    """Read every tier, with times that count from the start of `audio`. A dependent annotation has its parent's."""
    from pympi import Eaf

    try:
        document = Eaf(path, suppress_version_warning=True)
        annotations = {name: document.get_annotation_data_for_tier(name) for name in document.get_tier_names()}
        origin = _time_origin(document.media_descriptors, audio)
    except Exception as error:  # pympi raises a bare Exception for broken XML
        raise EmemeError(f"{path}: is no readable ELAN file ({error}); save it again from ELAN") from None
    tiers = []
    for name, own in annotations.items():
        # The parts of a subdivided annotation have no times until they are aligned.
        tier = Tier(name.casefold(), [], has_points=False)
        for start, end, text, *_ in own:
            if None not in (start, end) and text.strip():
                tier.intervals.append(((origin + start) / 1000, (origin + end) / 1000, text.strip()))
        attributes = document.get_parameters_for_tier(name)
        tiers.append(SignedTier(tier, attributes.get("PARTICIPANT", ""), attributes.get("ANNOTATOR", "")))
    return tiers


def _time_origin(media: list[dict[str, str]], audio: Path) -> int:
    """Return the milliseconds of the audio that lie before the annotations' start, where media were synchronised."""

    def fit(medium: dict[str, str]) -> tuple[bool, bool]:
        linked = Path(unquote(medium.get("MEDIA_URL", "")))
        return linked.stem == audio.stem, linked.suffix == audio.suffix

    return int(max(media, key=fit).get("TIME_ORIGIN", 0)) if media else 0
