"""A terminal's live view: finished units scroll up, above a level meter and a bar for each class."""

import shutil
import sys

import numpy as np

from ememe.recognition.judge import Result

QUIETEST_DB = -60


class Display:
    def __init__(self, classes: list[str]) -> None:
        self._scores, self._level, self._drawn = dict.fromkeys(classes, 0.0), float(QUIETEST_DB), 0

    def hear(self, samples: np.ndarray) -> None:
        power = np.square(samples / 32768).sum() / max(len(samples), 1)
        self._level = max(QUIETEST_DB, 10 * np.log10(power + 1e-12))

    def update(self, results: list[Result]) -> None:
        self._scores = results[-1]["scores"] if results else self._scores
        done = [result for result in results if not result.get("provisional")]
        self._draw(
            [f"{r['start']:7.2f} {r['end']:7.2f}  {r['label'] or '?'}  {max(r['scores'].values()):.0%}" for r in done]
        )

    def note(self, message: str) -> None:
        self._draw([message])

    def _draw(self, lines: list[str]) -> None:
        bars = [("level", 1 - self._level / QUIETEST_DB, f"{self._level:.0f} dB")]
        bars += [(name, score, f"{score:.0%}") for name, score in self._scores.items()]
        columns, rows = shutil.get_terminal_size()
        width = min(20, max(len(name) for name, _, _ in bars))
        length = max(5, min(40, columns - width - 10))
        live = [f"{name:{width}.{width}} {'█' * round(share * length):░<{length}} {text}" for name, share, text in bars]
        live = live[: max(1, rows - 1)]
        # A label must not be able to steer the terminal.
        shown = ("".join(c if c.isprintable() else "?" for c in line) for line in (*lines, *live))
        sys.stdout.write(f"\x1b[{self._drawn}F" * (self._drawn > 0) + "".join(f"{line}\x1b[K\n" for line in shown))
        sys.stdout.flush()
        self._drawn = len(live)
