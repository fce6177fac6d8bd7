"""CTM: `file channel start duration word`, and perhaps a confidence."""

from pathlib import Path

from ememe.errors import EmemeError
from ememe.formats.textgrid import Interval
from ememe.text import numbered_lines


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
