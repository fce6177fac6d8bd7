"""Uncompressed WAV. libsndfile reads the header, but the samples may go on past the size that it states."""

import io
import re
import struct
from typing import NamedTuple

import numpy as np
import soundfile

from ememe.audio.region import Region

SAMPLE_BYTES = {"PCM_U8": 1, "PCM_16": 2, "PCM_24": 3, "PCM_32": 4, "FLOAT": 4, "DOUBLE": 8, "ALAW": 1, "ULAW": 1}
DTYPES = {"PCM_16": "<i2", "FLOAT": "<f4"}
METADATA_CHUNK = re.compile(rb"LIST|id3 |ID3 |cue |bext|iXML|axml|JUNK|junk|PAD |smpl|fact|PEAK|_PMX|C2PA")


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str  # as libsndfile names it

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.subtype]

    def decode(self, data: bytes) -> np.ndarray:
        """Convert whole frames to int16 or float32, shaped (frames, channels)."""
        if self.subtype in DTYPES:
            return np.frombuffer(data, DTYPES[self.subtype]).reshape(-1, self.channels)
        with soundfile.SoundFile(io.BytesIO(data), "r", self.rate, self.channels, self.subtype, "LITTLE", "RAW") as raw:
            return raw.read(dtype="float32", always_2d=True)


class WavHeader(NamedTuple):
    format: PcmFormat
    data_start: int
    data_size: int | None  # None where the writer could not know it


def read_header(region: Region) -> WavHeader | None:
    """Return the header, or None if it is incomplete or the samples are compressed."""
    if region.at(20, 2) == b"\x55\x00":  # MP3, whose decoder in libsndfile prints complaints
        return None
    try:
        with region.sound() as sound:
            pcm = PcmFormat(sound.samplerate, sound.channels, sound.subtype)
            data_start = region.tell()
    except soundfile.LibsndfileError:
        return None
    chunk = region.at(data_start - 8, 8)
    if pcm.subtype not in SAMPLE_BYTES or not chunk.startswith(b"data"):
        return None
    size = int.from_bytes(chunk[4:], "little")
    return WavHeader(pcm, data_start, None if is_placeholder(size) else size)


def riff_end(region: Region) -> int:
    """Return where the file ends by its own word, with all its metadata."""
    return 8 + int.from_bytes(region.at(4, 4), "little")


def is_placeholder(size: float) -> bool:
    """Tell whether a size is what programs put down when they write to a pipe: about 2 or 4 GB, or the largest."""
    return 0x7EFF0000 <= size <= 0x80010000 or 0xFFFF0000 <= size <= 0x100010000 or size >= 1 << 44


def float_header(rate: int, channels: int, frames: int) -> bytes:
    """Make the header for float32 samples. Past 4 GB it says that the size is unknown."""
    frame_bytes = 4 * channels
    size = frames * frame_bytes
    riff = struct.pack("<4sI4s", b"RIFF", min(size + 36, 0xFFFFFFFF), b"WAVE")
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, channels, rate, rate * frame_bytes, frame_bytes, 32)
    return riff + form + struct.pack("<4sI", b"data", min(size, 0xFFFFFFFF))
