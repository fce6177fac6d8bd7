"""Audio files and arrays as 16 kHz mono float32, checked on the way in."""

import os
import re
import subprocess
import wave
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
import soxr
from numpy.typing import ArrayLike

from ememe.audio.paths import existing_path as existing_path
from ememe.audio.paths import walk_files as walk_files
from ememe.errors import EmemeError

RATE = 16_000
HOP = 160  # every descriptor and every unit's start lies on this 10 ms grid
MIN_RATE, MAX_RATE = 4_000, 384_000
MAX_CHANNELS = 64
MAX_AMPLITUDE = 1e6  # far above any headroom, far below where float32 powers overflow
MAX_UNIT_SECONDS = 3600
SUFFIXES = (".wav", ".flac", ".ogg", ".opus", ".mp3", ".aif", ".aiff", ".au", ".caf", ".w64", ".sph")

_MISSING_DATA = re.compile(r"^\s*(?:data|SSND|Data Size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write to a pipe declare about 2 or 4 GB


def check_layout(name: str, rate: float, channels: int) -> None:
    if not MIN_RATE <= rate <= MAX_RATE:
        raise EmemeError(f"{name}: a sample rate of {rate} Hz is outside {MIN_RATE}-{MAX_RATE}; resample the audio")
    if not 1 <= channels <= MAX_CHANNELS:
        raise EmemeError(f"{name}: {channels} channels, where the limit is {MAX_CHANNELS}; give (samples, channels)")


def to_mono(samples: ArrayLike, name: str) -> np.ndarray:
    """Float32 at full scale 1, from floats or integer PCM shaped (samples,) or (samples, channels)."""
    array = np.asarray(samples)
    if array.ndim not in (1, 2) or array.dtype.name not in ("int16", "int32", "float16", "float32", "float64"):
        raise EmemeError(f"{name}: expected float, int16 or int32 samples, got {array.dtype} of shape {array.shape}")
    if array.ndim == 2:
        array = array.T if len(array) <= 2 and array.shape[1] > MAX_CHANNELS else array  # torch's channels-first
        check_layout(name, RATE, array.shape[1])
    if array.dtype.kind == "i":
        array = np.multiply(array, np.float32(-1 / np.iinfo(array.dtype).min), dtype=np.float32)
    elif array.size and not (float(array.min()) > -MAX_AMPLITUDE and float(array.max()) < MAX_AMPLITUDE):
        raise EmemeError(f"{name}: holds non-finite or huge samples; export the audio again")
    if array.ndim == 2:
        channels = array.shape[1]
        array = array[:, 0] if channels == 1 else sum(array.T.astype(np.float32)) / channels
    return np.ascontiguousarray(array, dtype=np.float32)


def resample(samples: np.ndarray, rate: float) -> np.ndarray:
    return samples if rate == RATE else soxr.resample(samples, rate, RATE)


class AudioArray:
    """Audio in memory."""

    def __init__(self, samples: ArrayLike, rate: float | None, name: str = "audio") -> None:
        if rate is None:
            raise EmemeError(f"{name}: an array needs its sample rate, such as rate=16000")
        check_layout(name, rate, 1)
        self.name = name
        self.samples = resample(to_mono(samples, name), rate)
        if not len(self.samples):
            raise EmemeError(f"{name}: has no samples")

    def __len__(self) -> int:
        return len(self.samples)

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        return self.samples[start:stop]


@dataclass
class AudioFile:
    """Audio on disk, read a range at a time. Positions count 16 kHz samples. Channel -1 is the mean of all."""

    name: str
    channel: int = -1
    _length: int = 0

    def __len__(self) -> int:
        if not self._length:
            with self._open():
                pass
        return self._length

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        with self._open() as file:
            stop = self._length if stop is None else min(stop, self._length)
            if stop <= start:
                return np.zeros(0, np.float32)
            if file.samplerate == RATE:
                return self._decode(file, start, stop)
            # Whole seconds keep the resampler's phase, and the margin hides its edges.
            first, last = max(0, (start - RATE // 4) // RATE), (stop + RATE // 4) // RATE + 1
            samples = self._decode(file, first * file.samplerate, min(last * file.samplerate, file.frames))
            return resample(samples, file.samplerate)[start - first * RATE : stop - first * RATE]

    def _decode(self, file: soundfile.SoundFile, start: int, stop: int) -> np.ndarray:
        if start:
            file.seek(start)
        pieces = []
        for position in range(start, stop, 1 << 20):  # in pieces, so that many channels cost no more memory
            wanted = min(1 << 20, stop - position)
            piece = file.read(wanted, "int16" if file.subtype == "PCM_16" else "float32", always_2d=True)
            if len(piece) < wanted:
                raise EmemeError(f"{self.name}: ends before its header says; copy the file again")
            pieces.append(to_mono(piece if self.channel < 0 else piece[:, self.channel], self.name))
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    @contextmanager
    def _open(self) -> Iterator[soundfile.SoundFile]:
        if not os.path.isfile(self.name):
            raise EmemeError(f"{self.name}: no such audio file")
        try:
            with soundfile.SoundFile(os.fsencode(self.name)) as file:
                if not self._length:
                    self._check(file)
                    self._length = max(1, int(file.frames * RATE / file.samplerate + 0.5))
                yield file
        except (soundfile.LibsndfileError, TypeError) as error:  # a .raw name gives the TypeError
            reason = getattr(error, "error_string", "no header").rstrip(".")
            raise EmemeError(f"{self.name}: cannot be read as audio ({reason}); convert it to WAV or FLAC") from None

    def _check(self, file: soundfile.SoundFile) -> None:
        check_layout(self.name, file.samplerate, file.channels)
        if (sizes := _MISSING_DATA.search(file.extra_info)) and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_SIZE:
            raise EmemeError(f"{self.name}: is truncated ({sizes[2]} of {sizes[1]} bytes); copy the file again")
        if not 0 < file.frames < 1 << 40:
            raise EmemeError(f"{self.name}: has no samples, or does not say how many; export the audio again")
        if self.channel >= file.channels:
            raise EmemeError(f"{self.name}: has no channel {self.channel}; its {file.channels} count from 0")


Audio = AudioArray | AudioFile
AudioLike = str | os.PathLike | ArrayLike | Audio


def open_audio(audio: AudioLike, rate: float | None = None, name: str = "audio") -> Audio:
    if isinstance(audio, Audio):
        return audio
    if isinstance(audio, str | os.PathLike):
        return AudioFile(os.fspath(audio))
    return AudioArray(audio, rate, name)


def is_batch(audio: object) -> bool:
    return isinstance(audio, list | tuple) and not (audio and isinstance(audio[0], int | float))


def read_blocks(audio: Audio, start: float = 0.0, end: float | None = None) -> Iterator[np.ndarray]:
    """The samples between two times, a minute at a time."""
    stop = len(audio) if end is None else round(end * RATE)
    for position in range(round(start * RATE), stop, 60 * RATE):
        yield audio.read(position, min(position + 60 * RATE, stop))


def write_wav(path: Path, pieces: Iterable[np.ndarray]) -> None:
    """16-bit PCM. The standard library's writer reports a full disk as such."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, wave.open(file, "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        for samples in pieces:
            out.writeframesraw(np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes())


def find_audio(folder: Path) -> list[Path]:
    """Audio files below a folder. Hidden files, such as the `._a.wav` that macOS leaves, are none."""
    found = (path for path in folder.rglob("*") if path.suffix.lower() in SUFFIXES)
    return sorted(path for path in found if not any(part.startswith(".") for part in path.relative_to(folder).parts))


def run_pipe(entry: str, target: Path, allowed: bool) -> None:
    """Decode a `command |` entry of wav.scp into a file."""
    if not allowed:
        raise EmemeError(f"wav.scp would run the command {entry!r}; if you trust it, pass --allow-pipes")
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        command = ["bash", "-o", "pipefail", "-c", entry.removesuffix("|")]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise EmemeError(f"the wav.scp command {entry!r} failed with status {done.returncode}: {complaint}")
