"""Audio on disk: reading a file or a command's output a range at a time, and writing WAV."""

import io
import math
import os
import shutil
import stat
import subprocess
import tempfile
import wave
import weakref
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from threading import Lock
from typing import IO, Self

import numpy as np
import soxr

from ememe.audio.containers import PcmFormat, Region, float_header
from ememe.audio.paths import existing_path
from ememe.audio.samples import RATE, check_layout
from ememe.audio.tracks import Part, PcmTrack, Track, find_parts, in_pieces
from ememe.errors import EmemeError
from ememe.files import write_to_spool

COPY_BYTES = 1 << 20

# A recipe opens a long recording again for each of its turns, and should not search it through each time.
MIN_REMEMBERED_BYTES = 1 << 20
MAX_REMEMBERED_FILES = 1024
_remembered_tracks: dict[tuple[int, ...], list[Track]] = {}


class AudioFile:
    """Audio on disk, read a range at a time. Positions count 16 kHz samples. Channel -1 is the mix of all.

    A compressed file is decoded at first use, into a temporary file that lasts as long as this object.
    """

    def __init__(self, name: str, channel: int = -1) -> None:
        self.name = name
        self.channel = channel
        self._tracks: list[Track] = []
        self._spool: IO[bytes] | None = None
        self._max_seconds = math.inf
        self._lock = Lock()  # threads would move the spool's position under each other

    @classmethod
    def from_spool(cls, spool: IO[bytes], name: str, max_seconds: float = math.inf) -> Self:
        """Take over a temporary file that holds an audio file's bytes. Past `max_seconds`, using it raises TooLong."""
        audio = cls(name)
        audio._max_seconds = max_seconds
        spool.flush()
        audio._keep(spool)
        return audio

    def __repr__(self) -> str:
        return f"AudioFile({self.name!r}, channel={self.channel})"

    def __len__(self) -> int:
        return sum(track.length for track in self._found_tracks())

    @property
    def channels(self) -> int:
        """The number of channels. Where joined recordings differ, the largest."""
        return max(track.channels for track in self._found_tracks())

    @property
    def is_spooled(self) -> bool:
        """Whether opening it takes a pass over the whole recording, as for a compressed file or a pipe."""
        self._found_tracks()
        return self._spool is not None

    def read(self, start: int = 0, stop: int | None = None, channel: int | None = None) -> np.ndarray:
        """Return the samples of a range. `channel` overrides the one that the file was opened with."""
        channel = self.channel if channel is None else channel
        pieces = []
        with self._open() as file:
            if channel >= 0:
                self._check_channel(channel)
            offset = 0
            for track in self._tracks:
                first = max(start - offset, 0)
                last = track.length if stop is None else min(stop - offset, track.length)
                if first < last:
                    pieces.append(track.read(file, first, last, channel))
                offset += track.length
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, np.float32), *pieces])

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return self.read(start, stop, channel)

    def _found_tracks(self) -> list[Track]:
        if not self._tracks:
            with self._open():
                self._check_channel(self.channel)
        return self._tracks

    def _check_channel(self, channel: int) -> None:
        if channel >= self.channels:
            raise EmemeError(f"{self.name}: has no channel {channel}; its {self.channels} count from 0")

    @contextmanager
    def _open(self) -> Iterator[Region]:
        """Yield the file that holds the tracks, having found them."""
        with self._lock:
            if self._spool is None:
                with _open_by_name(self.name) as file:
                    status = os.fstat(file.fileno())
                    if stat.S_ISFIFO(status.st_mode):
                        self._keep(copy_to_spool(file, self.name))
                    elif not stat.S_ISREG(status.st_mode):
                        raise EmemeError(f"{self.name}: no such audio file (it is a device)")
                    else:
                        region = Region(self.name, file)
                        self._tracks = self._tracks or self._recall_tracks(region, status)
                        if self._spool is None:
                            yield region
                            return
            self._tracks = self._tracks or self._find_tracks(self._spool_region())
            yield self._spool_region()

    def _recall_tracks(self, file: Region, status: os.stat_result) -> list[Track]:
        if status.st_size < MIN_REMEMBERED_BYTES:
            return self._find_tracks(file)
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        tracks = _remembered_tracks.get(identity) or self._find_tracks(file)
        if len(_remembered_tracks) >= MAX_REMEMBERED_FILES:
            _remembered_tracks.clear()
        if self._spool is None:
            _remembered_tracks[identity] = tracks
        return tracks

    def _find_tracks(self, file: Region) -> list[Track]:
        parts = list(find_parts(file))
        tracks = [part for part in parts if isinstance(part, Track)]
        limit = _DurationLimit(self.name, self._max_seconds)
        if len(tracks) < len(parts):
            spool, tracks = _decode_to_spool(file, parts, limit)
            self._keep(spool)
        else:
            for track in tracks:
                limit.add(track.frames, track.rate, track.channels)
        tracks = [track for track in tracks if track.frames]
        if not tracks:
            raise EmemeError(f"{self.name}: has no samples; export the audio again")
        return tracks

    def _keep(self, spool: IO[bytes]) -> None:
        if self._spool is not None:
            self._spool.close()
        self._spool = spool
        weakref.finalize(self, spool.close)

    def _spool_region(self) -> Region:
        assert self._spool is not None
        return Region(self.name, io.FileIO(self._spool.fileno(), closefd=False))


