"""Recordings as Python code hands them over, such as arrays and open files, and views of a recording."""

import io
import os
import tempfile
import weakref
from collections.abc import Iterator, Mapping
from functools import cache
from numbers import Number
from threading import Lock
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio.disk import AudioFile, copy_to_spool
from ememe.audio.samples import MAX_CHANNELS, RATE, Mixer, check_layout, resample
from ememe.errors import EmemeError
from ememe.files import write_to_spool

BLOCK_SECONDS = 60  # of audio read at once


class AudioArray:
    """Audio in memory. Positions count 16 kHz samples."""

    channels = 1

    def __init__(self, samples: ArrayLike, rate: float | None, name: str = "audio") -> None:
        if rate is None:
            raise EmemeError(f"{name}: an array needs its sample rate, such as rate=16000")
        check_layout(name, rate, 1)
        self.name = name
        frames = _as_frames(samples, name)
        self.channels = frames.shape[1]
        mixer = Mixer()
        mixer.observe(frames, name)
        self.samples = resample(mixer.mono(frames), rate)
        if not len(self.samples):
            raise EmemeError(f"{name}: has no samples")
        if self.channels > 1:
            self._convert_channel = cache(lambda channel: resample(mixer.mono(frames, channel), rate))

    def __len__(self) -> int:
        return len(self.samples)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.samples[start:stop]

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return self.read(start, stop) if self.channels == 1 else self._convert_channel(channel)[start:stop]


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


def as_samples(samples: Any, name: str) -> np.ndarray:
    """Convert an array, tensor or list to an array of one or two axes that holds floats or signed PCM."""
    try:
        if hasattr(samples, "detach"):  # a torch tensor, on any device
            samples = samples.detach().cpu()
            samples = samples.float() if samples.is_floating_point() else samples
        array = np.asarray(samples)
    except (TypeError, ValueError) as error:
        raise EmemeError(f"{name}: is no array of samples ({error})") from None
    is_pcm = array.dtype.kind == "i" and array.dtype.itemsize > 1
    if array.ndim not in (1, 2) or not (is_pcm or array.dtype.kind == "f"):
        raise EmemeError(f"{name}: expected float, int16 or int32 samples, got {array.dtype} of shape {array.shape}")
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))


def _as_frames(samples: ArrayLike, name: str) -> np.ndarray:
    """Shape a whole recording as (samples, channels). One or two channels may also come first, as in torch."""
    frames = as_samples(samples, name)
    if not frames.size:
        raise EmemeError(f"{name}: has no samples")
    if frames.ndim == 1:
        frames = frames[:, None]
    elif len(frames) <= 2 and frames.shape[1] > len(frames):
        frames = frames.T
    if frames.shape[1] > min(len(frames), MAX_CHANNELS):
        raise EmemeError(
            f"{name}: the shape {frames.shape} would be {frames.shape[1]} channels;"
            f" give (samples, channels) with at most {MAX_CHANNELS}, or a list of recordings"
        )
    return frames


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


# Reading a long recording in bounded memory.


def read_blocks(audio: Audio, start: float = 0.0, end: float | None = None) -> Iterator[np.ndarray]:
    """Yield the samples between two times, a minute at a time."""
    stop = len(audio) if end is None else round(end * RATE)
    for position in range(round(start * RATE), stop, BLOCK_SECONDS * RATE):
        yield audio.read(position, min(position + BLOCK_SECONDS * RATE, stop))


def peaks(audio: Audio, column_samples: int) -> np.ndarray:
    """Return the outline of the waveform, for pictures: the largest magnitude in each column of so many samples."""
    columns_per_block = max(1, BLOCK_SECONDS * RATE // column_samples)
    block_samples = columns_per_block * column_samples
    found = []
    for start in range(0, len(audio), block_samples):
        magnitudes = np.abs(audio.read(start, start + block_samples))
        found.append(np.maximum.reduceat(magnitudes, np.arange(0, len(magnitudes), column_samples)))
    return np.concatenate(found)


# Views: parts of a recording that read as recordings of their own, without a copy.


class View(AudioArray):
    """One channel of a recording, or for -1 their mix, between two times. Positions count from `start`."""

    def __init__(self, audio: Audio, channel: int = -1, start: float = 0.0, end: float | None = None) -> None:
        if channel >= audio.channels:
            raise EmemeError(f"{audio.name}: has no channel {channel}; its {audio.channels} count from 0")
        self.name = audio.name
        self._audio = audio
        self._channel = channel
        self._first = round(start * RATE)
        self._stop = len(audio) if end is None else min(round(end * RATE), len(audio))

    def __len__(self) -> int:
        return self._stop - self._first

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        last = self._stop if stop is None else min(self._first + stop, self._stop)
        if self._channel < 0:
            return self._audio.read(self._first + start, last)
        return self._audio.read_channel(self._channel, self._first + start, last)


class Spooled(AudioArray):
    """Computed samples, in a temporary file that lasts as long as this object."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._spool = tempfile.SpooledTemporaryFile(4 * BLOCK_SECONDS * RATE)  # noqa: SIM115 (a block stays in memory)
        weakref.finalize(self, self._spool.close)
        self._length = 0
        self._lock = Lock()  # threads would move the spool's position under each other

    def __len__(self) -> int:
        return self._length

    def append(self, samples: np.ndarray) -> None:
        if samples.any():  # what is not written reads as silence
            self._spool.seek(self._length * np.float32().itemsize)
            write_to_spool(self._spool, samples.astype(np.float32, copy=False).tobytes(), self.name)
        self._length += len(samples)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        samples = np.zeros(len(range(self._length)[start:stop]), np.float32)
        with self._lock:
            self._spool.seek(start * samples.itemsize)
            self._spool.readinto(samples.data)
        return samples
