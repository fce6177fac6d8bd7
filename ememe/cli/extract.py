"""`ememe extract`: features per recording, window or frame, as CSV, ARFF or Kaldi's ark."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ememe.audio import HOP, RATE, AudioArray
from ememe.audio.inputs import Input, inputs, segments_of
from ememe.cli.batch import Tally, input_files, short_names
from ememe.cli.output import Outputs, choose_format, encoded
from ememe.errors import EmemeError
from ememe.features.clips import batches, whole
from ememe.features.extraction import acoustic_featurizer, check_windows, window_vectors
from ememe.features.featurizer import Featurizer
from ememe.formats.ark import write_record
from ememe.formats.tables import csv_rows
from ememe.progress import Progress

_ARFF_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


class CsvWriter:
    def __init__(self, file: BinaryIO, columns: list[str]) -> None:
        self._file = file
        file.write(encoded(self.header(columns)))

    def header(self, columns: list[str]) -> str:
        return csv_rows([["file", *columns]])

    def quoted(self, name: str) -> str:
        return csv_rows([[name]]).removesuffix("\n")

    def write(self, name: str, times: np.ndarray, values: np.ndarray) -> None:
        """Write some rows of one recording. `times` has a row for each, which may be empty."""
        first_cell = self.quoted(name)
        layout = ",%r" * times.shape[1] + ",%.9g" * values.shape[1] + "\n"  # nine digits give a float32 back exactly
        for when, row in zip(times.tolist(), values):
            self._file.write(encoded(first_cell + layout % (*when, *row.tolist())))


class ArffWriter(CsvWriter):
    def header(self, columns: list[str]) -> str:
        attributes = "".join(f"@attribute {self.quoted(name)} numeric\n" for name in columns)
        return f"@relation ememe\n\n@attribute file string\n{attributes}\n@data\n"

    def quoted(self, name: str) -> str:
        return f"'{name.translate(_ARFF_ESCAPES)}'"


class ArkWriter:
    """Writes an ark and its scp. A record is a recording's frames, or the vector of a recording or window."""

    def __init__(self, ark: BinaryIO, scp: BinaryIO, ark_path: Path, ids: dict[str, str], as_frames: bool) -> None:
        self._ark = ark
        self._scp = scp
        self._ark_path = ark_path.absolute()
        self._ids = ids
        self._as_frames = as_frames

    def write(self, name: str, times: np.ndarray, values: np.ndarray) -> None:
        if self._as_frames:
            self._write_record(self._ids[name], values)
            return
        for when, vector in zip(times.tolist(), values):
            hundredths = "".join(f"-{round(time * 100):08d}" for time in when)  # of a window's start and end
            self._write_record(self._ids[name] + hundredths, vector)

    def _write_record(self, key: str, values: np.ndarray) -> None:
        offset = write_record(self._ark, key, values)
        self._scp.write(encoded(f"{key} {self._ark_path}:{offset}\n"))


Writer = CsvWriter | ArkWriter


def run(arguments: argparse.Namespace) -> int:
    featurizer = acoustic_featurizer(arguments.feats)
    kind = choose_format(arguments.format, arguments.output, arguments.formats)
    if arguments.frames and (not featurizer.has_frames or arguments.window is not None):
        raise EmemeError("--frames takes no --window, and one set that has frames, such as mfcc, is09 or batliner")
    check_windows(arguments.window, arguments.hop)
    recordings = list(segments_of(inputs(arguments.files, allow_pipes=arguments.allow_pipes)))
    paths = _ark_and_scp(arguments.output) if kind == "ark" else [arguments.output]
    outputs = Outputs(arguments.force)
    outputs.check(paths, input_files(arguments.files, recordings))
    tally = Tally(len(recordings))
    writer: Writer
    with outputs.open(*paths) as files, Progress(tally.total, "file", lambda: tally.done):
        if kind == "ark":
            ids = dict(zip((str(each.name) for each in recordings), short_names(recordings)))
            writer = ArkWriter(files[0], files[1], arguments.output, ids, arguments.frames)
        else:
            columns = _columns(featurizer, arguments.frames, arguments.window)
            writer = ArffWriter(files[0], columns) if kind == "arff" else CsvWriter(files[0], columns)
        if arguments.window is None:
            _extract_recordings(recordings, tally, featurizer, arguments.frames, writer)
        else:
            _extract_windows(recordings, tally, featurizer, arguments.window, arguments.hop, writer)
    return tally.exit_status() or int(outputs.failed)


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


def _extract_windows(
    recordings: list[Input], tally: Tally, featurizer: Featurizer, window: float, hop: float | None, writer: Writer
) -> None:
    for item in recordings:
        with tally.attempt():
            for times, rows in window_vectors(item.open(), featurizer, window, hop):
                writer.write(str(item.name), times, rows)


def _extract_recordings(
    recordings: list[Input], tally: Tally, featurizer: Featurizer, as_frames: bool, writer: Writer
) -> None:
    """Write the features of whole recordings. Short ones are analysed together, once each has proved readable."""
    names: list[str] = []

    def readable() -> Iterator[tuple[AudioArray, None]]:
        for item in recordings:
            with tally.attempt():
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
