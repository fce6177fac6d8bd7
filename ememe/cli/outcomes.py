"""What became of a recording, and the folder that keeps it for the next run of the same command."""

import getpass
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ememe.audio.inputs import Input
from ememe.errors import note
from ememe.files import FileState, read_json, shortened, write_text
from ememe.formats.stamps import digest_of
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
    is_set_aside: bool = False  # one of its own files could not take its place
    file_states: list[FileState] = field(default_factory=list)  # of those files

    def renamed(self, name: str) -> Outcome:
        results = [Result({**result, "file": name}) for result in self.results]
        notes = [text.replace(self.name, name) for text in self.notes]
        error = self.error and self.error.replace(self.name, name)
        return replace(self, name=name, results=results, notes=notes, error=error)


@dataclass
class Store:
    """A hidden folder with a file for each finished task. Files need no locks, so jobs on any node can add theirs."""

    folder: Path

    @classmethod
    def beside(cls, output: Path, part: str) -> Store:
        """`part` tells apart the runs that may share an output's place."""
        folder = output.absolute().with_name(f".{shortened(output.name + part)}{SUFFIX}")
        if folder.exists() and not os.access(folder, os.W_OK):  # it is a colleague's
            folder = folder.with_name(f"{folder.name}.{getpass.getuser()[:16]}")
        return cls(folder)

    @cached_property
    def tag(self) -> str:
        """What marks the temporary files of this batch, and of no other that may be running."""
        return f"{digest_of(str(self.folder))[:10]}-"

    @contextmanager
    def open(self) -> Iterator[None]:
        """Make the folder, for the user alone, and keep other runs out."""
        from filelock import FileLock, Timeout  # slow to import, beside the work on one file

        self.folder.mkdir(0o700, parents=True, exist_ok=True)
        lock = FileLock(self.folder / _LOCK)
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            note(f"waiting for another run that writes to the same output in {self.folder.parent}")
            held = lock.acquire()
        with held:
            try:
                yield
            except OSError, KeyboardInterrupt:
                note("what is done is kept, and the same command goes on from there")
                raise

    def count(self) -> int:
        return len(os.listdir(self.folder))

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
                if entry.is_dir():  # the logs of a cluster's failed jobs
                    shutil.rmtree(entry, ignore_errors=True)
                elif entry.name != _LOCK and not (entry.name.isdecimal() and int(entry.name) in kept):
                    os.remove(entry)

    def _path(self, key: int) -> Path:
        return self.folder / str(key)
