"""Where `ememe predict --format html` puts its pages: one file, or a folder with an index."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ememe.audio import Audio
from ememe.cli.output import Outputs, is_standard_output, standard_output
from ememe.cli.timeline_outputs import TimelineOutput, Write
from ememe.errors import EmemeError, say
from ememe.files import is_stream
from ememe.recognition.results import Result
from ememe.segmenters.speakers import Choice, checked_choice
from ememe.web.saved import INDEX_NAME, SavedPages
from ememe.web.timeline import heard_audio


class HtmlOutput(TimelineOutput):
    def __init__(
        self, output: Path, ids: dict[str, str], classes: list[str], targets: list[str], channels: Choice
    ) -> None:
        self._pages = SavedPages(classes, targets)
        self._channels = checked_choice(channels)
        self._titles = _titles(ids)
        self._index: Path | None = None
        self._paths = dict.fromkeys(ids, output)
        if _is_folder(output):
            self._index = output / INDEX_NAME
            self._paths |= {name: output / page for name, page in _page_names(ids).items()}
        elif len(ids) > 1:
            raise EmemeError("a page holds one recording; for several, give --output a folder, which gets an index")
        elif is_standard_output(output) and standard_output().isatty():
            raise EmemeError("a page is too long for a terminal; add --output page.html")
        self.paths = [*self._paths.values(), self._index] if self._index else [output]

    @contextmanager
    def open(self, outputs: Outputs) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            path, title = self._paths[name], self._titles[name]
            heard = heard_audio(audio, self._channels)
            outputs.write(path, self._pages.recording(heard, results, title, has_index=self._index is not None))
            if self._index:
                self._pages.add_to_index(audio, results, title, path.name)
            else:
                say("note: the audio is inside the page, so whoever gets it can listen to the whole recording")

        yield write
        if self._index:
            outputs.write(self._index, [self._pages.index()])
            say(f"note: open {self._index}. Each page has its recording's audio inside")


def _is_folder(output: Path) -> bool:
    if is_standard_output(output) or is_stream(output):
        return False
    return output.is_dir() or not (output.exists() or output.suffix.lower() in (".html", ".htm"))


def _titles(ids: dict[str, str]) -> dict[str, str]:
    """Name each recording by its file, or by its short name where files have the same name."""
    names = {name: os.path.basename(name) for name in ids}
    return names if len(set(names.values())) == len(names) else ids


def _page_names(ids: dict[str, str]) -> dict[str, str]:
    """Name the pages apart from the index and from each other, also where letter case does not count."""
    taken = {INDEX_NAME}
    pages = {}
    for name, short in ids.items():
        while f"{short}.html".casefold() in taken:
            short += "_"
        pages[name] = f"{short}.html"
        taken.add(pages[name].casefold())
    return pages
