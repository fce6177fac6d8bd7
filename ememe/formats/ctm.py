"""CTM: `file channel start duration word`, and perhaps a confidence."""

from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.text import numbered_lines


def read_ctm(path: Path) -> dict[str, list[Interval]]:
    """Read the timed words of each file."""
    words: dict[str, list[Interval]] = {}
    for number, line in numbered_lines(path):
        if line.startswith(";;"):
            continue
        try:
            name, _channel, start, duration, word, *_ = line.split()
            if not (0 <= float(start) < 1e9 and 0 <= float(duration) < 1e9):
                raise ValueError
        except ValueError:
            raise EmemeError(f"{path}:{number}: {line[:80]!r} should be `file channel start duration word`") from None
        words.setdefault(name, []).append((float(start), round(float(start) + float(duration), 7), word))
    return words
