"""`ememe extract`."""

import argparse
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np

from ememe.audio import HOP, RATE, AudioArray
from ememe.cli import earlier_output
from ememe.cli.batch import Batch
from ememe.cli.feature_writers import ArffWriter, ArkWriter, CsvWriter, Writer
from ememe.cli.output import check_replaceable, choose_format, writing
from ememe.errors import EmemeError
from ememe.features.extraction import acoustic_featurizer, check_windows, window_vectors
from ememe.features.featurizer import Featurizer
from ememe.frontend.clips import batches, whole

FORMATS = ("csv", "arff", "ark")


def run(arguments: argparse.Namespace) -> int:
    featurizer = acoustic_featurizer(arguments.feats)
    kind = choose_format(arguments.format, arguments.output, FORMATS)
    if arguments.frames and (not featurizer.has_frames or arguments.window is not None):
        raise EmemeError("--frames takes no --window, and one set that has frames, such as mfcc, is09 or batliner")
    check_windows(arguments.window, arguments.hop)
    batch = Batch(arguments.files, arguments.allow_pipes, by_segment=True)
    writer: Writer
    with ExitStack() as stack:
        if kind == "ark":
            scp_path = _checked_scp_path(arguments.output)
            scp = stack.enter_context(writing(scp_path))
            ark = stack.enter_context(writing(arguments.output))
            writer = ArkWriter(ark, scp, arguments.output, batch.short_names(), arguments.frames)
        else:
            check_replaceable(arguments.output, earlier_output.is_feature_table)
            columns = _columns(featurizer, arguments.frames, arguments.window)
            file = stack.enter_context(writing(arguments.output))
            writer = ArffWriter(file, columns) if kind == "arff" else CsvWriter(file, columns)
        if arguments.window is None:
            _extract_recordings(batch, featurizer, arguments.frames, writer)
        else:
            _extract_windows(batch, featurizer, arguments.window, arguments.hop, writer)
    return batch.exit_status()


def _columns(featurizer: Featurizer, as_frames: bool, window: float | None) -> list[str]:
    if as_frames:
        return ["start", *featurizer.frame_columns()]
    if window is not None:
        return ["start", "end", *featurizer.columns()]
    return featurizer.columns()


def _checked_scp_path(ark: Path | None) -> Path:
    if ark is None or ark.suffix != ".ark":
        raise EmemeError("an ark needs --output NAME.ark; NAME.scp is written beside it")
    scp = ark.with_suffix(".scp")
    check_replaceable(scp, partial(earlier_output.is_index_of, ark))
    check_replaceable(ark, partial(earlier_output.is_index_of, scp=scp))
    return scp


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
