"""`ememe extract`."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ememe.audio import HOP, RATE, AudioArray
from ememe.cli.batch import Batch
from ememe.cli.feature_writers import ArffWriter, ArkWriter, CsvWriter, Writer
from ememe.cli.output import Outputs, choose_format, input_files
from ememe.errors import EmemeError
from ememe.features.clips import batches, whole
from ememe.features.extraction import acoustic_featurizer, check_windows, window_vectors
from ememe.features.featurizer import Featurizer

FORMATS = ("csv", "arff", "ark")


def run(arguments: argparse.Namespace) -> int:
    featurizer = acoustic_featurizer(arguments.feats)
    kind = choose_format(arguments.format, arguments.output, FORMATS)
    if arguments.frames and (not featurizer.has_frames or arguments.window is not None):
        raise EmemeError("--frames takes no --window, and one set that has frames, such as mfcc, is09 or batliner")
    check_windows(arguments.window, arguments.hop)
    batch = Batch(arguments.files, arguments.allow_pipes, by_segment=True)
    paths = _ark_and_scp(arguments.output) if kind == "ark" else [arguments.output]
    outputs = Outputs(arguments.force)
    outputs.check(paths, input_files(arguments.files, batch))
    writer: Writer
    with outputs.open(*paths) as files:
        if kind == "ark":
            writer = ArkWriter(files[0], files[1], arguments.output, batch.short_names(), arguments.frames)
        else:
            columns = _columns(featurizer, arguments.frames, arguments.window)
            writer = ArffWriter(files[0], columns) if kind == "arff" else CsvWriter(files[0], columns)
        if arguments.window is None:
            _extract_recordings(batch, featurizer, arguments.frames, writer)
        else:
            _extract_windows(batch, featurizer, arguments.window, arguments.hop, writer)
    return batch.exit_status() or int(outputs.failed)


def _columns(featurizer: Featurizer, as_frames: bool, window: float | None) -> list[str]:
    if as_frames:
        return ["start", *featurizer.frame_columns()]
    if window is not None:
        return ["start", "end", *featurizer.columns()]
    return featurizer.columns()


def _ark_and_scp(ark: Path) -> list[Path]:
    if ark.suffix != ".ark":
        raise EmemeError("an ark needs --output NAME.ark; NAME.scp is written beside it")
    return [ark, ark.with_suffix(".scp")]


def _extract_windows(batch: Batch, featurizer: Featurizer, window: float, hop: float | None, writer: Writer) -> None:
    for item in batch:
        with batch.attempt():
            for times, rows in window_vectors(item.open(), featurizer, window, hop):
                writer.write(str(item.name), times, rows)


def _extract_recordings(batch: Batch, featurizer: Featurizer, as_frames: bool, writer: Writer) -> None:
    """Short recordings are analysed together, once each has proved readable."""
    names: list[str] = []

    def readable() -> Iterator[tuple[AudioArray, None]]:
        for item in batch:
            with batch.attempt():
                audio = AudioArray(whole(item.open()), RATE)
                names.append(str(item.name))
                yield audio, None

    for numbers, clips in batches(readable()):
        if as_frames:
            for number, frames in zip(numbers, featurizer.frames(clips)):
                writer.write(names[number], np.arange(len(frames))[:, None] / (RATE / HOP), frames)
        else:
            for number, vector in zip(numbers, featurizer.vectors(clips)):
                writer.write(names[number], np.zeros((1, 0)), vector[None])
