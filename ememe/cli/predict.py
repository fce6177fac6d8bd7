"""`ememe predict`."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from ememe.audio import existing_path
from ememe.cli.batch import Batch
from ememe.cli.output import Outputs, choose_format, encoded, input_files
from ememe.cli.picture import picture
from ememe.cli.timeline_outputs import CsvFile, TextFile, TextGridFolder, TimelineOutput
from ememe.errors import EmemeError, say
from ememe.formats.tables import csv_rows
from ememe.formats.timelines import CsvTimeline
from ememe.recognition.prediction import Predictor
from ememe.recognition.recognizer import ScoringOptions
from ememe.recognition.storage import load
from ememe.recognition.summary import summarise
from ememe.recognition.words import WordSource
from ememe.segmenters.speakers import SpeakerFinder

FORMATS = ("jsonl", "csv", "rttm", "textgrid", "html")
PICTURES = (".png", ".svg", ".pdf")


def run(arguments: argparse.Namespace) -> int:
    batch = Batch(arguments.files, arguments.allow_pipes)
    ids = batch.short_names()
    kind = choose_format(arguments.format, arguments.output, FORMATS)
    pictures = _picture_paths(arguments.plot, ids) if arguments.plot else {}
    if arguments.summary and arguments.summary.suffix.lower() not in ("", ".csv"):
        raise EmemeError(f"--summary {arguments.summary}: {arguments.summary.suffix} is no format; end it in .csv")

    recognizer = load(arguments.model)
    scoring = ScoringOptions(arguments.priors, arguments.adapt, arguments.enrol, arguments.enrol_neutral)
    word_source = WordSource(arguments.text, arguments.words, arguments.language, arguments.aligner)
    speaker_finder = SpeakerFinder(arguments.channels, arguments.speakers)
    predictor = recognizer.predictor(arguments.unit, scoring, word_source, arguments.min_score, speaker_finder)
    predictor.check_count(len(batch))
    timeline = _timeline_output(kind, arguments, ids, predictor)
    outputs = Outputs(arguments.force)
    summaries = [arguments.summary] if arguments.summary else []
    outputs.check([*timeline.paths, *pictures.values(), *summaries], _inputs(arguments, batch))

    summary = []
    with ExitStack() as stack:
        summary_file = stack.enter_context(outputs.open(arguments.summary))[0] if arguments.summary else None
        write_timeline = stack.enter_context(timeline.open(outputs))
        for item in batch:
            with batch.attempt():
                name = str(item.name)
                audio = item.open()
                results = predictor.timeline(audio, name, item.utterances)
                if not results:
                    say(f"note: no speech was found in {name}")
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
        from ememe.cli.html_output import HtmlOutput  # only this format needs the pages

        return HtmlOutput(arguments.output, ids, classifier.classes, classifier.targets, arguments.channels)
    if kind == "csv":
        return CsvFile(arguments.output, CsvTimeline(classifier.classes, classifier.targets, predictor.gives_text))
    if kind == "textgrid" and (len(ids) > 1 or arguments.output.is_dir()):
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


def _inputs(arguments: argparse.Namespace, batch: Batch) -> Iterator[Path]:
    yield from input_files(arguments.files, batch)
    yield from filter(None, (arguments.words, arguments.speakers))
    for recordings in filter(None, (arguments.enrol, arguments.enrol_neutral)):
        yield from map(existing_path, recordings.values())
