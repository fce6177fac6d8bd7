"""WAV headers, how far the samples behind one really go, and uncompressed samples."""

import io
import re
import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import soundfile

from ememe.audio.region import Region
from ememe.audio.signatures import PATTERNS, SIGNATURE_BYTES, container_of

EXTENSIBLE = 0xFFFE
# libsndfile's names for uncompressed samples, by format tag and bits.
SUBTYPES = {
    (1, 8): "PCM_U8",
    (1, 16): "PCM_16",
    (1, 24): "PCM_24",
    (1, 32): "PCM_32",
    (3, 32): "FLOAT",
    (3, 64): "DOUBLE",
    (6, 8): "ALAW",
    (7, 8): "ULAW",
}
DTYPES = {"PCM_16": "<i2", "FLOAT": "<f4"}
METADATA_CHUNK = re.compile(rb"LIST|id3 |ID3 |cue |bext|iXML|axml|JUNK|junk|PAD |smpl|fact|PEAK|_PMX|C2PA")
TAG = re.compile(rb"ID3[\x02-\x04]\x00|APETAGEX")
CHUNK_NAME = re.compile(rb"[\w ]{4}")
DISK_BLOCK_BYTES = 4096
MAX_ZERO_BYTES = 1 << 22


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str | None  # None where the samples are compressed
    frame_bytes: int

    def decode(self, data: bytes) -> np.ndarray:
        """Convert whole frames to int16 or float32, shaped (frames, channels)."""
        if self.subtype in DTYPES:
            return np.frombuffer(data, DTYPES[self.subtype]).reshape(-1, self.channels)
        with soundfile.SoundFile(io.BytesIO(data), "r", self.rate, self.channels, self.subtype, "LITTLE", "RAW") as raw:
            return raw.read(dtype="float32", always_2d=True)


class WavHeader(NamedTuple):
    format: PcmFormat
    tag: int  # the codec's number
    data_start: int
    data_size: int | None  # None where the writer could not know it


def read_header(bytes_at: Callable[[int, int], bytes]) -> WavHeader | None:
    """Parse the chunks up to the samples. Return None if the bytes end first, or name no format."""
    position = 12
    format_chunk = b""
    size_64 = None
    while len(chunk := bytes_at(position, 8)) == 8 and chunk[0]:
        name, size = struct.unpack("<4sI", chunk)
        position += 8
        if name == b"fmt ":
            format_chunk = bytes_at(position, min(size, 26))
        elif name == b"ds64":
            size_64 = int.from_bytes(bytes_at(position + 8, 8), "little")
        elif name == b"data" and len(format_chunk) >= 16:
            tag, channels, rate, _, frame_bytes, bits = struct.unpack_from("<HHIIHH", format_chunk)
            if tag == EXTENSIBLE:
                tag = int.from_bytes(format_chunk[24:26], "little")
            subtype = SUBTYPES.get((tag, bits)) if frame_bytes * 8 == channels * bits else None
            return WavHeader(PcmFormat(rate, channels, subtype, frame_bytes), tag, position, _stated(size, size_64))
        position += size + size % 2
    return None


def _stated(size: int, size_64: int | None) -> int | None:
    """Programs that write to a pipe, or that pass the format's limit, put about 2 or 4 GB in place of a size."""
    if size_64 is not None:
        return size_64 if 0 < size_64 < 1 << 62 else None
    if 0x7FFE0000 <= size <= 0x80000000 or size >= 0xFFFF0000:
        return None
    return size


def find_ends(region: Region, header: WavHeader) -> tuple[int, int]:
    """Return where the samples end, and where the file does, which is where a joined one starts."""
    available = region.size - header.data_start
    if header.data_size is not None:
        if header.data_size > available + 1:
            raise region.truncated(f"{available} of {header.data_size} bytes")
        # Past 4 GB, the size wraps around.
        for size in range(header.data_size, available + 2, 1 << 32):
            data_end = min(header.data_start + size, region.size)
            for padding in (size % 2, 0):
                if (end := _end_of_metadata(region, data_end + padding)) is not None:
                    return data_end, end
        if header.data_size and _is_padding(region, header.data_start + header.data_size):
            return header.data_start + header.data_size, region.size
    # The size is missing, or is that of the last update before a recorder stopped.
    end = region.search(PATTERNS["wav"], header.data_start) if available < 1 << 31 else region.size
    return end, end


def _is_padding(region: Region, position: int) -> bool:
    """Some recorders fill the last disk block with anything, or reserve a file of zeros."""
    size = region.size - position
    return size <= DISK_BLOCK_BYTES or (size <= MAX_ZERO_BYTES and not region.at(position, size).strip(b"\0"))


def _end_of_metadata(region: Region, position: int) -> int | None:
    """Follow chunks to the end of the file or to the next recording. Return None if these bytes are no chunks."""
    is_metadata = False
    while position < region.size:
        head = region.at(position, SIGNATURE_BYTES)
        if container_of(head) or TAG.match(head):
            return position
        if head.startswith(b"TAG") and region.size - position == 128:
            return position
        is_metadata = is_metadata or bool(METADATA_CHUNK.match(head))
        size = int.from_bytes(head[4:8], "little")
        if not CHUNK_NAME.match(head) or position + 8 + size > region.size:
            return region.search(PATTERNS["wav"], position) if is_metadata else None
        position += 8 + size + size % 2
    return region.size


def float_header(rate: int, channels: int, frames: int) -> bytes:
    """Make the header for float32 samples. Past 4 GB it says that the size is unknown."""
    frame_bytes = 4 * channels
    size = frames * frame_bytes
    riff = struct.pack("<4sI4s", b"RIFF", min(size + 36, 0xFFFFFFFF), b"WAVE")
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 3, channels, rate, rate * frame_bytes, frame_bytes, 32)
    return riff + form + struct.pack("<4sI", b"data", min(size, 0xFFFFFFFF))
