"""`ememe extract`."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ememe.audio import HOP, RATE, AudioArray
from ememe.cli.batch import Batch, encoded, format_of, short_names, writing
from ememe.errors import EmemeError
from ememe.features import extraction, names, sets
from ememe.frontend.clips import batches, whole
from ememe.tables import csv_rows

Writer = Callable[[str, np.ndarray, np.ndarray], object]  # a name, rows of times (perhaps empty), rows of features


def run(arguments: argparse.Namespace) -> int:
    feats, kind, batch = names.anchored(arguments.feats), format_of(arguments, ("csv", "arff", "ark")), Batch(arguments)
    if arguments.frames and (feats not in names.CONTOURS or arguments.window is not None):
        raise EmemeError(f"--frames takes no --window, and one of {', '.join(names.CONTOURS)}")
    extraction.check_windows(arguments.window, arguments.hop)
    columns = names.CONTOURS[feats] if arguments.frames else extraction.columns(feats)
    times = ["start"] if arguments.frames else ["start", "end"] * (arguments.window is not None)
    with ExitStack() as stack:
        if kind == "ark":
            write = _ark_writer(stack, arguments, short_names([str(item.name) for item in batch.items]))
        else:
            write = _table_writer(stack.enter_context(writing(arguments.output)), kind, [*times, *columns])
        if arguments.window is None:
            _whole_recordings(batch, feats, arguments.frames, write)
        else:
            _windows(batch, feats, arguments.window, arguments.hop, write)
    return batch.status()


def _windows(batch: Batch, feats: str, window: float, hop: float | None, write: Writer) -> None:
    for item in batch:
        with batch.attempt():
            for block in extraction.window_vectors(item.open(), feats, window, hop):
                write(str(item.name), *block)


def _whole_recordings(batch: Batch, feats: str, as_frames: bool, write: Writer) -> None:
    """Short ones are analysed together, once each has proved readable."""
    readable: list[str] = []

    def recordings() -> Iterator[tuple[AudioArray, None]]:
        for item in batch:
            with batch.attempt():
                audio = AudioArray(whole(item.open()), RATE)
                readable.append(str(item.name))
                yield audio, None

    for numbers, clips in batches(recordings()):
        for number, rows in zip(
            numbers, sets.frames(feats, clips) if as_frames else sets.fused_vectors(feats, clips)[:, None]
        ):
            write(
                readable[number], np.arange(len(rows))[:, None] / (RATE / HOP) if as_frames else np.zeros((1, 0)), rows
            )


def _table_writer(file: BinaryIO, kind: str, columns: list[str]) -> Writer:
    def quoted(text: str) -> str:
        return "'" + text.translate({ord(c): f"\\{e}" for c, e in zip("\\'\n\r", "\\'nr")}) + "'"

    attributes = "".join(f"@attribute {quoted(name)} numeric\n" for name in columns)
    arff = f"@relation ememe\n\n@attribute file string\n{attributes}\n@data\n"
    file.write(encoded(arff if kind == "arff" else csv_rows([["file", *columns]])))

    def write(name: str, times: np.ndarray, values: np.ndarray) -> None:
        first = quoted(name) if kind == "arff" else csv_rows([[name]])[:-1]
        layout = ",%r" * times.shape[1] + ",%.9g" * values.shape[1] + "\n"  # nine digits give a float32 back exactly
        for when, row in zip(times.tolist(), values):
            file.write(encoded(first + layout % (*when, *row.tolist())))

    return write


def _ark_writer(stack: ExitStack, arguments: argparse.Namespace, ids: dict[str, str]) -> Writer:
    from ememe.kaldi.ark import write_record

    path: Path | None = arguments.output
    if path is None or path.suffix != ".ark":
        raise EmemeError("an ark needs --output NAME.ark; NAME.scp is written beside it")
    if path.with_suffix(".scp").resolve() in map(Path.resolve, map(Path, arguments.files)):
        raise EmemeError(f"{path.with_suffix('.scp')} is an input, and would be overwritten; name the ark otherwise")
    place = path.absolute()
    scp, ark = (stack.enter_context(writing(each)) for each in (path.with_suffix(".scp"), path))

    def write(name: str, times: np.ndarray, values: np.ndarray) -> None:
        records = [(ids[name], values)] if arguments.frames else zip(_keys(ids[name], times), values)
        for key, record in records:
            scp.write(encoded(f"{key} {place}:{write_record(ark, key, record)}\n"))

    return write


def _keys(recording: str, times: np.ndarray) -> list[str]:
    """A window's key ends in its start and end, in hundredths of a second."""
    return [recording + "".join(f"-{round(time * 100):08d}" for time in when) for when in times.tolist()]
