"""The files that `ememe predict` fills in each format: one for all recordings, or one for each."""

import os
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from ememe.audio import RATE, Audio
from ememe.audio.inputs import Input
from ememe.cli.batch import file_stems, short_names
from ememe.cli.outcomes import Outcome
from ememe.cli.output import Outputs, encoded, is_standard_output, standard_output
from ememe.cli.picture import picture
from ememe.errors import EmemeError, note, require_extra
from ememe.files import is_stream
from ememe.formats.tables import csv_rows, path_in_table
from ememe.formats.timelines import TimelineTable, as_text
from ememe.recognition.prediction import Predictor
from ememe.recognition.results import Result

PICTURES = ("png", "svg", "pdf")
ONE_RECORDING_SUFFIXES = {"textgrid": ".TextGrid", "srt": ".srt", "vtt": ".vtt"}  # a file of these holds no more

Outcomes = Iterator[tuple[int, Outcome]]  # each with its recording's number


class OwnFile(NamedTuple):
    """A file for one recording alone. The job that labels the recording writes it, since it has the audio."""

    path: Path
    kind: str
    title: str = ""  # of a page
    is_indexed: bool = False

    def content(self, name: str, audio: Audio, results: list[Result], predictor: Predictor) -> Iterable[bytes]:
        classes, targets = predictor.pipeline.classifier.classes, predictor.pipeline.classifier.targets
        if self.kind in PICTURES:
            return [picture(audio, results, classes, self.kind)]
        if self.kind != "html":
            return [encoded(as_text(self.kind, results, name, len(audio) / RATE))]
        from ememe.web.pages import RecordingPage  # only this format pays for the imports
        from ememe.web.ranking import ranking_entry, source_key

        page = RecordingPage.make(self.title, audio, results, classes, targets, predictor.speaker_finder.channels)
        if self.is_indexed:
            page.source, page.entry = source_key(name), ranking_entry(self.title, page.recording)
        return page.pieces()


@dataclass
class Layout:
    """Where one kind of output goes."""

    path: Path  # a file or a folder
    kind: str

    @property
    def common_files(self) -> list[Path]:
        """Those that `write` fills."""
        return []

    @property
    def place(self) -> Path:
        """A file's path, beside which the batch may keep its outcomes."""
        return self.path

    def own_files(self, number: int) -> list[OwnFile]:
        return []

    def file_name(self, outcome: Outcome) -> str:
        """Return what rows call their recording."""
        return outcome.name

    def write(self, outcomes: Outcomes, outputs: Outputs) -> None:
        """Take all outcomes."""
        for _ in outcomes:
            pass


def timeline_layout(kind: str, output: Path, recordings: Sequence[Input], predictor: Predictor) -> Layout:
    classifier, is_one = predictor.pipeline.classifier, len(recordings) == 1
    if kind == "html":
        if _is_folder(output):
            return Pages.of(output, recordings, classifier.classes, classifier.targets)
        if not is_one:
            raise EmemeError("a page holds one recording; for several, give --output a folder, which gets an index")
        if is_standard_output(output) and standard_output().isatty():
            raise EmemeError("a page is too long for a terminal; add --output page.html")
        return Page(output, kind, os.path.basename(str(recordings[0].name)))
    if kind in ("csv", "parquet"):
        if kind == "parquet":
            require_extra("pyarrow", "--format parquet", "parquet")
            if is_standard_output(output) and standard_output().isatty():
                raise EmemeError("Parquet is no text for a terminal; add --output NAME.parquet")
        return Table(output, kind, TimelineTable(classifier.classes, classifier.targets, predictor.gives_text))
    if (suffix := ONE_RECORDING_SUFFIXES.get(kind)) and (not is_one or output.is_dir()):
        if is_standard_output(output) or output.is_file() or output.suffix.lower() == suffix.lower():
            raise EmemeError(f"a {suffix} file holds one recording; for several, give --output a folder")
        return Folder(output, kind, file_stems(short_names(recordings)), suffix)
    return TextFile(output, kind, short_names(recordings) if kind in ("rttm", "speakers") else None)


def picture_layout(plot: Path, recordings: Sequence[Input]) -> Layout:
    if plot.is_dir() or not plot.suffix:
        return Folder(plot, "png", file_stems(short_names(recordings)), ".png")
    if (kind := plot.suffix[1:].lower()) not in PICTURES:
        raise EmemeError(
            f"--plot {plot}: {plot.suffix} is no format; end it in .{', .'.join(PICTURES)}, or name a folder"
        )
    if len(recordings) > 1:
        raise EmemeError("a picture holds one recording; for several, give --plot a folder")
    return OneFile(plot, kind)


