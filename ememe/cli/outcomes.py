"""What became of a recording, and the folder that keeps it for the next run of the same command."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ememe.audio.inputs import Input
from ememe.errors import note
from ememe.files import FileState, read_json, shortened, write_text
from ememe.recognition.results import Result

SUFFIX = ".ememe-results"
_LOCK = "lock"
_NAME = "\0"  # stands for the recording's path, which a folder of pages must not give away


@dataclass
class Outcome:
    name: str
    results: list[Result] = field(default_factory=list)
    duration: float = 0.0
    is_path: bool = False  # its name is one, and no key of a wav.scp
    notes: list[str] = field(default_factory=list)
    error: str | None = None
    file_states: list[FileState | None] | None = None  # of the recording's own outputs, if all went well

    def renamed(self, name: str) -> Outcome:
        results = [Result({**result, "file": name}) for result in self.results]
        notes = [text.replace(self.name, name) for text in self.notes]
        return replace(self, name=name, results=results, notes=notes)


@dataclass
class Store:
    """A hidden folder with a file for each finished task. Files need no locks, so jobs on any node can add theirs."""

    folder: Path

    @classmethod
    def beside(cls, output: Path, part: str) -> Store:
        """`part` tells apart the runs that may share an output's place."""
        return cls(output.absolute().with_name(f".{shortened(output.name + part)}{SUFFIX}"))

    @contextmanager
    def open(self) -> Iterator[None]:
        """Make the folder, for the user alone, and keep other runs out. It is removed again if it stays empty."""
        from filelock import FileLock, Timeout  # slow to import, beside the work on one file

        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            note(f"waiting for another run that writes to the same output in {self.folder.parent}")
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
            if not self.count():
                shutil.rmtree(self.folder, ignore_errors=True)

    def count(self) -> int:
        """Count what it holds."""
        with suppress(OSError), os.scandir(self.folder) as entries:
            return sum(entry.name != _LOCK for entry in entries)
        return 0

    def write(self, key: int, outcomes: list[Outcome]) -> None:
        write_text(self._path(key), json.dumps([vars(outcome.renamed(_NAME)) for outcome in outcomes]))

    def read(self, key: int, recordings: Sequence[Input]) -> list[Outcome]:
        """Return a task's outcomes, or none if they are missing or damaged."""
        try:
            stored = [Outcome(**values) for values in read_json(self._path(key))]
            return [outcome.renamed(str(each.name)) for outcome, each in zip(stored, recordings, strict=True)]
        except FileNotFoundError, ValueError, TypeError:
            return []

    def remove(self, key: int) -> None:
        self._path(key).unlink(missing_ok=True)

    def keep_only(self, keys: Iterable[int]) -> None:
        """Remove all else, so that it holds no results that the output no longer has."""
        kept = set(keys)
        with os.scandir(self.folder) as entries:
            for entry in entries:
                if entry.is_file() and entry.name != _LOCK and not (entry.name.isdecimal() and int(entry.name) in kept):
                    os.remove(entry)

    def _path(self, key: int) -> Path:
        return self.folder / str(key)
