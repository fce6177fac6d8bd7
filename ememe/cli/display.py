"""How `ememe listen` shows its results."""

import shutil
from typing import Protocol, TextIO

import colorama
import numpy as np

from ememe.errors import say
from ememe.formats.timelines import json_lines
from ememe.recognition.results import Result

QUIETEST_DB = -60.0


class Display(Protocol):
    def show_level(self, samples: np.ndarray) -> None: ...

    def show(self, results: list[Result]) -> None: ...

    def warn(self, message: str) -> None: ...


class JsonLines:
    """For a pipe: a flushed line for each result."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def show_level(self, samples: np.ndarray) -> None:
        pass

    def show(self, results: list[Result]) -> None:
        if results:
            print(json_lines(results), end="", file=self._output, flush=True)

    def warn(self, message: str) -> None:
        say(message)


class Terminal:
    """Finished units scroll up, above a level meter and a bar for each class."""

    def __init__(self, output: TextIO, classes: list[str]) -> None:
        colorama.just_fix_windows_console()
        self._output = output
        self._scores = dict.fromkeys(classes, 0.0)
        self._level = QUIETEST_DB
        self._bars_on_screen = 0

    def show_level(self, samples: np.ndarray) -> None:
        full_scale = 32768 if samples.dtype == np.int16 else 1
        power = np.square(samples / full_scale).sum() / max(samples.size, 1)
        self._level = max(QUIETEST_DB, 10 * np.log10(power + 1e-12))

    def show(self, results: list[Result]) -> None:
        lines = []
        for result in results:
            self._scores = result["scores"]
            if not result.get("provisional"):
                lines.append(_line(result))
        self._draw(lines)

    def warn(self, message: str) -> None:
        self._draw([message])

    def _draw(self, lines: list[str]) -> None:
        """Write `lines` over the old bars, and the new bars below them."""
        if self._bars_on_screen:
            self._output.write(f"\x1b[{self._bars_on_screen}F")
        bars = self._bars()
        for line in (*lines, *bars):
            # A label must not be able to steer the terminal.
            printable = "".join(character if character.isprintable() else "?" for character in line)
            self._output.write(f"{printable}\x1b[K\n")
        self._output.flush()
        self._bars_on_screen = len(bars)

    def _bars(self) -> list[str]:
        meters = [("level", 1 - self._level / QUIETEST_DB, f"{self._level:.0f} dB")]
        meters += [(name, score, f"{score:.0%}") for name, score in self._scores.items()]
        columns, rows = shutil.get_terminal_size()
        width = min(20, max(len(name) for name, _, _ in meters))
        length = max(5, min(40, columns - width - 10))
        bars = [
            f"{name:{width}.{width}} {'█' * round(share * length):░<{length}} {text}" for name, share, text in meters
        ]
        return bars[: max(1, rows - 1)]


def _line(result: Result) -> str:
    parts = [f"{result['start']:7.2f} {result['end']:7.2f}"]
    if "speaker" in result:
        parts.append(result["speaker"])
    if result["scores"]:
        parts += [result["label"] or "?", f"{max(result['scores'].values()):.0%}"]
    parts += [f"{target} {value:.2f}" for target, value in result.get("values", {}).items()]
    return "  ".join(parts)
