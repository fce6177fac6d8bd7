"""The ways in which Python code hands over a recording."""

import io
import os
from collections.abc import Iterator, Mapping
from numbers import Number
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio.arrays import AudioArray
from ememe.audio.files import AudioFile
from ememe.audio.rates import MAX_CHANNELS, RATE
from ememe.audio.spool import copy_to_spool
from ememe.errors import EmemeError

BLOCK_SECONDS = 60

Audio = AudioArray | AudioFile
AudioLike = str | os.PathLike | bytes | IO[bytes] | ArrayLike | tuple | Mapping[str, Any] | Audio


def open_audio(audio: AudioLike, rate: float | None = None, name: str = "audio") -> Audio:
    """Open a path, an open file, a file's bytes, an array, or an array that is paired with its rate.

    `rate` is that of arrays. A file has its own.
    """
    if isinstance(audio, np.ndarray):
        return AudioArray(audio, rate, name)
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | os.PathLike):
        return AudioFile(os.fsdecode(audio))
    if isinstance(audio, bytes | bytearray) or (isinstance(audio, memoryview) and audio.itemsize == 1):
        return _open_file_object(io.BytesIO(audio), name)
    if hasattr(audio, "read"):
        return _open_file_object(audio, name)
    pair: tuple[Any, float | None] = _samples_and_rate(audio) or (audio, rate)
    samples, own_rate = pair
    if rate not in (None, own_rate):
        raise EmemeError(f"{name}: comes with a rate of {own_rate} Hz, but rate={rate} was given; leave rate out")
    return AudioArray(samples, own_rate, name)


def is_batch(audio: object) -> bool:
    """Tell a list of recordings from one recording that is a list or a pair."""
    if not isinstance(audio, list | tuple):
        return False
    if not audio:
        return True
    first = audio[0]
    is_frame = isinstance(first, list | tuple) and 0 < len(first) <= MAX_CHANNELS and all(map(_is_number, first))
    return not (_is_number(first) or is_frame or _samples_and_rate(audio))


def read_blocks(audio: Audio, start: float = 0.0, end: float | None = None) -> Iterator[np.ndarray]:
    """Yield the samples between two times, a minute at a time."""
    stop = len(audio) if end is None else round(end * RATE)
    for position in range(round(start * RATE), stop, BLOCK_SECONDS * RATE):
        yield audio.read(position, min(position + BLOCK_SECONDS * RATE, stop))


def _is_number(value: object) -> bool:
    return isinstance(value, Number) or getattr(value, "ndim", None) == 0


def _samples_and_rate(audio: Any) -> tuple[Any, float] | None:
    """Unpack a pair in either order (SciPy's or soundfile's), or the record that Hugging Face's datasets give."""
    if isinstance(audio, Mapping) and "array" in audio and "sampling_rate" in audio:
        return audio["array"], audio["sampling_rate"]
    if isinstance(audio, list | tuple) and len(audio) == 2:
        for samples, rate in (audio, audio[::-1]):
            if _is_number(rate) and not _is_number(samples):
                return samples, rate.item() if hasattr(rate, "item") else rate
    return None


def _open_file_object(file: Any, name: str) -> AudioFile:
    """Copy the whole file, wherever its position is: one that was just written stands at its end."""
    if isinstance(own_name := getattr(file, "name", None), str):
        name = own_name
    try:
        if not isinstance(file.read(0), bytes):
            raise EmemeError(f"{name}: is not open for reading bytes; use open(path, 'rb'), or give the path")
        if not (hasattr(file, "seekable") and file.seekable()):
            return AudioFile.from_spool(copy_to_spool(file, name), name)
        position = file.tell()
        file.seek(0)
        spool = copy_to_spool(file, name)
        file.seek(position)
    except (OSError, ValueError) as error:
        raise EmemeError(f"{name}: the open file cannot be read ({error}); give the path") from None
    return AudioFile.from_spool(spool, name)
