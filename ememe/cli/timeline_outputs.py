"""Where `ememe predict` writes each format."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ememe.audio import RATE, Audio
from ememe.cli.output import Outputs, encoded, is_standard_output
from ememe.errors import EmemeError
from ememe.files import is_stream
from ememe.formats.tables import path_in_table
from ememe.formats.timelines import CsvTimeline, as_text
from ememe.recognition.results import Result

Write = Callable[[str, Audio, list[Result]], None]  # takes a recording's name, audio and results


class TimelineOutput(ABC):
    paths: list[Path]  # all that it may write

    @abstractmethod
    def open(self, outputs: Outputs) -> AbstractContextManager[Write]:
        """Start writing. The output is complete when the block ends without an error."""

    def file_name(self, name: str, audio: Audio) -> str:
        """Return what results call their recording."""
        return name


class TextFile(TimelineOutput):
    """JSON lines, RTTM, or the TextGrid of one recording."""

    def __init__(self, path: Path, kind: str, ids: dict[str, str]) -> None:
        self.paths = [path]
        self._kind = kind
        self._ids = ids

    @contextmanager
    def open(self, outputs: Outputs) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            file.write(encoded(as_text(self._kind, results, self._ids[name], len(audio) / RATE)))
            file.flush()

        with outputs.open(*self.paths) as (file,):
            yield write


class CsvFile(TimelineOutput):
    def __init__(self, path: Path, table: CsvTimeline) -> None:
        self.paths = [path]
        self._table = table
        self._saved_as = _saved_as(path)

    @contextmanager
    def open(self, outputs: Outputs) -> Iterator[Write]:
        def write(_name: str, _audio: Audio, results: list[Result]) -> None:
            file.write(encoded(self._table.add(results)))
            file.flush()

        with outputs.open(*self.paths) as (file,):
            yield write
            file.write(encoded(self._table.finish()))

    def file_name(self, name: str, audio: Audio) -> str:
        """A table's paths count from its own folder, so one that is saved elsewhere cannot keep them as typed."""
        is_relative_path = name == audio.name and not os.path.isabs(name)  # and no key of a wav.scp
        if is_relative_path and self._saved_as and self._saved_as.parent.resolve() != Path.cwd().resolve():
            return path_in_table(name, self._saved_as)
        return name


def _saved_as(path: Path) -> Path | None:
    """Return the file that a table ends up in, or None if it goes to a pipe or a device."""
    if not is_standard_output(path):
        return None if is_stream(path) else path
    if not stat.S_ISREG(os.fstat(1).st_mode):
        return None
    # Only Linux tells where it was redirected to. Elsewhere this is a folder without audio, so paths become absolute.
    return Path(os.path.realpath("/dev/stdout"))


class TextGridFolder(TimelineOutput):
    def __init__(self, folder: Path, ids: dict[str, str]) -> None:
        if is_standard_output(folder) or folder.is_file() or folder.suffix.lower() == ".textgrid":
            raise EmemeError("a TextGrid holds one recording; for several, give --output a folder")
        self._paths = {name: folder / f"{short}.TextGrid" for name, short in ids.items()}
        self.paths = list(self._paths.values())

    @contextmanager
    def open(self, outputs: Outputs) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            outputs.write(self._paths[name], [encoded(as_text("textgrid", results, name, len(audio) / RATE))])

        yield write