def _is_folder(output: Path) -> bool:
    if is_standard_output(output) or is_stream(output):
        return False
    return output.is_dir() or not (output.exists() or output.suffix.lower() in (".html", ".htm"))


# One file for all recordings.


@dataclass
class TextFile(Layout):
    """JSON lines, RTTM, or the TextGrid or subtitles of one recording."""

    ids: list[str] | None  # for the formats that have them

    @property
    def common_files(self) -> list[Path]:
        return [self.path]

    def write(self, outcomes: Outcomes, outputs: Outputs) -> None:
        texts = (
            as_text(self.kind, outcome.results, self.ids[number] if self.ids else "", outcome.duration)
            for number, outcome in outcomes
            if not outcome.error
        )
        outputs.write(self.path, map(encoded, texts))


@dataclass
class Table(Layout):
    """CSV or Parquet."""

    table: TimelineTable

    def __post_init__(self) -> None:
        saved_as = _saved_as(self.path)
        self._elsewhere = saved_as if saved_as and saved_as.parent.resolve() != Path.cwd().resolve() else None

    @property
    def common_files(self) -> list[Path]:
        return [self.path]

    def file_name(self, outcome: Outcome) -> str:
        """Return the recording's path from the table's own folder, which is where a table's paths count from."""
        if self._elsewhere and outcome.is_path and not os.path.isabs(outcome.name):
            return path_in_table(outcome.name, self._elsewhere)
        return outcome.name

    def write(self, outcomes: Outcomes, outputs: Outputs) -> None:
        timelines = (outcome.renamed(self.file_name(outcome)).results for _, outcome in outcomes)
        if self.kind == "csv":
            outputs.write(self.path, (encoded(csv_rows(rows)) for rows in self.table.rows(timelines)))
        else:
            with outputs.open(self.path) as (file,):
                self.table.write_parquet(timelines, file)


def _saved_as(path: Path) -> Path | None:
    """Return the file that a table ends up in, or None if it goes to a pipe or a device."""
    if not is_standard_output(path):
        return None if is_stream(path) else path
    if not stat.S_ISREG(os.fstat(1).st_mode):
        return None
    # Only Linux tells where it was redirected to. Elsewhere this is a folder without audio, so paths become absolute.
    return Path(os.path.realpath("/dev/stdout"))


# A file for each recording.


@dataclass
class OneFile(Layout):
    """The picture or page of the only recording."""

    title: str = ""

    def own_files(self, number: int) -> list[OwnFile]:
        return [OwnFile(self.path, self.kind, self.title)]


class Page(OneFile):
    def write(self, outcomes: Outcomes, outputs: Outputs) -> None:
        super().write(outcomes, outputs)
        note("the audio is inside the page, so whoever gets it can listen to the whole recording")


@dataclass
class Folder(Layout):
    """TextGrids, subtitles or pictures."""

    stems: list[str]
    suffix: str

    @property
    def place(self) -> Path:
        return self.path / self.kind

    def own_files(self, number: int) -> list[OwnFile]:
        stem = self.stems[number]
        return [OwnFile(self.path / f"{stem}{self.suffix}", self.kind)] if stem else []


@dataclass
class Pages(Folder):
    """A page for each recording, and an index."""

    titles: list[str]
    classes: list[str]
    targets: list[str]

    @classmethod
    def of(cls, folder: Path, recordings: Sequence[Input], classes: list[str], targets: list[str]) -> Pages:
        """A page is titled by its file, or by its short name where files have the same name."""
        ids, names = short_names(recordings), [os.path.basename(str(each.name)) for each in recordings]
        counts = Counter(dict(zip(ids, names)).values())
        titles = [name if counts[name] == 1 else short for name, short in zip(names, ids)]
        return cls(folder, "html", file_stems(ids, "index"), ".html", titles, classes, targets)

    @property
    def common_files(self) -> list[Path]:
        return [self.path / "index.html"]

    def own_files(self, number: int) -> list[OwnFile]:
        return [file._replace(title=self.titles[number], is_indexed=True) for file in super().own_files(number)]

    def write(self, outcomes: Outcomes, outputs: Outputs) -> None:
        from filelock import FileLock

        from ememe.web.ranking import failure_text, index_page, listed_failures, source_key

        (index,) = self.common_files
        earlier = listed_failures(index)
        failures: dict[str, str | None] = {}  # None for one that is mended
        for number, outcome in outcomes:
            if (key := source_key(outcome.name)) in earlier or outcome.error:
                failures[key] = outcome.error and failure_text(self.titles[number], outcome.error)
        # Shards share the index, and the last to get here lists all pages.
        with FileLock(self.path / ".index.lock") if outputs.shard else nullcontext():
            outputs.write(index, index_page(index, self.classes, self.targets, failures), is_shared=True)
        note(f"open {index}. Each page has its recording's audio inside")
