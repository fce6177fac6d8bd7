"""`ememe predict`."""

import argparse
from pathlib import Path

from ememe.audio import RATE
from ememe.cli.batch import Batch, encoded, format_of, short_names, writing
from ememe.errors import EmemeError, say
from ememe.files import write_text
from ememe.formats import timelines
from ememe.recognition.prediction import Predictor
from ememe.recognition.storage import load

PICTURES = (".png", ".svg", ".pdf")


def run(arguments: argparse.Namespace) -> int:
    batch, kind = Batch(arguments), format_of(arguments, ("jsonl", "csv", "rttm", "textgrid"))
    is_one, output, plot = len(batch.items) == 1, arguments.output, arguments.plot
    is_folder = kind == "textgrid" and output and (output.is_dir() or not is_one)
    if not is_one and (
        arguments.text is not None or (arguments.words and arguments.words.suffix.lower() == ".textgrid")
    ):
        raise EmemeError("a transcript or a TextGrid belongs to one recording; for several, give --words a CTM")
    if not is_one and ((kind == "textgrid" and not output) or (plot and plot.suffix.lower() in PICTURES)):
        raise EmemeError("a TextGrid or a picture holds one recording; for several, give --output or --plot a folder")
    names = ("unit", "text", "words", "language", "aligner", "priors", "min_score", "adapt", "enrol")
    predictor = Predictor(load(arguments.model), **{name: getattr(arguments, name) for name in names})
    ids, classes = short_names([str(item.name) for item in batch.items]), predictor.recognizer.classes
    with writing(None if is_folder else output) as file:
        if kind == "csv":
            file.write(encoded(timelines.csv_header(classes, predictor.gives_text)))
        for item in batch:
            with batch.attempt():
                audio, short = item.open(), ids[str(item.name)]
                results = predictor.timeline(audio, item.name)
                if not results:
                    say(f"note: no speech was found in {item.name}")
                text = timelines.as_text(kind, results, short, len(audio) / RATE)
                if is_folder:
                    write_text(_new_textgrid(output / f"{short}.TextGrid"), text)
                else:
                    file.write(encoded(text))
                    file.flush()
                if plot:
                    from ememe.formats.picture import draw  # brings matplotlib

                    draw(audio, results, classes, plot if plot.suffix.lower() in PICTURES else plot / f"{short}.png")
    return batch.status()


def _new_textgrid(path: Path) -> Path:
    """A TextGrid that the user did not name may be their own annotation."""
    if path.exists():
        raise EmemeError(f"{path}: exists and is not overwritten; remove it, or give --output another folder")
    return path
