"""Live audio, a block at a time: arrays, or bytes of WAV or of raw 16-bit samples."""

import io

import numpy as np
import soxr
from numpy.typing import ArrayLike

from ememe.audio.containers import (
    FILE_OR_TAG,
    METADATA_CHUNK,
    MPEG_FRAME,
    REPEATED,
    SIGNATURE_BYTES,
    PcmFormat,
    Region,
    kind_of,
    read_header,
)
from ememe.audio.recordings import as_samples
from ememe.audio.samples import RATE, SCALE_16, Mixer, check_layout
from ememe.errors import EmemeError

USUAL_MAX_CHANNELS = 8
NEGLIGIBLE_PEAK = 0.01
MAX_HEADER_BYTES = 1 << 20
MPEG_BYTES = 1 << 12  # hold a few frames at any bit rate


class BlockReader:
    """Turns a stream's blocks into 16 kHz float32. What earlier blocks showed of layout and scale still holds.

    A result has the mix as its first column. If the stream began with several channels, a column for each follows.
    """

    def __init__(self, rate: float, name: str = "the stream") -> None:
        check_layout(name, rate, 1)
        self._name = name
        self._bytes = ByteStream(round(rate), name)
        self._rate = rate
        self._columns = 0  # until the first samples have come
        self._resampler: soxr.ResampleStream | None = None
        self._mixers: dict[tuple[str, int], Mixer] = {}  # by type of sample and number of channels
        self._channel_axis = 1
        self._channels = 0  # until a block with two axes has shown them

    def feed(self, samples: ArrayLike | bytes) -> np.ndarray:
        """Convert an array or tensor, or bytes of WAV or raw 16-bit PCM. The result shares no memory with them."""
        if isinstance(samples, memoryview) and samples.itemsize > 1:
            samples = np.asarray(samples)
        if isinstance(samples, bytes | bytearray | memoryview):
            return self._convert(self._bytes.feed(bytes(samples)), last=False)
        array = as_samples(samples, self._name)
        return self._convert([self._as_frames(array)] if array.size else [], last=False)

    def close(self) -> np.ndarray:
        """Return the last samples, which the resampler has held back."""
        return self._convert(self._bytes.feed(b"", last=True), last=True)

    def _convert(self, blocks: list[np.ndarray], last: bool) -> np.ndarray:
        if blocks and not self._columns:
            channels = blocks[0].shape[1]
            self._columns = 1 if channels == 1 else 1 + channels
            if self._rate != RATE:
                self._resampler = soxr.ResampleStream(self._rate, RATE, self._columns)
        # This also copies, as it must: sound cards reuse their buffers.
        nothing = np.zeros((0, self._columns or 1), np.float32)
        samples = np.concatenate([nothing, *(self._with_mix(frames) for frames in blocks)])
        return self._resampler.resample_chunk(samples, last) if self._resampler else samples

    def _as_frames(self, array: np.ndarray) -> np.ndarray:
        if array.ndim == 1 or array.size == 1:
            return array.reshape(-1, 1)
        if array.shape[self._channel_axis] != self._channels:
            self._channel_axis = self._find_channel_axis(*array.shape)
            self._channels = array.shape[self._channel_axis]
            check_layout(self._name, RATE, self._channels)
        return array if self._channel_axis == 1 else array.T

    def _find_channel_axis(self, rows: int, columns: int) -> int:
        if rows > max(columns, 2):
            return 1
        if rows <= 2 and columns > USUAL_MAX_CHANNELS:
            return 0
        raise EmemeError(
            f"{self._name}: cannot tell the channels in a block of shape {(rows, columns)};"
            " give longer blocks as (samples, channels), or mono blocks with one axis"
        )

    def _with_mix(self, frames: np.ndarray) -> np.ndarray:
        key = ("float" if frames.dtype.kind == "f" else frames.dtype.char, frames.shape[1])
        if key not in self._mixers:
            self._mixers[key] = Mixer()
        mixer = self._mixers[key]
        scale_before = _live_scale(mixer)
        peak_before = mixer.peak
        mixer.observe(frames, self._name)
        scale = _live_scale(mixer)
        if scale > scale_before and peak_before > NEGLIGIBLE_PEAK * scale_before:
            raise EmemeError(
                f"{self._name}: samples reach {mixer.peak:.0f}, after blocks that were taken to have"
                f" full scale {scale_before:.0f}; give int16, or floats from -1 to 1"
            )
        channels = [min(channel, frames.shape[1] - 1) for channel in range(-1, self._columns - 1)]
        samples = np.column_stack([mixer.mono(frames, channel) for channel in channels])
        return samples if scale == mixer.full_scale else samples / np.float32(scale)


def _live_scale(mixer: Mixer) -> float:
    """A stream that has held only -1, 0 and 1 so far is 16-bit silence, not a square wave at full scale."""
    return SCALE_16 if mixer.has_only_integers and mixer.full_scale == 1 else mixer.full_scale


class ByteStream:
    """Turns bytes that are cut anywhere into frames. Without a WAV header they are 16-bit mono at `rate`."""

    def __init__(self, rate: int | None, name: str) -> None:
        self.rate = rate
        self._name = name
        self._format: PcmFormat | None = None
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
        if self._format and head[0] == 0 and (kind_of(head[1:]) or METADATA_CHUNK.match(head, 1)):
            self._take(1)  # pads a chunk of odd size
            return True
        if kind_of(head) in ("wav", "rf64"):
            return self._read_wav_header(last)
        if self._format and METADATA_CHUNK.match(head):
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
            self._format = PcmFormat(self.rate, 1, "PCM_16")
        self._samples_left = None  # also where samples go on past the stated size
        self._expects_header = False
        return True

    def _read_wav_header(self, last: bool) -> bool:
        header = read_header(Region(self._name, io.BytesIO(self._pending), 0, len(self._pending)))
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