def _open_by_name(name: str) -> io.FileIO:
    try:
        return io.FileIO(name if name.isascii() else existing_path(name))
    except FileNotFoundError, NotADirectoryError, ValueError:
        raise EmemeError(f"{name}: no such audio file") from None
    except OSError as error:
        raise EmemeError(f"{name}: cannot be opened ({error.strerror})") from None


class TooLong(EmemeError):
    """The audio is over its limit."""


@dataclass
class _DurationLimit:
    """A limit on the length of audio that a stranger sends. A small file can decode to days of it."""

    name: str
    max_seconds: float
    seconds: float = 0.0

    def add(self, frames: int, rate: int, channels: int) -> None:
        """Count more of the recording. Each pair of channels counts by itself, since it is as much work."""
        self.seconds += frames / rate * max(1, channels / 2)
        if self.seconds > self.max_seconds + 1e-6:
            pairs = f", which counts each pair of its {channels} channels" if channels > 2 else ""
            raise TooLong(f"{self.name}: is longer than the limit of {self.max_seconds:g} s{pairs}")


# A spool is a temporary file for audio that can be read only once, or only from its start.


def copy_to_spool(source: IO[bytes], name: str) -> IO[bytes]:
    """Copy what is left of a pipe or an open file."""
    with _new_spool() as spool:
        while data := source.read(COPY_BYTES):
            write_to_spool(spool, data, name)
    return spool


def _decode_to_spool(file: Region, parts: list[Part], limit: _DurationLimit) -> tuple[IO[bytes], list[Track]]:
    """Decode the parts to float32 at 16 kHz, with all their channels. Return the spool and the tracks in it."""
    tracks: list[Track] = []
    with _new_spool() as spool:
        for part in parts:
            for (rate, channels), blocks in groupby(part.blocks(file), lambda block: (block[0], block[1].shape[1])):
                check_layout(file.label, rate, channels)
                offset = spool.tell()
                for frames in _resampled((frames for _, frames in blocks), rate, channels):
                    limit.add(len(frames), RATE, channels)
                    write_to_spool(spool, frames.tobytes(), file.label)
                written = Region(file.label, spool, offset, spool.tell() - offset)
                tracks.append(PcmTrack(written, PcmFormat(RATE, channels, "FLOAT")))
    return spool, tracks


@contextmanager
def _new_spool() -> Iterator[IO[bytes]]:
    """Yield a spool, which stays open unless the block fails. Without a name, it is gone however the program ends."""
    with ExitStack() as on_failure:
        yield on_failure.enter_context(tempfile.TemporaryFile())
        on_failure.pop_all()


def _resampled(blocks: Iterator[np.ndarray], rate: int, channels: int) -> Iterator[np.ndarray]:
    if rate == RATE:
        yield from blocks
        return
    resampler = soxr.ResampleStream(rate, RATE, channels)
    for frames in blocks:
        yield resampler.resample_chunk(frames)
    yield resampler.resample_chunk(np.zeros((0, channels), np.float32), last=True)


# The entries of a wav.scp that are commands, such as `sox a.sph -t wav - |`.


def run_pipe(entry: str, target: Path, allowed: bool) -> None:
    """Run the command, and save the audio that it prints."""
    _check_allowed(entry, allowed)
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        _run(entry, file)


def open_pipe(entry: str, name: str, allowed: bool) -> AudioFile:
    """Run the command, and return the audio that it prints."""
    _check_allowed(entry, allowed)
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (the audio owns it)
    audio = AudioFile.from_spool(spool, name)
    _run(entry, spool)
    return audio


def _check_allowed(entry: str, allowed: bool) -> None:
    if not allowed:
        raise EmemeError(f"wav.scp would run the command {entry!r}; if you trust it, pass --allow-pipes")


def _run(entry: str, output: IO[bytes]) -> None:
    if not shutil.which("bash"):
        raise EmemeError(f"the wav.scp command {entry!r} needs bash; on Windows, run ememe inside WSL")
    command = ["bash", "-o", "pipefail", "-c", entry.removesuffix("|")]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.PIPE)
    if done.returncode:
        complaint = done.stderr.decode(errors="replace").strip()[-500:]
        raise EmemeError(f"the wav.scp command {entry!r} failed with status {done.returncode}: {complaint}")


# Writing 16 kHz WAV. Python's own files are used, since they report a full disk as such.


def write_wav(path: Path, pieces: Iterable[np.ndarray]) -> None:
    """Write mono samples as 16-bit PCM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, wave.open(file, "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        for samples in pieces:
            out.writeframesraw(np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes())


def write_decoded(path: Path, audio: AudioFile) -> None:
    """Write float32 that reads back exactly as `audio` does: its mix, or all channels if it names one."""
    channels = [-1] if audio.channel < 0 else range(audio.channels)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(float_header(RATE, len(channels), len(audio)))
        for start, stop in in_pieces(0, len(audio)):
            file.write(np.column_stack([audio.read(start, stop, channel) for channel in channels]).tobytes())
