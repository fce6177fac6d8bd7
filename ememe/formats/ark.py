"""Ark and scp files. The only module that imports kaldiio, whose licence is for evaluation only, and only to read.

kaldiio's general loaders unpickle records and run shells, so files are opened here and only its matrix codec is used.
"""

import math
import os
import re
import struct
from typing import BinaryIO, NamedTuple

import numpy as np

from ememe.errors import EmemeError, require_extra

MAX_VALUES = 1 << 28  # in one matrix: an hour of frames with 700 columns
ROW_SLACK = 3  # rows that a range may pass a matrix's end, as in Kaldi, since rows computed from times can overshoot

_BINARY = b"\0B"  # opens a binary record; its type and its shape follow
_DIMENSION = struct.Struct("<bi")  # the width of an integer, which is 4, and the integer
_MAX_HEADER = 24
_RANGE = r"\d{1,18}:\d{1,18}|:"
_ENTRY = re.compile(rf"(?P<path>.+?)(?::(?P<offset>\d{{1,18}}))?(?:\[(?P<rows>{_RANGE})(?:,(?P<columns>{_RANGE}))?\])?")


class _Layout(NamedTuple):
    shape_format: str  # for struct, from the end of the type on
    bytes_per_value: int
    bytes_per_column: int = 0


# Float or double, matrix or vector; and three kinds of compressed matrix.
_LAYOUTS = {
    b"FM ": _Layout("<xixi", 4),
    b"DM ": _Layout("<xixi", 8),
    b"FV ": _Layout("<xi", 4),
    b"DV ": _Layout("<xi", 8),
    b"CM ": _Layout("<8xii", 1, bytes_per_column=8),
    b"CM2 ": _Layout("<8xii", 2),
    b"CM3 ": _Layout("<8xii", 1),
}
_WRITTEN_TYPES = {("<f4", 2): b"FM ", ("<f8", 2): b"DM ", ("<f4", 1): b"FV ", ("<f8", 1): b"DV "}


def write_record(file: BinaryIO, key: str, values: np.ndarray) -> int:
    """Append a vector or a matrix of float32 or float64 to an ark. Return the offset for its scp entry."""
    record_type = _WRITTEN_TYPES[values.dtype.str, values.ndim]
    shape = b"".join(_DIMENSION.pack(4, length) for length in values.shape)
    file.write(key.encode() + b" ")
    offset = file.tell()
    file.write(_BINARY + record_type + shape)
    file.write(values.tobytes())
    return offset


def read_floats(file: BinaryIO, offset: int, out: np.ndarray, skip: int = 0) -> None:
    """Fill `out` from a float32 record that `write_record` wrote, without a copy. `skip` is a vector's first column."""
    header_size = len(_BINARY + b"FV ") + out.ndim * _DIMENSION.size
    file.seek(offset + header_size + skip * out.itemsize)
    if file.readinto(out.data) != out.nbytes:  # type: ignore[attr-defined]
        raise EmemeError(f"{file.name}: ends early; run stage 3 again")


def read_entry(entry: str) -> np.ndarray:
    """Read what an scp line points to: `file` or `file:offset`, and after either `[rows]` or `[rows,columns]`."""
    parts = _ENTRY.fullmatch(entry)
    if not parts or parts["path"].strip().startswith("|") or parts["path"].strip().endswith("|"):
        raise EmemeError(f"{entry!r}: features are never read from a command; write them to an ark with copy-feats")
    if not os.path.isfile(parts["path"]):
        raise EmemeError(f"{parts['path']}: no such ark file")
    with open(parts["path"], "rb") as file:
        file_size = os.fstat(file.fileno()).st_size
        file.seek(min(file_size, int(parts["offset"] or 0)))
        values = _read_values(file, file_size, entry)
    if parts["rows"] not in (None, ":"):
        values = values[_range_of(parts["rows"], values, 0, entry)]
    if parts["columns"] not in (None, ":"):
        values = values[:, _range_of(parts["columns"], values, 1, entry)]
    return values


def _range_of(text: str, values: np.ndarray, axis: int, entry: str) -> slice:
    """Check a range such as `3:9`, which includes its end, and return it as a slice."""
    first, last = map(int, text.split(":"))
    length = values.shape[axis] if axis < values.ndim else 0
    slack = ROW_SLACK if axis == 0 else 0
    if first >= length or not first <= last < length + slack:
        raise EmemeError(f"{entry}: the range lies outside the matrix of shape {values.shape}")
    return slice(first, last + 1)


def _read_values(file: BinaryIO, file_size: int, name: str) -> np.ndarray:
    """Read the text or binary record that starts at the file's position. `name` is for error messages."""
    start = file.tell()
    header = file.read(_MAX_HEADER)
    file.seek(start)
    try:
        if header.lstrip().startswith(b"["):
            return _read_text(file)
        if _claimed_bytes(header) > file_size - start:
            raise ValueError("the file ends early")
        require_extra("kaldiio", "reading an ark file")
        from kaldiio.matio import read_matrix_or_vector

        with np.errstate(all="ignore"):
            return read_matrix_or_vector(file)
    except (ValueError, AssertionError, struct.error) as error:
        cause = str(error) or "damaged header"
        raise EmemeError(f"{name}: cannot be read ({cause}); write the ark again") from None


def _claimed_bytes(header: bytes) -> int:
    """Return the size of a binary record's data, so that a damaged header is refused before memory is taken."""
    type_end = header.find(b" ") + 1
    layout = _LAYOUTS.get(header[len(_BINARY) : type_end])
    if not header.startswith(_BINARY) or layout is None:
        raise ValueError("no float matrix or vector starts here")
    shape = struct.unpack_from(layout.shape_format, header, type_end)
    count = math.prod(shape)
    if min(shape) < 0 or max(count, *shape) > MAX_VALUES:
        raise ValueError(f"its header claims the shape {shape}, beyond the limit of {MAX_VALUES} values")
    return count * layout.bytes_per_value + shape[-1] * layout.bytes_per_column


def _read_text(file: BinaryIO) -> np.ndarray:
    """Read numbers between square brackets: a vector if they are on one line, or else a matrix."""
    lines = [file.readline().partition(b"[")[2]]
    while b"]" not in lines[-1]:
        lines.append(file.readline())
        if not lines[-1]:
            raise ValueError("the closing ] is missing")
    lines[-1] = lines[-1].partition(b"]")[0]
    with np.errstate(over="ignore"):
        values = np.array([line.split() for line in lines if line.strip()], np.float32)
    return values.ravel() if len(lines) == 1 else values
