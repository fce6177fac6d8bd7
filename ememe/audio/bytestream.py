"""Live audio as bytes: raw 16-bit samples, or WAV."""

import io

import numpy as np

from ememe.audio import wav
from ememe.audio.rates import check_layout
from ememe.audio.region import Region
from ememe.audio.signatures import FILE_OR_TAG, MPEG_FRAME, REPEATED, SIGNATURE_BYTES, kind_of
from ememe.errors import EmemeError

MAX_HEADER_BYTES = 1 << 20
MPEG_BYTES = 1 << 12  # hold a few frames at any bit rate


class ByteStream:
    """Turns bytes that are cut anywhere into frames. Without a WAV header they are 16-bit mono at `rate`."""

    def __init__(self, rate: int | None, name: str) -> None:
        self.rate = rate
        self._name = name
        self._format: wav.PcmFormat | None = None
        self._pending = b""
        self._samples_left: int | None = None  # bytes, where a header has stated them
        self._skipping = 0  # bytes of a metadata chunk that are yet to come
        self._expects_header = True

    def feed(self, data: bytes, last: bool = False) -> list[np.ndarray]:
        """Return the frames that are now complete, as arrays shaped (frames, channels)."""
        self._pending += data
        blocks = []
        while self._pending:
            if self._skipping:
                self._skipping -= len(self._take(self._skipping))
            elif self._expects_header:
                if not self._read_header(last):
                    break
            elif len(frames := self._read_frames()):
                blocks.append(frames)
            elif not self._expects_header:
                break
        return blocks

    def _take(self, count: int) -> bytes:
        taken = self._pending[:count]
        self._pending = self._pending[count:]
        return taken

    def _read_frames(self) -> np.ndarray:
        assert self._format is not None
        count = len(self._pending) if self._samples_left is None else min(len(self._pending), self._samples_left)
        data = self._take(count - count % self._format.frame_bytes)
        if self._samples_left is not None:
            self._samples_left -= len(data)
            self._expects_header = self._samples_left < self._format.frame_bytes
        return self._format.decode(data) if data else np.zeros((0, self._format.channels))

    def _read_header(self, last: bool) -> bool:
        """Decide what comes next: a header, metadata or samples. Return False if that takes more bytes."""
        if len(self._pending) < SIGNATURE_BYTES and not last:
            return False
        head = self._pending[:SIGNATURE_BYTES]
        if self._format and head[0] == 0 and (kind_of(head[1:]) or wav.METADATA_CHUNK.match(head, 1)):
            self._take(1)  # pads a chunk of odd size
            return True
        if kind_of(head) in ("wav", "rf64"):
            return self._read_wav_header(last)
        if self._format and wav.METADATA_CHUNK.match(head):
            self._skipping = 8 + int.from_bytes(head[4:8], "little")
            return True
        if FILE_OR_TAG.match(head) or REPEATED.match(head):
            raise self._refusal("is an audio file of another kind")
        if MPEG_FRAME.match(head):
            from ememe.audio.ffmpeg import is_mpeg  # slow to import, and seldom needed

            if len(self._pending) < MPEG_BYTES and not last:
                return False
            if is_mpeg(self._pending[:MPEG_BYTES]):
                raise self._refusal("is MP3 or AAC")
        if self._format is None:
            if self.rate is None:
                raise EmemeError(f"{self._name} needs the sample rate, such as --rate 16000, or a WAV header")
            self._format = wav.PcmFormat(self.rate, 1, "PCM_16")
        self._samples_left = None  # also where samples go on past the stated size
        self._expects_header = False
        return True

    def _read_wav_header(self, last: bool) -> bool:
        header = wav.read_header(Region(self._name, io.BytesIO(self._pending), 0, len(self._pending)))
        if header is None:
            if last or len(self._pending) > MAX_HEADER_BYTES:
                raise self._refusal("is compressed WAV, or its header is incomplete")
            return False
        pcm = header.format
        check_layout(self._name, pcm.rate, pcm.channels)
        if self.rate not in (None, pcm.rate):
            raise EmemeError(f"{self._name}: the WAV header says {pcm.rate} Hz, but the rate is {self.rate}")
        if self._format not in (None, pcm):
            raise EmemeError(f"{self._name}: a second WAV header changes the format; start a new stream for it")
        self.rate = pcm.rate
        self._format = pcm
        self._take(header.data_start)
        self._samples_left = header.data_size
        self._expects_header = header.data_size == 0
        return True

    def _refusal(self, cause: str) -> EmemeError:
        return EmemeError(
            f"{self._name}: {cause}, but live audio is WAV or raw 16-bit PCM;"
            " give the file to predict, or convert it with `ffmpeg -i - -f wav -`"
        )
