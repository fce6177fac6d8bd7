"""Temporary files for audio that can be read only once, or only from its start.

They have no name, so the system removes them however the program ends.
"""

import tempfile
from collections.abc import Iterator
from itertools import groupby
from typing import IO

import numpy as np
import soundfile
import soxr

from ememe.audio.duration import DurationCounter
from ememe.audio.mixing import SCALE_16
from ememe.audio.parts import TELEPHONE_RATE, Encoded, Part, Unseekable
from ememe.audio.rates import RATE, check_layout
from ememe.audio.region import Region
from ememe.audio.tracks import PcmTrack, Track, in_pieces
from ememe.audio.wav import PcmFormat
from ememe.errors import EmemeError

COPY_BYTES = 1 << 20
BLOCK_FRAMES = 1 << 16


def copy_to_spool(source: IO[bytes], name: str) -> IO[bytes]:
    """Copy what is left of a pipe or an open file."""
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (the caller owns it)
    while data := source.read(COPY_BYTES):
        _write(spool, data, name)
    return spool


def decode_to_spool(file: Region, parts: list[Part], duration: DurationCounter) -> tuple[IO[bytes], list[Track]]:
    """Decode the parts to float32 at 16 kHz, with all their channels. Return the spool and the tracks in it."""
    spool = tempfile.TemporaryFile()  # noqa: SIM115 (the caller owns it)
    tracks: list[Track] = []
    for part in parts:
        for (rate, channels), blocks in groupby(_decode(file, part), lambda block: (block[0], block[1].shape[1])):
            check_layout(file.label, rate, channels)
            offset = spool.tell()
            for frames in _resampled((frames for _, frames in blocks), rate, channels):
                duration.add(len(frames), RATE, channels)
                _write(spool, frames.tobytes(), file.label)
            if size := spool.tell() - offset:
                tracks.append(PcmTrack(file.label, PcmFormat(RATE, channels, "FLOAT", 4 * channels), offset, size))
    return spool, tracks


def _decode(file: Region, part: Part) -> Iterator[tuple[int, np.ndarray]]:
    if isinstance(part, Encoded):
        from ememe.audio import ffmpeg

        yield from ffmpeg.decode(part)
    elif isinstance(part, Unseekable):
        with _open_unseekable(part) as sound:
            while len(frames := sound.read(BLOCK_FRAMES, "float32", always_2d=True)):
                yield sound.samplerate, frames
    else:
        for frames in part.read_frames(file, in_pieces(0, part.frames)):
            yield part.rate, frames / np.float32(SCALE_16) if frames.dtype == np.int16 else frames


def _open_unseekable(part: Unseekable) -> soundfile.SoundFile:
    if part.raw_subtype:
        return soundfile.SoundFile(part.region, "r", TELEPHONE_RATE, 1, part.raw_subtype, format="RAW")
    return soundfile.SoundFile(part.region)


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
