"""The options that would read a table or a folder that was refused. They are guesses, so they are only ever shown."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path, PurePath

from ememe.audio.paths import SUFFIXES
from ememe.corpora.custom import headings
from ememe.corpora.custom.columns import named_columns
from ememe.corpora.custom.locating import AudioFinder
from ememe.corpora.custom.name_parts import Part, guess_label, guess_speaker, pattern_for, varying_parts
from ememe.errors import EmemeError
from ememe.formats.sheet import LayoutError
from ememe.settings import Settings

MAX_SEARCHED = 100_000  # files, so that a table in a large folder is still refused quickly
SAMPLE = 50  # rows
SHOWN_HEADINGS = 30


@dataclass
class Advice:
    audio: str = ""
    columns: dict[str, str] = field(default_factory=dict)
    pattern: str = ""
    settings: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)

    def lines(self) -> list[str]:
        columns = " ".join(f"{name}={source}" for name, source in self.columns.items())
        words = []
        for option, value in (("--audio", self.audio), ("--columns", columns), ("--pattern", self.pattern)):
            if value:
                words += [option, value]
        for setting in self.settings:
            words += ["--set", setting]
        options = ["These options may read it:", f"    {shlex.join(words)}"] if words else []
        return [*options, *self.remarks, "docs/own-data.md explains the options."]


@contextmanager
def advised(source: Path, settings: Settings) -> Iterator[None]:
    """Add advice to the error of a table or folder whose layout is not the expected one."""
    try:
        yield
    except LayoutError as error:
        advice = _for_folder(source, settings) if source.is_dir() else _for_table(source, settings)
        raise EmemeError("\n".join([f"{error}.", *advice.lines()])) from None


def _audio_below(folder: Path) -> list[Path]:
    paths = islice(folder.rglob("[!.]*"), MAX_SEARCHED)
    return sorted(path for path in paths if path.suffix.lower() in SUFFIXES)


def _for_folder(root: Path, settings: Settings) -> Advice:
    advice = Advice()
    if paths := [PurePath(path.relative_to(root)) for path in _audio_below(root)]:
        _add_pattern(advice, paths, None, not settings["corpus.unknown_speakers"])
    if tables := sorted(path.name for path in root.glob("*") if path.suffix.lower() in (".csv", ".tsv", ".xlsx")):
        advice.remarks.append(f"If a table holds the labels, give that to --corpus: {', '.join(tables[:5])}.")
    return advice


def _for_table(path: Path, settings: Settings) -> Advice:
    table = headings.read_any_table(path)
    advice = Advice(settings["corpus.audio"])
    if not table:
        return advice
    advice.remarks.append(f"Its columns are {', '.join(list(table)[:SHOWN_HEADINGS])}.")
    given = headings.that_fit(named_columns(settings), table)
    advice.columns = headings.guess_columns(table) | given
    paths = _add_audio(advice, table, path.absolute().parent)
    has = advice.columns.keys() | headings.known_names(table)
    needs_speaker = "speaker" not in has and not settings["corpus.unknown_speakers"]
    needs_label = not (has & {"label", "votes"} or settings["corpus.targets"])
    if settings["corpus.pattern"]:
        advice.pattern = settings["corpus.pattern"]
    elif paths and (needs_speaker or needs_label):
        labels = None if needs_label else headings.first_labels(table, advice.columns)
        _add_pattern(advice, paths, labels, needs_speaker)
    if numbers := headings.numbers_by_rater(table):
        advice.remarks.append(f"To learn numbers too, give --target NAME, and add NAME={numbers[0]} to --columns.")
    return advice


def _add_audio(advice: Advice, table: headings.Table, home: Path) -> list[PurePath]:
    """Find the column that names the audio files, and their folder. Return each row's file, as far as it is known."""
    advice.columns = {"file": ""} | advice.columns  # it is shown first
    sources = [advice.columns["file"]] if advice.columns["file"] else list(table)
    for folder in [Path(advice.audio)] if advice.audio else [home, home.parent]:
        finder = AudioFinder(folder, _audio_below(folder))
        if found := _best_source(sources, table, finder):
            break
    else:
        found = advice.columns["file"] or headings.guess_file(table)
        advice.audio = advice.audio or "FOLDER"
        advice.remarks.append("No column names audio files near the table, so fill in their folder.")
    advice.columns["file"] = found or "HEADING"
    names = headings.cells_of(table, found) if found else []
    if found and headings.known_names({found: []}) == {"file"}:
        del advice.columns["file"]
    if not names or all(os.path.isfile(AudioFinder(home).as_written(name)) for name in names[:SAMPLE]):
        return [PurePath(name.replace("\\", "/")) for name in names]
    located = {name: finder.candidates(name) for name in set(names)}
    if folders := [own[0].parent for own in located.values() if len(own) == 1]:
        advice.audio = os.path.commonpath(folders)
    return [located[name][0] if located[name] else PurePath(name) for name in names]


def _best_source(sources: list[str], table: headings.Table, finder: AudioFinder) -> str:
    """Choose the column that names most files, and of equal ones that with the fullest names."""
    fits = {}
    for source in sources:
        names = [name for name in headings.cells_of(table, source)[:SAMPLE] if name]
        found = [name for name in names if finder.candidates(name) or os.path.isfile(finder.as_written(name))]
        if 2 * len(found) > len(names):
            fits[source] = len(set(found)), sum(map(len, found))
    return max(fits, key=fits.__getitem__, default="")


def _add_pattern(advice: Advice, paths: list[PurePath], labels: list[str] | None, needs_speaker: bool) -> None:
    """Guess which parts of the names are the speaker and, without `labels`, the label."""
    parts = varying_parts(paths)
    fields: dict[str, Part] = {}
    if labels is None and (label := guess_label(parts)):
        fields["label"] = label
        labels = label.values
    if needs_speaker and (speaker := guess_speaker(parts, labels)):
        fields["speaker"] = speaker
        advice.remarks.append(f"Check that these are the speakers, or the scores will be wrong: {speaker.described()}.")
    elif needs_speaker:
        advice.settings.append("corpus.unknown_speakers=true")
        advice.remarks.append("Nothing looks like the speakers. Name them if you can: without, scores are optimistic.")
    if fields:
        advice.pattern = pattern_for(fields, paths)
    if labels is None:
        advice.remarks.append("The pattern still needs {label}, for the part of the name that is the class.")
    others = [part for part in parts if part not in fields.values()]
    if others and (needs_speaker or labels is None):
        advice.remarks.append("Other parts of the names:")
        advice.remarks += [f"    {pattern_for({'x': part}, paths)} gives {part.described()}" for part in others]
