"""Ark and scp files. The only module that imports kaldiio, whose licence is for evaluation only.

kaldiio's general loaders unpickle records and run shells, so files are opened here and only its matrix codec is used.
"""

import io
import os
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
from kaldiio import matio

from ememe.errors import EmemeError

MAX_VALUES = 1 << 28  # in one matrix: an hour of frames with 700 columns
MAX_KEY = 4096
_RANGE = r"\d{1,18}:\d{1,18}|:"
_ENTRY = re.compile(rf"(?P<path>.+?)(?::(?P<offset>\d{{1,18}}))?(?:\[(?P<rows>{_RANGE})(?:,(?P<columns>{_RANGE}))?\])?")
# Per type: the layout of its header, and bytes per value.
_TYPES = {
    **{kind: ("<xixi", size) for kind, size in ((b"FM ", 4), (b"DM ", 8))},
    **{kind: ("<xi", size) for kind, size in ((b"FV ", 4), (b"DV ", 8))},
    **{kind: ("<8xii", size) for kind, size in ((b"CM ", 1), (b"CM2 ", 2), (b"CM3 ", 1))},
}


def write_record(file: BinaryIO, key: str, values: np.ndarray) -> int:
    """Returns the offset for the scp entry."""
    file.write(key.encode() + b" ")
    offset = file.tell()
    matio.write_array(file, values)
    return offset


def read_ark(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        while head := file.read(MAX_KEY).lstrip():
            key = head.partition(b" ")[0]
            file.seek(len(key) + 1 - len(head), io.SEEK_CUR)
            name = key.decode(errors="replace")
            yield name, _read_values(file, size, f"{path}: {name[:80]}")


def read_entry(entry: str) -> np.ndarray:
    """What an scp line points to: `file`, `file:offset`, and after either `[rows]` or `[rows,columns]`."""
    parts = _ENTRY.fullmatch(entry)
    if not parts or parts["path"].strip().startswith("|") or parts["path"].strip().endswith("|"):
        raise EmemeError(f"{entry!r}: features are never read from a command; write them to an ark with copy-feats")
    if not os.path.isfile(parts["path"]):
        raise EmemeError(f"{parts['path']}: no such ark file")
    with open(parts["path"], "rb") as file:
        size = os.fstat(file.fileno()).st_size
        file.seek(min(size, int(parts["offset"] or 0)))
        values = _read_values(file, size, entry)
    for axis, wanted in enumerate((parts["rows"], parts["columns"])):
        if wanted and wanted != ":":
            first, last = map(int, wanted.split(":"))
            slack = 3 if axis == 0 else 0  # as in Kaldi, since rows computed from times can overshoot
            if axis >= values.ndim or not first <= last < values.shape[axis] + slack or first >= values.shape[axis]:
                raise EmemeError(f"{entry}: the range lies outside the matrix of shape {values.shape}")
            values = values[(slice(None),) * axis + (slice(first, last + 1),)]
    return values


def _read_values(file: BinaryIO, size: int, name: str) -> np.ndarray:
    start = file.tell()
    head = file.read(24)
    file.seek(start)
    try:
        if head.lstrip().startswith(b"["):
            return _read_text(file)
        kind = head[2 : head.find(b" ") + 1]
        if not head.startswith(b"\0B") or kind not in _TYPES:
            raise ValueError("no float matrix or vector starts here")
        layout, width = _TYPES[kind]
        shape = struct.unpack_from(layout, head, 2 + len(kind))
        count = shape[0] * shape[1] if len(shape) == 2 else shape[0]
        if min(shape) < 0 or max(count, *shape) > MAX_VALUES:
            raise ValueError(f"its header claims the shape {shape}, beyond the limit of {MAX_VALUES} values")
        if count * width + (8 * shape[1] if kind == b"CM " else 0) > size - start:
            raise ValueError("the file ends early")
        with np.errstate(all="ignore"):
            return matio.read_matrix_or_vector(file)
    except (ValueError, AssertionError, struct.error) as error:
        raise EmemeError(f"{name}: cannot be read ({error or 'damaged header'}); write the ark again") from None


def _read_text(file: BinaryIO) -> np.ndarray:
    lines = [file.readline().partition(b"[")[2]]
    while b"]" not in lines[-1]:
        lines.append(file.readline())
        if not lines[-1]:
            raise ValueError("the closing ] is missing")
    rows = [row for line in lines if (row := line.partition(b"]")[0].split())]
    with np.errstate(over="ignore"):
        values = np.array(rows, np.float32)
    return values.ravel() if len(lines) == 1 else values


def read_floats(file: BinaryIO, offset: int, out: np.ndarray, skip: int = 0) -> None:
    """Fill `out` from a float32 record that we wrote, without a copy. `skip` is a vector's first column."""
    file.seek(offset + len(b"\0BFV ") + 5 * out.ndim + 4 * skip)
    if file.readinto(out.data) != out.nbytes:  # type: ignore[attr-defined]
        raise EmemeError(f"{file.name}: ends early; run stage 3 again")
