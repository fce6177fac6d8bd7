"""The arguments of a standalone kernel as C takes them: an array is its address, followed by its shape."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

Signature = tuple[tuple[np.dtype, int], ...]  # each argument's type and dimensions, of which a number has none

_INTEGER = (np.dtype(np.int64), 0)
_REAL = (np.dtype(np.float64), 0)
_NO_BYTES = ctypes.c_char * 0


def flatten(arguments: Sequence[Any]) -> tuple[Signature, list[float]]:
    """Return the arguments' signature, and the values to pass."""
    signature = []
    values: list[float] = []
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            signature.append((argument.dtype, argument.ndim))
            values.append(_address(argument))
            values.extend(argument.shape)
        elif isinstance(argument, (float, np.floating)):
            signature.append(_REAL)
            values.append(float(argument))
        else:
            signature.append(_INTEGER)
            values.append(int(argument))
    return tuple(signature), values


def _address(array: np.ndarray) -> int:
    flags = array.flags
    if not flags.c_contiguous or array.ndim == 0:
        raise ValueError("a standalone kernel takes only C-contiguous arrays")
    if flags.writeable:  # several times as fast, which counts for a stream's small blocks
        return ctypes.addressof(_NO_BYTES.from_buffer(array))  # type: ignore[arg-type]
    return array.ctypes.data
