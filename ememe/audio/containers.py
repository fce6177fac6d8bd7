"""The bytes of audio files: a range of them, the signatures of containers, and the header of uncompressed WAV."""

import io
import os
import re
import struct
from typing import IO, NamedTuple

import numpy as np
import soundfile

from ememe.errors import EmemeError, note

SEARCH_BYTES = 1 << 18
LONGEST_PATTERN = 1 << 13
MAX_MISSING_SHARE = 0.02
MAX_MISSING_SECONDS = 0.1  # in a recording too short for that share


class Region:
    """Bytes `start` to `start + size` of an unbuffered file, with positions that count from `start`.

    It also serves decoders as a file object. They then see these bytes only, and no name.
    """

    def __init__(self, label: str, file: IO[bytes], start: int = 0, size: int | None = None) -> None:
        self.label = label  # for messages
        self.file = file
        self.start = start
        self.size = file.seek(0, os.SEEK_END) if size is None else size
        self._is_whole = size is None

    def part(self, start: int, end: int) -> Region:
        return (
            self if (start, end) == (0, self.size) else Region(self.label, self.file, self.start + start, end - start)
        )

    def at(self, position: int, count: int) -> bytes:
        """Return `count` bytes from `position`, or fewer at the end."""
        if not 0 <= position < self.size:
            return b""
        self.file.seek(self.start + position)
        return self.file.read(min(count, self.size - position))

    def search(self, pattern: re.Pattern[bytes], position: int) -> int:
        """Return where the pattern next occurs, or the size if it does not."""
        for start in range(position, self.size, SEARCH_BYTES):
            if found := pattern.search(self.at(start, SEARCH_BYTES + LONGEST_PATTERN)):
                return start + found.start()
        return self.size

    def sound(self) -> soundfile.SoundFile:
        """Open it with libsndfile, which is faster on a descriptor, and cannot lose a Ctrl-C there."""
        self.seek(0)
        return soundfile.SoundFile(self.file.fileno() if self._is_whole else self, closefd=False)

    def report_missing(self, seconds: float, length: float) -> None:
        """Say how many seconds of a recording are missing. Refuse it if they are too many."""
        amount = f"{seconds:.2f} of {length:.2f} s are missing"
        if seconds > max(MAX_MISSING_SECONDS, MAX_MISSING_SHARE * length):
            raise self.damaged(amount)
        if round(seconds, 2) > 0:
            note(f"{self.label}: is damaged or truncated ({amount}); the rest is read")

    def damaged(self, evidence: str) -> EmemeError:
        return EmemeError(
            f"{self.label}: is damaged or truncated ({evidence}); copy the file again, or if it plays whole, convert it"
        )

    def read(self, count: int) -> bytes:
        return self.file.read(max(0, min(count, self.size - self.tell())))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self.size if whence == os.SEEK_END else self.tell()
        if 0 <= offset < 1 << 62:  # as in a real file, a seek by a header's nonsense size goes nowhere
            self.file.seek(self.start + min(offset, self.size))
        return self.tell()

    def tell(self) -> int:
        return self.file.tell() - self.start


# Signatures. Decoders stop without a word where a second file is joined to the first, so it is found by these.

# By FFmpeg's names. Each is too long to occur by chance inside audio. MP3 and AAC streams have none.
_SIGNATURES = {
    "wav": rb"RIFF....WAVE",
    "rf64": rb"RF64....WAVE",
    "rifx": rb"RIFX....WAVE",
    "w64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
    "flac": rb"fLaC[\x00\x80]\x00\x00\x22",
    "aiff": rb"FORM....AIF[FC]",
    "au": rb"\.snd\x00\x00",
    "caf": rb"caff\x00\x01\x00\x00",
    "nistsphere": rb"NIST_1A\n",
    "ogg": rb"OggS\x00\x02",
    "mov": rb"\x00\x00\x00.ftyp",
    "matroska": rb"\x1a\x45\xdf\xa3.{1,8}\x42\x86\x81",
    "amr": rb"#!AMR(?:-WB)?\n",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "avi": rb"RIFF....AVI ",
    "flv": rb"FLV\x01.\x00\x00\x00\x09",
    "wv": rb"wvpk....[\x02-\x10]\x04.{6}\x00{4}",
    "tta": rb"TTA1\x01\x00",
}
SIGNATURES = {kind: re.compile(signature, re.DOTALL) for kind, signature in _SIGNATURES.items()}
SIGNATURE_BYTES = 20
TAG_PADDING_BYTES = 1 << 14
FILE = re.compile(b"|".join(_SIGNATURES.values()), re.DOTALL)
TAG = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}|APETAGEX", re.DOTALL)
FILE_OR_TAG = re.compile(FILE.pattern + b"|" + TAG.pattern, re.DOTALL)
# MPEG's transport and program streams repeat theirs all through.
REPEATED = re.compile(rb"(?:....)?G\x40[\x00\x11][\x10-\x1f]\x00[\x00\x42]|\x00\x00\x01\xba[\x21-\x7f]", re.DOTALL)
MPEG_FRAME = re.compile(rb"\xff[\xe2-\xfd]")  # which ordinary samples may look like too


