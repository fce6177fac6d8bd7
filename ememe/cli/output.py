"""Where a command's results go, and in which format."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TextIO

from ememe.errors import EmemeError
from ememe.files import is_stream, replacing


def choose_format(named: str | None, output: Path | None, formats: tuple[str, ...]) -> str:
    """Return the format that --format names, or else the output's suffix, or else the first."""
    suffix = ""
    if output and not output.is_dir() and not is_stream(output):
        suffix = output.suffix.lower().removeprefix(".")
    if named and suffix in formats and suffix != named:
        raise EmemeError(f"--output {output}: ends in .{suffix}, but --format is {named}; make them agree")
    if not named and suffix and suffix not in formats:
        raise EmemeError(
            f"--output {output}: .{suffix} is no format; end it in .{', .'.join(formats)}, or add --format"
        )
    return named or suffix or formats[0]


def check_replaceable(path: Path | None, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to overwrite anything but an empty file, or what the same command wrote and nobody has changed."""
    if path is None or is_standard_output(path) or is_stream(path) or not path.exists():
        return
    if path.is_dir():
        raise EmemeError(f"{path}: is a folder; name a file")
    if path.stat().st_size and not is_ours(path):
        raise EmemeError(
            f"{path}: would be overwritten, but this command did not write it, or it was edited since;"
            " remove it, or name another file"
        )


def is_standard_output(path: Path | None) -> bool:
    return path is None or str(path) in ("-", "/dev/stdout")


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise EmemeError("standard output is closed, so the results would be lost")
    return sys.stdout


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    """Open an output that is whole or absent."""
    if path is None or is_standard_output(path):
        yield standard_output().buffer
    else:
        with replacing(path) as temporary, temporary.open("wb") as file:
            yield file


def encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")  # a file's name need not be UTF-8
