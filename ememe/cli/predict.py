"""`ememe predict`: it labels each recording, and hands the results to the output of the chosen format."""

import argparse
import os
import stat
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import partial
from pathlib import Path

from ememe.audio import RATE, Audio, existing_path
from ememe.cli.batch import Batch
from ememe.cli.output import Outputs, choose_format, encoded, is_standard_output, standard_output
from ememe.cli.picture import picture
from ememe.errors import EmemeError, note
from ememe.files import is_stream
from ememe.formats.tables import csv_rows, path_in_table
from ememe.formats.timelines import CsvTimeline, as_text
from ememe.recognition.prediction import Predictor
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.results import Result
from ememe.recognition.storage import load
from ememe.recognition.summary import summarise
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import Choice, SpeakerFinder, checked_choice, checked_speakers

PICTURES = (".png", ".svg", ".pdf")
INDEX_NAME = "index.html"
ONE_RECORDING_SUFFIXES = {"textgrid": ".TextGrid", "srt": ".srt", "vtt": ".vtt"}  # a file of these holds no more

Write = Callable[[str, Audio, list[Result]], None]  # takes a recording's name, audio and results


def run(arguments: argparse.Namespace) -> int:
    batch = Batch(arguments.files, arguments.allow_pipes)
    ids = batch.short_names()
    kind = choose_format(arguments.format, arguments.output, arguments.formats)
    pictures = _picture_paths(arguments.plot, ids) if arguments.plot else {}
    if arguments.summary and arguments.summary.suffix.lower() not in ("", ".csv"):
        raise EmemeError(f"--summary {arguments.summary}: {arguments.summary.suffix} is no format; end it in .csv")

    recognizer = load(arguments.model)
    scoring = ScoringOptions(arguments.priors, arguments.adapt, arguments.enrol, arguments.enrol_neutral)
    word_source = WordSource(
        arguments.text, arguments.words, arguments.language, arguments.aligner, arguments.transcribe
    )
    speaker_finder = SpeakerFinder(arguments.channels, checked_speakers(arguments.speakers))
    predictor = recognizer.predictor(arguments.unit, scoring, word_source, arguments.min_score, speaker_finder)
    predictor.check_count(len(batch))
    timeline = _timeline_output(kind, arguments, ids, predictor)
    outputs = Outputs(arguments.force)
    summaries = [arguments.summary] if arguments.summary else []
    outputs.check([*timeline.paths, *pictures.values(), *summaries], _inputs(arguments, batch, predictor))

    summary = []
    with ExitStack() as stack:
        summary_file = stack.enter_context(outputs.open(arguments.summary))[0] if arguments.summary else None
        write_timeline = stack.enter_context(timeline.open(outputs))
        for item in batch:
            name = str(item.name)
            with batch.attempt(partial(timeline.note_failure, name)):
                audio = item.open()
                results = predictor.timeline(audio, name, item.utterances)
                if not results:
                    note(f"no speech was found in {name}")
                file = timeline.file_name(name, audio)
                for result in results:
                    result["file"] = file
                write_timeline(name, audio, results)
                if summary_file:
                    summary += summarise(results, [file], recognizer.classes, recognizer.targets)
                if pictures:
                    path = pictures[name]
                    outputs.write(path, [picture(audio, results, recognizer.classes, path.suffix[1:].lower())])
        if summary_file and summary:
            summary_file.write(encoded(csv_rows([summary[0].keys(), *(row.values() for row in summary)])))
    return batch.exit_status() or int(outputs.failed)


def _timeline_output(
    kind: str, arguments: argparse.Namespace, ids: dict[str, str], predictor: Predictor
) -> TimelineOutput:
    classifier = predictor.pipeline.classifier
    if kind == "html":
        return HtmlOutput(arguments.output, ids, classifier.classes, classifier.targets, arguments.channels)
    if kind == "csv":
        return CsvFile(arguments.output, CsvTimeline(classifier.classes, classifier.targets, predictor.gives_text))
    if kind in ONE_RECORDING_SUFFIXES and (len(ids) > 1 or arguments.output.is_dir()):
        return TextFolder(arguments.output, kind, ids)
    return TextFile(arguments.output, kind, ids)


