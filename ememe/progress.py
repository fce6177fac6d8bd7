"""How far a long run has come, and the time left."""

import shutil
import sys
import time
from collections.abc import Callable
from threading import Event, Thread
from typing import Self

from ememe.errors import say, show_status

TERMINAL_SECONDS = 1.0
LOG_SECONDS = 10.0  # before the first line. Later ones come ever more seldom, so that a day's run has a short log


class Progress:
    """While its block runs, shows a bar on a terminal, and a line now and then in a log. A quick run shows nothing."""

    def __init__(self, total: int, unit: str, count_done: Callable[[], int]) -> None:
        self._total = total
        self._unit = unit
        self._count_done = count_done
        self._has_ended = Event()
        self._thread = Thread(target=self._show, daemon=True)

    def __enter__(self) -> Self:
        if self._total > 1 and sys.stderr is not None:
            self._thread.start()
        return self

    def __exit__(self, *_error: object) -> None:
        self._has_ended.set()
        if self._thread.is_alive():
            self._thread.join()

    def _show(self) -> None:
        started = time.monotonic()
        if not sys.stderr.isatty():
            while not self._has_ended.wait(LOG_SECONDS + (time.monotonic() - started) / 10):
                say(self._meter(started, bar_format="{n} of {total} {unit}s done in {elapsed}; {remaining} left"))
        elif not self._has_ended.wait(TERMINAL_SECONDS):
            while not self._has_ended.is_set():
                show_status(self._meter(started, ncols=shutil.get_terminal_size().columns - 1))
                self._has_ended.wait(TERMINAL_SECONDS)
            show_status("")

    def _meter(self, started: float, **layout: object) -> str:
        from tqdm import tqdm  # slow to import, beside the work on a few files

        return tqdm.format_meter(self._count_done(), self._total, time.monotonic() - started, unit=self._unit, **layout)
