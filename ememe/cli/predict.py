"""`ememe predict`."""

import argparse
from contextlib import ExitStack
from pathlib import Path

from ememe.cli import earlier_output
from ememe.cli.batch import Batch
from ememe.cli.output import check_replaceable, choose_format, encoded, is_standard_output, writing
from ememe.cli.timeline_outputs import CsvFile, TextFile, TextGridFolder, TimelineOutput
from ememe.errors import EmemeError, say
from ememe.formats.timelines import CsvTimeline
from ememe.recognition.prediction import Predictor
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.storage import load
from ememe.recognition.summary import summarise
from ememe.recognition.transcripts import WordSource
from ememe.speakers.finding import SpeakerFinder
from ememe.tables import csv_rows

FORMATS = ("jsonl", "csv", "rttm", "textgrid", "html")
PICTURES = (".png", ".svg", ".pdf")


def run(arguments: argparse.Namespace) -> int:
    batch = Batch(arguments.files, arguments.allow_pipes)
    ids = batch.short_names()
    kind = choose_format(arguments.format, arguments.output, FORMATS)
    pictures = _picture_paths(arguments.plot, ids) if arguments.plot else {}

    recognizer = load(arguments.model)
    scoring = ScoringOptions(arguments.priors, arguments.adapt, arguments.enrol, arguments.enrol_neutral)
    word_source = WordSource(arguments.text, arguments.words, arguments.language, arguments.aligner)
    speaker_finder = SpeakerFinder(arguments.channels, arguments.speakers)
    predictor = recognizer.predictor(arguments.unit, scoring, word_source, arguments.min_score, speaker_finder)
    predictor.check_count(len(batch))
    output = _timeline_output(kind, arguments, ids, predictor)
    _check_outputs(output, list(pictures.values()), arguments)

    summary = []
    with ExitStack() as stack:
        summary_file = stack.enter_context(writing(arguments.summary)) if arguments.summary else None
        write_timeline = stack.enter_context(output.open())
        for item in batch:
            with batch.attempt():
                name = str(item.name)
                audio = item.open()
                results = predictor.timeline(audio, name, item.utterances)
                if not results:
                    say(f"note: no speech was found in {name}")
                file = output.file_name(name, audio)
                for result in results:
                    result["file"] = file
                write_timeline(name, audio, results)
                if summary_file:
                    summary += summarise(results, [file], recognizer.classes, recognizer.targets)
                if pictures:
                    from ememe.formats.picture import draw  # few runs need it

                    draw(audio, results, recognizer.classes, pictures[name])
        if summary_file and summary:
            summary_file.write(encoded(csv_rows([summary[0].keys(), *(row.values() for row in summary)])))
    return batch.exit_status()


def _timeline_output(
    kind: str, arguments: argparse.Namespace, ids: dict[str, str], predictor: Predictor
) -> TimelineOutput:
    classifier = predictor.pipeline.classifier
    if kind == "html":
        from ememe.cli.html_output import HtmlOutput  # only this format needs the pages

        return HtmlOutput(arguments.output, ids, classifier.classes, classifier.targets, arguments.channels)
    if kind == "csv":
        return CsvFile(arguments.output, CsvTimeline(classifier.classes, classifier.targets, predictor.gives_text))
    if kind == "textgrid" and (len(ids) > 1 or (arguments.output and arguments.output.is_dir())):
        return TextGridFolder(arguments.output, ids)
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


def _check_outputs(output: TimelineOutput, picture_paths: list[Path], arguments: argparse.Namespace) -> None:
    inputs = [path.resolve() for path in (arguments.words, arguments.speakers) if path]
    for path in output.paths:
        if path and path.resolve() in inputs:
            raise EmemeError(f"{path}: is an input, and would be overwritten; name another file")
        check_replaceable(path, output.is_ours)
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
