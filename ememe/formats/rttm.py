"""RTTM, as diarisers write it: `SPEAKER file channel start duration <NA> <NA> name`, and perhaps more."""

from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.text import numbered_lines

# NIST's other types of line, which say nothing of who speaks when.
OTHER_TYPES = {
    *("SPKR-INFO", "SEGMENT", "NOSCORE", "NO_RT_METADATA", "LEXEME", "NON-LEX", "NON-SPEECH"),
    *("FILLER", "EDIT", "IP", "SU", "CB", "A/P"),
}


def read_rttm(path: Path) -> dict[str, list[Interval]]:
    """Read each file's turns, as start, end and the speaker's name."""
    turns: dict[str, list[Interval]] = {}
    for number, line in numbered_lines(path):
        fields = line.split()
        if line.startswith((";", "#")) or fields[0].upper() in OTHER_TYPES:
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
