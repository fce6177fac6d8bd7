"""The length that a FLAC file states, and whether its last frame agrees (RFC 9639)."""

import re
from typing import NamedTuple

from ememe.audio.region import Region

FRAME_SYNC = re.compile(rb"\xff[\xf8\xf9]")
TAIL_BYTES = 1 << 16  # searched for the last frame where the header does not say how large one can be
BLOCK_SIZES = (0, 192, 576, 1152, 2304, 4608, 0, 0, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768)
BLOCK_SIZE_BYTES = {6: 1, 7: 2}  # codes whose value follows the frame's number
RATE_BYTES = {12: 1, 13: 2, 14: 2}


class StreamInfo(NamedTuple):
    rate: int
    channels: int
    bits: int
    frames: int  # samples in each channel; 0 where the encoder wrote to a pipe
    block_size: int
    max_frame_bytes: int


def read_stream_info(region: Region) -> StreamInfo:
    block = region.at(8, 18)
    packed = int.from_bytes(block[10:18])
    return StreamInfo(
        rate=packed >> 44,
        channels=(packed >> 41 & 7) + 1,
        bits=(packed >> 36 & 31) + 1,
        frames=packed & (1 << 36) - 1,
        block_size=int.from_bytes(block[2:4]),
        max_frame_bytes=int.from_bytes(block[7:10]),
    )


def ends_as_stated(region: Region, info: StreamInfo) -> bool:
    """Tell whether the last frame ends on the stated number of samples."""
    tail_bytes = min(region.size, info.max_frame_bytes + 128 if info.max_frame_bytes else TAIL_BYTES)
    tail = region.at(region.size - tail_bytes, tail_bytes)
    for sync in reversed(list(FRAME_SYNC.finditer(tail))):
        end = _last_sample(tail[sync.start() : sync.start() + 16].ljust(16, b"\0"), info.block_size)
        if end is not None:
            return end == info.frames
    return False


def _last_sample(header: bytes, usual_block_size: int) -> int | None:
    """Return the number of samples up to the end of a frame, or None if these bytes are no frame's header."""
    size_code, rate_code = divmod(header[2], 16)
    # The frame's number is coded like a character in UTF-8: leading ones count its bytes.
    leading_ones = 8 - (header[4] ^ 0xFF).bit_length()
    if not size_code or header[3] & 1 or leading_ones in (1, 8):
        return None
    number = header[4] & 0x7F >> leading_ones
    position = 4 + max(leading_ones, 1)
    for byte in header[5:position]:
        number = number << 6 | byte & 0x3F
    size_bytes = BLOCK_SIZE_BYTES.get(size_code, 0)
    block_size = BLOCK_SIZES[size_code] or int.from_bytes(header[position : position + size_bytes]) + 1
    position += size_bytes + RATE_BYTES.get(rate_code, 0)
    if _crc8(header[:position]) != header[position]:
        return None
    counts_samples = header[1] & 1
    return (number if counts_samples else number * usual_block_size) + block_size


def _crc8(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc ^= byte
        for _ in range(8):
            crc = crc << 1 ^ 0x107 if crc & 0x80 else crc << 1
    return crc
