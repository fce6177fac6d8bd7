"""Where `ememe predict` writes each format."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from ememe.audio import RATE, Audio
from ememe.cli import earlier_output
from ememe.cli.output import encoded, is_standard_output, writing
from ememe.errors import EmemeError
from ememe.files import write_text
from ememe.formats.label_tables import path_in_table
from ememe.formats.timelines import CsvTimeline, as_text
from ememe.recognition.results import Result

Write = Callable[[str, Audio, list[Result]], None]  # takes a recording's name, audio and results


class TimelineOutput(ABC):
    paths: list[Path | None]  # all that it may write; None is standard output

    @abstractmethod
    def open(self) -> AbstractContextManager[Write]:
        """Start writing. The output is complete when the block ends without an error."""

    def is_ours(self, path: Path) -> bool:
        """Tell whether a file is an earlier output, which may be replaced."""
        return earlier_output.is_timeline(path)

    def file_name(self, name: str, audio: Audio) -> str:
        """Return what results call their recording."""
        return name


class TextFile(TimelineOutput):
    """JSON lines, RTTM, or the TextGrid of one recording."""

    def __init__(self, path: Path | None, kind: str, ids: dict[str, str]) -> None:
        self.paths = [path]
        self._kind = kind
        self._ids = ids

    @contextmanager
    def open(self) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            file.write(encoded(as_text(self._kind, results, self._ids[name], len(audio) / RATE)))
            file.flush()

        with writing(self.paths[0]) as file:
            yield write


class CsvFile(TimelineOutput):
    def __init__(self, path: Path | None, table: CsvTimeline) -> None:
        self.paths = [path]
        self._table = table
        self._saved_as = Path(os.path.realpath("/dev/stdout")) if path is None or is_standard_output(path) else path

    @contextmanager
    def open(self) -> Iterator[Write]:
        def write(_name: str, _audio: Audio, results: list[Result]) -> None:
            file.write(encoded(self._table.add(results)))
            file.flush()

        with writing(self.paths[0]) as file:
            yield write
            file.write(encoded(self._table.finish()))

    def file_name(self, name: str, audio: Audio) -> str:
        """A table's paths count from its own folder, so one that is saved elsewhere cannot keep them as typed."""
        is_relative_path = name == audio.name and not os.path.isabs(name)  # and no key of a wav.scp
        is_saved = self._saved_as.is_file() or (self._saved_as == self.paths[0] and not self._saved_as.exists())
        if is_relative_path and is_saved and self._saved_as.parent.resolve() != Path.cwd():
            return path_in_table(name, self._saved_as)
        return name


class TextGridFolder(TimelineOutput):
    def __init__(self, folder: Path | None, ids: dict[str, str]) -> None:
        if folder is None or is_standard_output(folder) or folder.is_file() or folder.suffix.lower() == ".textgrid":
            raise EmemeError("a TextGrid holds one recording; for several, give --output a folder")
        self._paths = {name: folder / f"{short}.TextGrid" for name, short in ids.items()}
        self.paths = list(self._paths.values())

    @contextmanager
    def open(self) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            write_text(self._paths[name], as_text("textgrid", results, name, len(audio) / RATE))

        yield write
