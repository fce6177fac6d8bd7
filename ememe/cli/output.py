"""Where a command's results go, in which format, and what they may replace."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, TextIO

from ememe.errors import EmemeError, say, show_status
from ememe.files import copy_permissions, is_stream, link_target, move_over, shortened, temporary_for, unused_name
from ememe.formats import stamps

BORROWED_SUFFIXES = {"speakers": "rttm"}  # of the formats whose files end as another's do


class Outputs:
    """The files that one command writes. Each is whole or absent, and gets a stamp.

    Without `force`, an existing file is replaced only if it is empty or matches its stamp, and is not read-only.
    """

    def __init__(self, force: bool, shard: str = "", tag: str = "") -> None:
        self.shard = shard  # such as 2/8. What another has written is kept too
        self.failed = False  # whether a finished file could not take its place
        self._force = force
        self._tag = tag  # of its temporary files
        self._written: dict[int, Path] = {}  # by identity

    def check(self, paths: Iterable[Path], inputs: Iterable[Path]) -> None:
        """Refuse, before any work, to write over an input, another output, or a file of the user's."""
        planned = set()
        refusal = None
        for path in paths:
            if is_stream(path) and not is_standard_output(path):
                continue
            if (identity := _identity(path)) in planned:
                raise EmemeError(f"{path}: another output is written there too; give each a file of its own")
            planned.add(identity)
            refusal = refusal or (None if is_standard_output(path) else self._refusal(path))
        for path in inputs if planned else ():
            if os.path.isfile(path) and _identity(path) in planned:
                raise EmemeError(f"{path}: is an input, and would be overwritten; name another file")
        if refusal:
            raise EmemeError(refusal)

    def _refusal(self, path: Path) -> str | None:
        target = link_target(path)
        if target.is_dir():
            return f"{path}: is a folder; name a file"
        if target.parent.is_dir() and not os.access(target.parent, os.W_OK):
            return f"{path}: the folder {target.parent.absolute()} is read-only; name a file in another"
        if reason := self._reason_to_keep(target):
            return f"{path}: would be overwritten, but {reason}; name another file, or add --force"
        return None

    def _reason_to_keep(self, target: Path) -> str | None:
        try:
            status = target.stat()
        except FileNotFoundError:
            return None
        if self._written.get(_identity(target), target) != target:  # as a.png and A.png are on macOS
            return "another output was written there"
        if self._force:
            return None
        if not status.st_mode & stat.S_IWUSR or not os.access(target, os.W_OK):
            return "it is read-only"
        stamp = stamps.matching_stamp(target)
        if status.st_size and not stamp:
            return "it was edited, or has no stamp from ememe"
        if self.shard and stamp and stamp.get("shard", self.shard) != self.shard:
            return f"it holds the shard {stamp['shard']}, and each needs a file of its own"
        return None

    def write(self, path: Path, pieces: Iterable[bytes], is_shared: bool = False) -> None:
        with self.open(path, is_shared=is_shared) as (file,):
            for piece in pieces:
                if is_standard_output(path) and file.isatty():
                    show_status("")
                file.write(piece)
                file.flush()  # a pipe's reader gets each recording's rows as they come

    @contextmanager
    def open(self, *paths: Path, is_shared: bool = False) -> Iterator[list[BinaryIO]]:
        """Open files that belong together, such as an ark and its scp. They take their places when the block ends.

        One that `is_shared` is the same for all shards.
        """
        temporaries: dict[Path, Path] = {}  # by target
        with ExitStack() as removing:
            with ExitStack() as closing:
                files: list[BinaryIO] = []
                for path in paths:
                    if is_standard_output(path):
                        files.append(standard_output().buffer)
                    elif is_stream(path):
                        files.append(closing.enter_context(path.open("ab")))
                    else:
                        target = link_target(path)
                        temporaries[target] = removing.enter_context(temporary_for(target, self._tag))
                        files.append(closing.enter_context(temporaries[target].open("wb")))
                yield files
            self._put_in_place(temporaries, "" if is_shared else self.shard)

    def _put_in_place(self, temporaries: dict[Path, Path], shard: str) -> None:
        """Check again, and replace."""
        new_stamps = {target: stamps.stamp_for(target, temporary, shard) for target, temporary in temporaries.items()}
        for target, temporary in temporaries.items():
            copy_permissions(target, temporary)
        for target in temporaries:
            if reason := self._reason_to_keep(target):
                self._set_aside(temporaries, f"{target}: changed during this run, and is not replaced: {reason}")
                return
        for target, temporary in temporaries.items():
            stamps.announce_stamp(target, temporary, new_stamps[target], self._tag)
            try:
                move_over(temporary, target)
            except OSError as error:  # as on Windows, while a spreadsheet has it open
                self._set_aside(temporaries, f"{target}: cannot be replaced ({error.strerror})")
                return
            stamps.confirm_stamp(target)
            self._written[_identity(target)] = target

    def _set_aside(self, temporaries: dict[Path, Path], problem: str) -> None:
        """Keep finished files under other names. The command goes on, since its other outputs are still wanted."""
        self.failed = True
        say(f"error: {problem}")
        for target, temporary in temporaries.items():
            if temporary.exists():
                aside = temporary.rename(unused_name(target.with_name(f"{shortened(target.name)}.new")))
                say(f"The new {target.name} is kept as {aside}; rename it to use it")


def _identity(path: Path) -> int:
    """Return what all names of one file have in common, as a number: a batch holds one for each file."""
    with suppress(OSError):
        status = os.fstat(1) if is_standard_output(path) else path.stat()
        if status.st_ino:  # which some of Windows' file systems lack
            return hash((status.st_dev, status.st_ino))
    return hash(os.path.normcase(os.path.realpath(path)))


def choose_format(named: str | None, output: Path, formats: tuple[str, ...]) -> str:
    """Return the format that --format names, or else the output's suffix, or else the first."""
    suffix = ""
    if not output.is_dir() and not is_stream(output):
        suffix = output.suffix.lower().removeprefix(".")
    if named and suffix in formats and suffix not in (named, BORROWED_SUFFIXES.get(named)):
        raise EmemeError(f"--output {output}: ends in .{suffix}, but --format is {named}; make them agree")
    if not named and suffix and suffix not in formats:
        suffixes = ", ".join(f".{kind}" for kind in formats if kind not in BORROWED_SUFFIXES)
        raise EmemeError(f"--output {output}: .{suffix} is no format; end it in {suffixes}, or add --format")
    return named or suffix or formats[0]


def is_standard_output(path: Path) -> bool:
    return path.as_posix() in ("-", "/dev/stdout")


def standard_output() -> TextIO:
    if sys.stdout is None:
        raise EmemeError("standard output is closed, so the results would be lost")
    return sys.stdout


def encoded(text: str) -> bytes:
    """Return text as UTF-8. A file's name that is not UTF-8 gets its own bytes back."""
    return text.encode(errors="surrogateescape")
