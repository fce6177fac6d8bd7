"""Commands on many files: what they read, what the recordings are called, and going on after a bad one."""

import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ememe.audio import SUFFIXES, existing_path
from ememe.audio.inputs import Input
from ememe.errors import EmemeError, say
from ememe.formats.kaldi import read_table


class AllFailed(EmemeError):
    """There is no result at all, so an earlier output is left alone."""


@dataclass
class Tally:
    """Counts a command's recordings as they are done."""

    total: int
    done: int = 0
    failed: int = 0

    def add(self, error: str | None = None) -> None:
        """Count a recording, and report its error."""
        self.done += 1
        if error is not None:
            self.failed += 1
            if self.failed == self.total:
                raise AllFailed(error)
            say(f"error: {error}")

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Count the recording that the block works on, and go on after its error."""
        try:
            yield
        except EmemeError as error:
            self.add(str(error))
        else:
            self.add()

    def exit_status(self) -> int:
        if not self.failed:
            return 0
        say(f"{self.failed} of {self.total} recordings failed; the others were written")
        return 1


def input_files(files: Sequence[str], recordings: Sequence[Input]) -> Iterator[Path]:
    """Yield what may be read for a command's FILE arguments: the recordings, Kaldi's tables, and what those list."""
    yield from (existing_path(str(recording.name)) for recording in recordings)
    for path in map(existing_path, files):
        yield path
        if os.path.isdir(path):
            yield from (path / table for table in ("wav.scp", "segments", "utt2spk", "reco2channel"))
            path /= "wav.scp"
        if path.suffix == ".scp" and os.path.isfile(path):
            with suppress(EmemeError, OSError):  # it is reported when its turn comes
                yield from map(existing_path, read_table(path).values())


def short_names(recordings: Sequence[Input]) -> list[str]:
    """Give each recording an id without white space: its file's stem, or more of its path if that stem repeats."""
    names = (str(recording.name) for recording in recordings)
    files = {name for name in names if os.path.dirname(name) or Path(name).suffix.lower() in SUFFIXES}  # no keys
    repeated = {stem for stem, count in Counter(Path(name).stem for name in files).items() if count > 1}
    folders = {os.path.dirname(os.path.abspath(name)) + os.sep for name in files} if repeated else ()
    shared = os.path.commonprefix(list(folders)).rfind(os.sep) + 1
    owners: dict[str, Input] = {}
    ids = []
    for recording in recordings:
        if (short := str(recording.name)) in files:
            stem = Path(short).stem
            short = os.path.abspath(short)[shared:].replace(":\\", " ") if stem in repeated else stem  # of a drive
        short = "_".join(short.replace("/", " ").replace(os.sep, " ").split())
        while owners.setdefault(short, recording).source != recording.source:  # unless it is the same, named twice
            short += "_"
        ids.append(short)
    return ids


def file_stems(ids: Sequence[str], reserved: str = "") -> list[str]:
    """Name files apart, also where case or Unicode form does not count. A recording's second mention gets none."""
    owners = {reserved: ""}
    stems = []
    for short in ids:
        stem = short
        while owners.get(key := unicodedata.normalize("NFC", stem.casefold()), short) != short:
            stem += "_"
        stems.append("" if key in owners else stem)
        owners[key] = short
    return stems
