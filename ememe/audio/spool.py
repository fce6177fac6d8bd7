"""Temporary files for audio that can be read only once, or only from its start.

They have no name, so the system removes them however the program ends.
"""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import IO

import numpy as np
import soxr

from ememe.audio.parts import Part
from ememe.audio.rates import RATE, check_layout
from ememe.audio.region import Region
from ememe.audio.tracks import PcmTrack, Track
from ememe.audio.wav import PcmFormat
from ememe.errors import EmemeError

COPY_BYTES = 1 << 20


class TooLong(EmemeError):
    """The audio is over its limit."""


@dataclass
class DurationCounter:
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


def copy_to_spool(source: IO[bytes], name: str) -> IO[bytes]:
    """Copy what is left of a pipe or an open file."""
    with _new_spool() as spool:
        while data := source.read(COPY_BYTES):
            _write(spool, data, name)
    return spool


def decode_to_spool(file: Region, parts: list[Part], duration: DurationCounter) -> tuple[IO[bytes], list[Track]]:
    """Decode the parts to float32 at 16 kHz, with all their channels. Return the spool and the tracks in it."""
    tracks: list[Track] = []
    with _new_spool() as spool:
        for part in parts:
            for (rate, channels), blocks in groupby(part.blocks(file), lambda block: (block[0], block[1].shape[1])):
                check_layout(file.label, rate, channels)
                offset = spool.tell()
                for frames in _resampled((frames for _, frames in blocks), rate, channels):
                    duration.add(len(frames), RATE, channels)
                    _write(spool, frames.tobytes(), file.label)
                written = Region(file.label, spool, offset, spool.tell() - offset)
                tracks.append(PcmTrack(written, PcmFormat(RATE, channels, "FLOAT")))
    return spool, tracks


@contextmanager
def _new_spool() -> Iterator[IO[bytes]]:
    """Yield a temporary file, which stays open unless the block fails."""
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


def _write(spool: IO[bytes], data: bytes, name: str) -> None:
    try:
        spool.write(data)
        spool.flush()
    except OSError as error:
        raise EmemeError(
            f"{name}: cannot be held in {tempfile.gettempdir()} ({error.strerror}); set TMPDIR to a folder with room"
        ) from None
