"""`ememe predict`."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from ememe.audio import RATE
from ememe.cli import earlier_output
from ememe.cli.batch import Batch
from ememe.cli.output import check_replaceable, choose_format, encoded, is_standard_output, writing
from ememe.errors import EmemeError, say
from ememe.files import write_text
from ememe.formats import timelines
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.storage import load
from ememe.recognition.summary import summarise
from ememe.recognition.transcripts import WordSource
from ememe.speakers.finding import SpeakerFinder
from ememe.tables import csv_rows

FORMATS = ("jsonl", "csv", "rttm", "textgrid")
PICTURES = (".png", ".svg", ".pdf")


def run(arguments: argparse.Namespace) -> int:
    batch = Batch(arguments.files, arguments.allow_pipes)
    ids = batch.short_names()
    kind = choose_format(arguments.format, arguments.output, FORMATS)
    textgrids = _textgrid_paths(arguments.output, ids) if kind == "textgrid" else {}
    pictures = _picture_paths(arguments.plot, ids) if arguments.plot else {}
    _check_outputs(list(textgrids.values()) or [arguments.output], list(pictures.values()), arguments)

    recognizer = load(arguments.model)
    scoring = ScoringOptions(arguments.priors, arguments.adapt, arguments.enrol)
    word_source = WordSource(arguments.text, arguments.words, arguments.language, arguments.aligner)
    speaker_finder = SpeakerFinder(arguments.channels, arguments.speakers)
    predictor = recognizer.predictor(arguments.unit, scoring, word_source, arguments.min_score, speaker_finder)
    predictor.check_count(len(batch))

    table = timelines.CsvTimeline(recognizer.classes, recognizer.targets, predictor.gives_text)
    summary = []
    with ExitStack() as stack:
        summary_file = stack.enter_context(writing(arguments.summary)) if arguments.summary else None
        shared_file = None if textgrids else stack.enter_context(writing(arguments.output))
        for item in batch:
            with batch.attempt():
                name = str(item.name)
                audio = item.open()
                results = predictor.timeline(audio, name, item.utterances)
                if not results:
                    say(f"note: no speech was found in {name}")
                if summary_file:
                    summary += summarise(results, [name], recognizer.classes, recognizer.targets)
                if kind == "csv":
                    text = table.add(results)
                else:
                    text = timelines.as_text(kind, results, ids[name], len(audio) / RATE)
                if shared_file:
                    shared_file.write(encoded(text))
                    shared_file.flush()
                else:
                    write_text(textgrids[name], text)
                if pictures:
                    from ememe.formats.picture import draw  # brings matplotlib

                    draw(audio, results, recognizer.classes, pictures[name])
        if shared_file and kind == "csv":
            shared_file.write(encoded(table.finish()))
        if summary_file and summary:
            summary_file.write(encoded(csv_rows([summary[0].keys(), *(row.values() for row in summary)])))
    return batch.exit_status()


def _textgrid_paths(output: Path | None, ids: dict[str, str]) -> dict[str, Path]:
    """Return each recording's TextGrid if the output is a folder, and nothing if it is one file."""
    if len(ids) == 1 and not (output and output.is_dir()):
        return {}
    if output is None or is_standard_output(output) or output.is_file() or output.suffix.lower() == ".textgrid":
        raise EmemeError("a TextGrid holds one recording; for several, give --output a folder")
    return {name: output / f"{short}.TextGrid" for name, short in ids.items()}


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


def _check_outputs(timeline_paths: list[Path | None], picture_paths: list[Path], arguments: argparse.Namespace) -> None:
    inputs = [path.resolve() for path in (arguments.words, arguments.speakers) if path]
    for path in timeline_paths:
        if path and path.resolve() in inputs:
            raise EmemeError(f"{path}: is an input, and would be overwritten; name another file")
        check_replaceable(path, earlier_output.is_timeline)
    for path in picture_paths:
        check_replaceable(path, earlier_output.is_picture)
    if arguments.summary:
        _check_summary(arguments.summary, arguments.output)


def _check_summary(summary: Path, output: Path | None) -> None:
    if summary.suffix.lower() not in ("", ".csv"):
        raise EmemeError(f"--summary {summary}: {summary.suffix} is no format; end it in .csv")
    if is_standard_output(summary):
        is_shared = is_standard_output(output)
    else:
        is_shared = output is not None and output.resolve() == summary.resolve()
    if is_shared:
        raise EmemeError(f"--summary {summary}: the timeline is written there too; give --output another file")
    check_replaceable(summary, earlier_output.is_summary)
