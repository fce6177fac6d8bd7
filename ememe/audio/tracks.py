"""Stretches of a file that have one rate and one set of channels, and can be read at any position."""

from abc import ABC, abstractmethod
from collections.abc import Iterator

import numpy as np
import soundfile

from ememe.audio.mixing import MAX_AMPLITUDE, SCALE_16, Mixer, checked_peak
from ememe.audio.rates import RATE, check_layout, resample
from ememe.audio.region import Region
from ememe.audio.wav import PcmFormat

PIECE_FRAMES = 1 << 20  # read at once, so that a long range with many channels costs no more memory
EXCERPTS = 64
EXCERPT_FRAMES = 2048
AUDIBLE_PEAK = 0.03

Ranges = list[tuple[int, int]]


def in_pieces(start: int, stop: int) -> Ranges:
    return [(first, min(first + PIECE_FRAMES, stop)) for first in range(start, stop, PIECE_FRAMES)]


class Track(ABC):
    """Holds no open file: each call is given one. A frame is one sample of every channel."""

    def __init__(self, region: Region, rate: int, channels: int, frames: int, subtype: str) -> None:
        check_layout(region.label, rate, channels)
        self._start = region.start  # in bytes
        self._end = region.start + region.size
        self.rate = rate
        self.channels = channels
        self.frames = frames
        self.subtype = subtype
        self.length = max(1, int(frames * RATE / rate + 0.5))  # at 16 kHz
        self._mixer: Mixer | None = None

    @abstractmethod
    def read_frames(self, file: Region, ranges: Ranges) -> Iterator[np.ndarray]:
        """Yield int16 or float32 frames for each range."""

    def blocks(self, file: Region) -> Iterator[tuple[int, np.ndarray]]:
        for frames in self._whole_pieces(file, in_pieces(0, self.frames)):
            yield self.rate, frames / np.float32(SCALE_16) if frames.dtype == np.int16 else frames

    def read(self, file: Region, start: int, stop: int, channel: int) -> np.ndarray:
        """Return 16 kHz samples of one channel, or of the mix for -1."""
        if self.rate == RATE:
            return self._read_mono(file, start, stop, channel)
        # Whole seconds keep the resampler's phase, and the margin hides its edges.
        first_second = max(0, (start - RATE // 4) // RATE)
        last_second = (stop + RATE // 4) // RATE + 1
        samples = self._read_mono(file, first_second * self.rate, min(last_second * self.rate, self.frames), channel)
        return resample(samples, self.rate)[start - first_second * RATE : stop - first_second * RATE]

    def _read_mono(self, file: Region, start: int, stop: int, channel: int) -> np.ndarray:
        is_float = self.subtype in ("FLOAT", "DOUBLE")
        is_mixed = self.channels > 1 and channel < 0
        pieces = []
        for frames in self._whole_pieces(file, in_pieces(start, stop)):
            mixer = self._settled_mixer(file, frames) if is_float or is_mixed else Mixer()
            samples = mixer.mono(frames, min(channel, self.channels - 1))
            if is_float:
                checked_peak(samples, file.label, MAX_AMPLITUDE)
            pieces.append(samples if samples.flags.writeable else samples.copy())
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces)

    def _whole_pieces(self, file: Region, ranges: Ranges) -> Iterator[np.ndarray]:
        for (start, stop), frames in zip(ranges, self.read_frames(file, ranges), strict=True):
            if len(frames) < stop - start:
                raise file.damaged("it ends before its header says")
            yield frames

    def _settled_mixer(self, file: Region, at_hand: np.ndarray) -> Mixer:
        """Decide scale and polarity once for the whole track, and alike whichever range is read first."""
        if self._mixer is None:
            if len(at_hand) == self.frames:
                self._mixer = Mixer()
                self._mixer.observe(at_hand, file.label)
            else:
                self._mixer = self._mixer_from_excerpts(file) or self._observe(file, in_pieces(0, self.frames))
        return self._mixer

    def _mixer_from_excerpts(self, file: Region) -> Mixer | None:
        """Spare a long track a second pass, unless the excerpts all fall into pauses."""
        if self.frames <= PIECE_FRAMES:
            return None
        starts = range(0, self.frames - EXCERPT_FRAMES, self.frames // EXCERPTS)
        mixer = self._observe(file, [(start, start + EXCERPT_FRAMES) for start in starts])
        return mixer if mixer.peak > AUDIBLE_PEAK * mixer.full_scale else None

    def _observe(self, file: Region, ranges: Ranges) -> Mixer:
        mixer = Mixer()
        for frames in self._whole_pieces(file, ranges):
            mixer.observe(frames, file.label)
        return mixer


class PcmTrack(Track):
    """A region of uncompressed samples: a WAV file's, or those that a decoder has written."""

    def __init__(self, region: Region, pcm: PcmFormat) -> None:
        super().__init__(region, pcm.rate, pcm.channels, region.size // pcm.frame_bytes, pcm.subtype)
        self._pcm = pcm

    def read_frames(self, file: Region, ranges: Ranges) -> Iterator[np.ndarray]:
        frame_bytes = self._pcm.frame_bytes
        for start, stop in ranges:
            data = file.at(self._start + start * frame_bytes, (stop - start) * frame_bytes)
            yield self._pcm.decode(data[: len(data) - len(data) % frame_bytes])


class SoundfileTrack(Track):
    """A file in which libsndfile seeks exactly, such as FLAC or AIFF."""

    def read_frames(self, file: Region, ranges: Ranges) -> Iterator[np.ndarray]:
        dtype = "int16" if self.subtype == "PCM_16" else "float32"
        try:
            with file.part(self._start, self._end).sound() as sound:
                position = 0
                for start, stop in ranges:
                    if start != position:
                        sound.seek(start)
                    frames = sound.read(stop - start, dtype, always_2d=True)
                    offset = file.tell()
                    yield frames
                    file.seek(offset)  # the caller may have read elsewhere in the same open file
                    position = stop
        except soundfile.LibsndfileError as error:
            raise file.damaged(error.error_string.rstrip(".")) from None
