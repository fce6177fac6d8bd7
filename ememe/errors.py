"""Errors that are the user's to fix, messages to the user, and how a program ends."""

import atexit
import difflib
import gc
import importlib.util
import logging
import os
import signal
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

LOG = logging.getLogger("ememe")
BUG = "ememe failed on this audio; the log has the details"


class EmemeError(Exception):
    """Bad input or a missing prerequisite. The message names the cause and the remedy."""


def unknown(kind: str, name: str, known: Iterable[str]) -> EmemeError:
    """Make the error for a name that is not among the `known` ones."""
    known = list(known)
    close = difflib.get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    return EmemeError(f"unknown {kind} {name!r}.{hint} Choose from: {', '.join(known)}")


def require_extra(module: str, purpose: str, extra: str = "recipes") -> None:
    """Refuse `purpose` if `module`, which only an `extra` brings, is not installed."""
    if importlib.util.find_spec(module) is None:
        raise EmemeError(f"{purpose} needs {module}; install it with pip install '.[{extra}]' in ememe's folder")


@contextmanager
def naming_denial() -> Iterator[None]:
    """Within the block, a file that may not be read counts as bad input."""
    try:
        yield
    except PermissionError as error:
        raise EmemeError(
            f"{error.filename}: cannot be read ({error.strerror}); make it and its folders readable"
        ) from None


def note(message: str) -> None:
    """Tell of something that is no error, but may matter to the result."""
    LOG.warning(message)


@contextmanager
def collected_notes() -> Iterator[list[str]]:
    """Yield a list that gets the block's notes, in place of the log."""
    notes = []

    def passes(record: logging.LogRecord) -> bool:
        if record.levelno == logging.WARNING:
            notes.append(record.getMessage())
        return record.levelno != logging.WARNING

    LOG.addFilter(passes)
    try:
        yield notes
    finally:
        LOG.removeFilter(passes)


class _Saying(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(f"note: {record.getMessage()}")


def say_notes() -> None:
    """Send the log to standard error, as a program does. A library leaves that to its caller."""
    LOG.addHandler(_Saying())
    LOG.setLevel(logging.INFO)
    LOG.propagate = False


_status_width = 0  # of the line that `show_status` has left on the terminal


def show_status(line: str) -> None:
    """Write over a terminal's last line, and leave the cursor before it. An empty one wipes it."""
    global _status_width
    if line or _status_width:
        with suppress(OSError):
            print(line.ljust(_status_width), end="\r", file=sys.stderr, flush=True)
        _status_width = len(line)


def say(message: str) -> None:
    """Tell a program's user something, keeping standard output for results."""
    if sys.stderr is not None:  # with none, print would fall back on standard output
        show_status("")
        with suppress(OSError):
            print(message, file=sys.stderr, flush=True)


def run_program(main: Callable[[], int | None]) -> NoReturn:
    """Run a program's `main` and exit. Only our own bugs show a traceback."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that being stopped cleans up as Ctrl-C does
    gc.set_threshold(100_000)  # collecting again and again during large imports takes a fifth of the start-up
    _fill_closed_descriptors()
    say_notes()
    if sys.stdout is not None:
        sys.stdout.reconfigure(encoding="utf-8", newline="\n")  # type: ignore[union-attr]
    try:
        status = main() or 0
        if sys.stdout is not None:
            sys.stdout.flush()
    except BrokenPipeError:
        status = 141
    except (EmemeError, OSError) as error:
        say(f"error: {error}")
        status = 1
    except UnicodeEncodeError as error:
        say(f"error: {error.object[:300]!a} is not valid UTF-8; rename the file")
        status = 1
    except MemoryError:
        say("error: out of memory. Use fewer jobs (--nj), or see docs/limits.md")
        status = 1
    except KeyboardInterrupt:
        status = 130
    atexit._run_exitfuncs()  # libraries remove their semaphores and temporary folders there
    os._exit(status)  # tearing torch and numba down takes half a second, and every file is closed by now


def _fill_closed_descriptors() -> None:
    """Open the null device on any closed standard stream, so that no output file gets its number."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(descriptor, True)
    os.close(descriptor)
