"""Features as CSV, ARFF or Kaldi's ark."""

from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from ememe.cli.output import encoded
from ememe.formats.ark import write_record
from ememe.formats.tables import csv_rows

_ARFF_ESCAPES = str.maketrans({"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r"})


class Writer(Protocol):
    def write(self, name: str, times: np.ndarray, values: np.ndarray) -> None:
        """Write some rows of one recording. `times` has a row for each, which may be empty."""


class CsvWriter:
    def __init__(self, file: BinaryIO, columns: list[str]) -> None:
        self._file = file
        file.write(encoded(self.header(columns)))

    def header(self, columns: list[str]) -> str:
        return csv_rows([["file", *columns]])

    def quoted(self, name: str) -> str:
        return csv_rows([[name]]).removesuffix("\n")

    def write(self, name: str, times: np.ndarray, values: np.ndarray) -> None:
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
    """A record is a recording's matrix of frames, or the vector of a recording or window."""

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
