"""Live audio, a block at a time: arrays, or bytes of WAV, WebM, Ogg or raw samples."""

import io
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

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
from ememe.audio.samples import MAX_CHANNELS, RATE, SCALE_16, Mixer, check_layout
from ememe.errors import EmemeError, note, unknown

if TYPE_CHECKING:
    from ememe.audio.ffmpeg import LiveDecoder

NAME = "the stream"
ENCODINGS = {"s16le": "PCM_16", "s16be": "PCM_16_BIG", "f32le": "FLOAT", "mulaw": "ULAW", "alaw": "ALAW"}
DEFAULT_ENCODING = "s16le"
LIVE_CONTAINERS = ("matroska", "ogg")
# Bytes of another encoding, taken as s16le, make large steps from sample to sample, and none larger with each sample's
# two bytes swapped. Speech does not, even if it is clipped.
NOISE_STEP = 0.1 * SCALE_16  # on average
NOISE_AGAINST_SWAPPED = 0.85
LEAST_STEPS = 4000  # that are judged, without digital silence
USUAL_MAX_CHANNELS = 8
NEGLIGIBLE_PEAK = 0.01
MAX_HEADER_BYTES = 1 << 20
MPEG_BYTES = 1 << 12  # hold a few frames at any bit rate


class BlockReader:
    """Turns a stream's blocks into 16 kHz float32. What earlier blocks showed of layout and scale still holds.

    A result has the mix as its first column. If the stream began with several channels, a column for each follows.
    """

    def __init__(self, rate: float | None, encoding: str | None = None, channels: int | None = None) -> None:
        check_layout(NAME, RATE if rate is None else rate, 1)
        if channels is not None and not 1 <= channels <= MAX_CHANNELS:
            raise EmemeError(f"{NAME}: cannot have {channels} channels; give 1 to {MAX_CHANNELS}")
        self.bytes = ByteStream(None if rate is None else round(rate), encoding, channels)
        self._rate = rate
        self._takes_arrays = encoding is None and channels is None
        self._columns = 0  # until the first samples have come
        self._resampler: soxr.ResampleStream | None = None
        self._mixers: dict[tuple[str, int], Mixer] = {}  # by type of sample and number of channels
        self._channel_axis = 1
        self._channels = 0  # until a block with two axes has shown them

    def feed(self, samples: ArrayLike | bytes) -> Iterator[np.ndarray]:
        """Convert an array, a tensor or bytes. The results share no memory with them."""
        if isinstance(samples, memoryview) and samples.itemsize > 1:
            samples = np.asarray(samples)
        if isinstance(samples, bytes | bytearray | memoryview):
            return self._convert(self.bytes.feed(bytes(samples)))
        array = as_samples(samples, NAME)
        if not self._takes_arrays:
            raise EmemeError("encoding and input_channels describe bytes, and have no effect on arrays; leave them out")
        if self._rate is None:
            raise EmemeError(f"{NAME}: an array needs its sample rate, such as rate=16000")
        return self._convert([self._as_frames(array)] if array.size else [])

    def close(self) -> Iterator[np.ndarray]:
        """Yield the last samples, which a decoder or the resampler has held back."""
        yield from self._convert(self.bytes.feed(b"", last=True))
        if self._resampler:
            yield self._resampler.resample_chunk(np.zeros((0, self._columns), np.float32), last=True)

    def _convert(self, blocks: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        for frames in blocks:
            if not self._columns:
                self._columns = 1 if frames.shape[1] == 1 else 1 + frames.shape[1]
                if (rate := self.bytes.stated_rate or self._rate) != RATE:
                    self._resampler = soxr.ResampleStream(rate, RATE, self._columns)
            samples = self._with_mix(frames)  # this copies, as it must: sound cards reuse their buffers
            yield self._resampler.resample_chunk(samples) if self._resampler else samples

    def _as_frames(self, array: np.ndarray) -> np.ndarray:
        if array.ndim == 1 or array.size == 1:
            return array.reshape(-1, 1)
        if array.shape[self._channel_axis] != self._channels:
            self._channel_axis = self._find_channel_axis(*array.shape)
            self._channels = array.shape[self._channel_axis]
            check_layout(NAME, RATE, self._channels)
        return array if self._channel_axis == 1 else array.T

    def _find_channel_axis(self, rows: int, columns: int) -> int:
        if rows > max(columns, 2):
            return 1
        if rows <= 2 and columns > USUAL_MAX_CHANNELS:
            return 0
        raise EmemeError(
            f"{NAME}: cannot tell the channels in a block of shape {(rows, columns)};"
            " give longer blocks as (samples, channels), or mono blocks with one axis"
        )

    def _with_mix(self, frames: np.ndarray) -> np.ndarray:
        key = ("float" if frames.dtype.kind == "f" else frames.dtype.char, frames.shape[1])
        if key not in self._mixers:
            self._mixers[key] = Mixer()
        mixer = self._mixers[key]
        scale_before = _live_scale(mixer)
        peak_before = mixer.peak
        try:
            mixer.observe(frames, NAME)
        except EmemeError:
            if not self.bytes.assumption:
                raise
            raise EmemeError(f"{NAME}: holds non-finite or huge samples. {self.bytes.assumption}") from None
        scale = _live_scale(mixer)
        if scale > scale_before and peak_before > NEGLIGIBLE_PEAK * scale_before:
            raise EmemeError(
                f"{NAME}: samples reach {mixer.peak:.0f}, after blocks that were taken to have"
                f" full scale {scale_before:.0f}; give int16, or floats from -1 to 1"
            )
        channels = [min(channel, frames.shape[1] - 1) for channel in range(-1, self._columns - 1)]
        samples = np.column_stack([mixer.mono(frames, channel) for channel in channels])
        return samples if scale == mixer.full_scale else samples / np.float32(scale)


def _live_scale(mixer: Mixer) -> float:
    """A stream that has held only -1, 0 and 1 so far is 16-bit silence, not a square wave at full scale."""
    return SCALE_16 if mixer.has_only_integers and mixer.full_scale == 1 else mixer.full_scale


class ByteStream:
    """Turns bytes that are cut anywhere into frames. Without a header they are raw samples, as the user describes."""

    def __init__(self, rate: int | None, encoding: str | None, channels: int | None) -> None:
        if encoding is not None and encoding not in ENCODINGS:
            raise unknown("encoding", encoding, ENCODINGS)
        self.stated_rate: int | None = None  # by a header
        self.assumption = ""  # what raw bytes are taken for, once some have come
        self.is_noise = False  # as the bytes of another encoding are
        self._rate, self._encoding, self._channels = rate, encoding, channels
        self._format: PcmFormat | None = None
        self._decoder: LiveDecoder | None = None
        self._pending = b""
        self._samples_left: int | None = None  # bytes, where a header has stated them
        self._skipping = 0  # bytes of a metadata chunk that are yet to come
        self._expects_header = True
        self._steps: np.ndarray | None = None  # between raw samples, while watched: both sums, and the count

    def feed(self, data: bytes, last: bool = False) -> Iterator[np.ndarray]:
        """Yield the frames that are now complete, as arrays shaped (frames, channels)."""
        self._pending += data
        while self._pending and not self._decoder:
            if self._skipping:
                self._skipping -= len(self._take(self._skipping))
            elif self._expects_header:
                if not self._read_header(last):
                    break
            elif len(frames := self._read_frames()):
                self._watch_for_noise(frames)
                yield frames
            elif not self._expects_header:
                break
        if self._decoder:
            for rate, frames in self._decoder.feed(self._take(len(self._pending)), last):
                self.stated_rate = rate
                yield frames

    def _watch_for_noise(self, frames: np.ndarray) -> None:
        """Tell of a wrong encoding early, since a stream may never end. Once it has sounded right, it stays so."""
        if self._steps is None:
            return
        steps, swapped = np.abs(np.diff(np.array([frames[:, 0], frames[:, 0].byteswap()], float)))
        self._steps += steps.sum(), swapped.sum(), np.count_nonzero(steps)
        total, total_swapped, count = self._steps
        if count >= LEAST_STEPS:
            was_noise = self.is_noise
            self.is_noise = total > max(NOISE_STEP * count, NOISE_AGAINST_SWAPPED * total_swapped)
            if not self.is_noise:
                self._steps = None
            elif not was_noise:
                note(f"{NAME} is loud noise, which gets no labels. {self.assumption}")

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
        if (kind := kind_of(head)) in LIVE_CONTAINERS and self._format is None:
            from ememe.audio.ffmpeg import LiveDecoder  # slow to import

            if self._encoding or self._channels:
                raise EmemeError(f"{NAME}: is WebM or Ogg, which says its own encoding and channels; leave them out")
            self._decoder = LiveDecoder(kind, NAME)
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
            self._start_raw()
        self._samples_left = None  # also where samples go on past the stated size
        self._expects_header = False
        return True

    def _start_raw(self) -> None:
        if self._rate is None:
            raise EmemeError(f"{NAME}: has no header of WAV, WebM or Ogg, and so needs --rate, such as 16000")
        encoding, channels = self._encoding or DEFAULT_ENCODING, self._channels or 1
        self._format = PcmFormat(self._rate, channels, ENCODINGS[encoding])
        self._steps = np.zeros(3) if self._encoding is None else None
        layout = "mono" if channels == 1 else f"{channels} channels"
        self.assumption = (
            f"Its bytes were taken as {encoding} at {self._rate} Hz, {layout};"
            f" if they are not, give --encoding ({', '.join(ENCODINGS)}), --rate or --input-channels"
        )

    def _read_wav_header(self, last: bool) -> bool:
        header = read_header(Region(NAME, io.BytesIO(self._pending), 0, len(self._pending)))
        if header is None:
            if last or len(self._pending) > MAX_HEADER_BYTES:
                raise self._refusal("is compressed WAV, or its header is incomplete")
            return False
        pcm = header.format
        check_layout(NAME, pcm.rate, pcm.channels)
        if self._rate not in (None, pcm.rate):
            raise EmemeError(f"{NAME}: the WAV header says {pcm.rate} Hz, but the rate is {self._rate}")
        if self._channels not in (None, pcm.channels) or (self._encoding and ENCODINGS[self._encoding] != pcm.subtype):
            raise EmemeError(f"{NAME}: the WAV header has another encoding or other channels; leave those options out")
        if self._format not in (None, pcm):
            raise EmemeError(f"{NAME}: a second WAV header changes the format; start a new stream for it")
        self.stated_rate = pcm.rate
        self._format = pcm
        self._take(header.data_start)
        self._samples_left = header.data_size
        self._expects_header = header.data_size == 0
        return True

    def _refusal(self, cause: str) -> EmemeError:
        return EmemeError(
            f"{NAME}: {cause}, but live audio is WAV or raw samples, or WebM or Ogg;"
            " record one of those, give the file to predict, or convert it with `ffmpeg -i - -f wav -`"
        )