def kind_of(head: bytes) -> str | None:
    """Name the container that starts with these bytes."""
    return next((kind for kind, signature in SIGNATURES.items() if signature.match(head)), None)


def skip_tags(file: Region, position: int) -> int:
    """Return the position after any ID3 and APE tags. Their cover art could pass for audio."""
    while TAG.match(head := file.at(position, 24).ljust(24)):
        if head.startswith(b"ID3"):
            position += 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9])
        else:
            is_header = head[23] & 0x20  # and not a footer
            position += 32 + int.from_bytes(head[12:16], "little") if is_header else 32
    return position


def next_file(file: Region, position: int) -> int:
    """Return where a joined file starts, or the size if only metadata and padding follow."""
    while (position := file.search(FILE_OR_TAG, position)) < file.size:
        if FILE.match(file.at(position, SIGNATURE_BYTES)):
            break
        position = skip_tags(file, position)
        if MPEG_FRAME.match(file.at(position, TAG_PADDING_BYTES).lstrip(b"\0")):
            break
    return position


def ogg_page_end(file: Region, position: int) -> int:
    """Return where the page at `position` ends. Its header closes with a count, and so many sizes."""
    count = int.from_bytes(file.at(position + 26, 1))
    return position + 27 + count + sum(file.at(position + 27, count))


# Uncompressed WAV. libsndfile reads the header, but the samples may go on past the size that it states.

SAMPLE_BYTES = {
    "PCM_U8": 1,
    "PCM_16": 2,
    "PCM_16_BIG": 2,
    "PCM_24": 3,
    "PCM_32": 4,
    "FLOAT": 4,
    "DOUBLE": 8,
    "ALAW": 1,
    "ULAW": 1,
}
NUMPY_TYPES = {"PCM_16": "<i2", "PCM_16_BIG": ">i2", "FLOAT": "<f4"}
METADATA_CHUNK = re.compile(rb"LIST|id3 |ID3 |cue |bext|iXML|axml|JUNK|junk|PAD |smpl|fact|PEAK|_PMX|C2PA")


class PcmFormat(NamedTuple):
    rate: int
    channels: int
    subtype: str  # as libsndfile names it, or PCM_16_BIG for big-endian samples

    @property
    def frame_bytes(self) -> int:
        return self.channels * SAMPLE_BYTES[self.subtype]

    def decode(self, data: bytes) -> np.ndarray:
        """Convert whole frames to int16 or float32, shaped (frames, channels)."""
        if self.subtype in NUMPY_TYPES:
            samples = np.frombuffer(data, NUMPY_TYPES[self.subtype]).reshape(-1, self.channels)
            return samples if samples.dtype.isnative else samples.astype(np.int16)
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


MP3_DELAY = 576  # LAME's, in samples
MP3_DELAY_OFFSET = 141  # its place in the header, in bytes


def with_true_delay(mp3: bytes) -> bytes:
    """Write the encoder's delay into the header. At 16 kHz, PyAV 19's FFmpeg gives too little, so all is 33 ms late.

    This can go once the tests pass without it on the newest PyAV.
    """
    at = mp3.index(b"Info") + MP3_DELAY_OFFSET
    packed = MP3_DELAY << 4 | mp3[at + 1] & 0x0F  # the delay has 12 bits
    return mp3[:at] + packed.to_bytes(2) + mp3[at + 2 :]