def _picture_paths(plot: Path, ids: dict[str, str]) -> dict[str, Path]:
    if plot.is_dir() or not plot.suffix:
        return {name: plot / f"{short}.png" for name, short in ids.items()}
    if plot.suffix.lower() not in PICTURES:
        raise EmemeError(
            f"--plot {plot}: {plot.suffix} is no format; end it in {', '.join(PICTURES)}, or name a folder"
        )
    if len(ids) > 1:
        raise EmemeError("a picture holds one recording; for several, give --plot a folder")
    return dict.fromkeys(ids, plot)


def _inputs(arguments: argparse.Namespace, batch: Batch, predictor: Predictor) -> Iterator[Path]:
    yield from batch.input_files()
    yield from predictor.words.paths
    if rttm := predictor.speaker_finder.rttm:
        yield rttm
    for recordings in filter(None, (arguments.enrol, arguments.enrol_neutral)):
        yield from map(existing_path, recordings.values())


class TimelineOutput(ABC):
    """Where the timelines go, in one format."""

    paths: list[Path]  # all that it may write

    @abstractmethod
    def open(self, outputs: Outputs) -> AbstractContextManager[Write]:
        """Start writing. The output is complete when the block ends without an error."""

    def file_name(self, name: str, audio: Audio) -> str:
        """Return what results call their recording."""
        return name

    def note_failure(self, name: str, error: EmemeError) -> None:  # noqa: B027
        """Take note of a recording that gave no results. Only an index has a place for it."""


class TextFile(TimelineOutput):
    """JSON lines, RTTM, or the TextGrid or subtitles of one recording."""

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
    """One table for all recordings."""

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
        """Return the recording's path from the table's own folder, which is where a table's paths count from."""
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


class TextFolder(TimelineOutput):
    """A TextGrid or subtitles for each recording."""

    def __init__(self, folder: Path, kind: str, ids: dict[str, str]) -> None:
        suffix = ONE_RECORDING_SUFFIXES[kind]
        if is_standard_output(folder) or folder.is_file() or folder.suffix.lower() == suffix.lower():
            raise EmemeError(f"a {suffix} file holds one recording; for several, give --output a folder")
        self._kind = kind
        self._paths = {name: folder / f"{short}{suffix}" for name, short in ids.items()}
        self.paths = list(self._paths.values())

    @contextmanager
    def open(self, outputs: Outputs) -> Iterator[Write]:
        def write(name: str, audio: Audio, results: list[Result]) -> None:
            outputs.write(self._paths[name], [encoded(as_text(self._kind, results, name, len(audio) / RATE))])

        yield write


class HtmlOutput(TimelineOutput):
    """One page, or a folder with a page for each recording and an index."""

    def __init__(
        self, output: Path, ids: dict[str, str], classes: list[str], targets: list[str], channels: Choice
    ) -> None:
        self._classes, self._targets, self._channels = classes, targets, checked_choice(channels)
        self._errors: dict[str, str | None] = {}  # None for a recording that was written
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
        from ememe.web.pages import RecordingPage  # only this format pays for the imports
        from ememe.web.ranking import failure_text, index_page, source_key

        def write(name: str, audio: Audio, results: list[Result]) -> None:
            page = RecordingPage.make(self._titles[name], audio, results, self._classes, self._targets, self._channels)
            page.source = source_key(name) if self._index else ""
            outputs.write(self._paths[name], page.pieces())
            self._errors[name] = None
            if not self._index:
                note("the audio is inside the page, so whoever gets it can listen to the whole recording")

        yield write
        if self._index:
            failures = {
                source_key(name): error and failure_text(self._titles[name], error)
                for name, error in self._errors.items()
            }
            outputs.write(self._index, [index_page(self._index, self._classes, self._targets, failures)])
            note(f"open {self._index}. Each page has its recording's audio inside")

    def note_failure(self, name: str, error: EmemeError) -> None:
        self._errors[name] = str(error)


def _is_folder(output: Path) -> bool:
    if is_standard_output(output) or is_stream(output):
        return False
    return output.is_dir() or not (output.exists() or output.suffix.lower() in (".html", ".htm"))


def _titles(ids: dict[str, str]) -> dict[str, str]:
    """Name each recording by its file, or by its short name where files have the same name."""
    counts = Counter(map(os.path.basename, ids))
    return {name: os.path.basename(name) if counts[os.path.basename(name)] == 1 else ids[name] for name in ids}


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
