"""Splitting a file into the recordings that were joined in it, and reading each with the library that suits it.

A track is such a part that can be read at any position. Any other part has to be decoded from its start.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import soundfile

from ememe.audio.containers import (
    FILE_OR_TAG,
    METADATA_CHUNK,
    SIGNATURE_BYTES,
    SIGNATURES,
    PcmFormat,
    Region,
    WavHeader,
    is_placeholder,
    kind_of,
    next_file,
    read_header,
    riff_end,
    skip_tags,
)
from ememe.audio.paths import HEADERLESS
from ememe.audio.samples import MAX_AMPLITUDE, RATE, SCALE_16, Mixer, check_layout, checked_peak, resample

PIECE_FRAMES = 1 << 20  # read at once, so that a long range with many channels costs no more memory
EXCERPTS = 64  # of a long track, from which its scale and its channels' polarities are judged
EXCERPT_FRAMES = 2048
AUDIBLE_PEAK = 0.03  # of full scale; excerpts below it all fell into pauses

VOX_RATE = 8000
VOX_BLOCK_FRAMES = 1 << 16

Ranges = list[tuple[int, int]]


class Part(Protocol):
    """One recording in a file. A `Track` can also be read in place."""

    def blocks(self, file: Region) -> Iterator[tuple[int, np.ndarray]]:
        """Yield all of its audio, as a rate and float32 shaped (frames, channels). Both may change on the way."""


class Track(ABC):
    """A part with one rate and one set of channels, which can be read at any position.

    It holds no open file: each call is given one. A frame is one sample of every channel.
    """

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


class _SoundfileTrack(Track):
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


@dataclass
class _Vox:
    """Dialogic's ADPCM, which has no header, and which only libsndfile reads."""

    region: Region

    def blocks(self, _file: Region) -> Iterator[tuple[int, np.ndarray]]:
        self.region.seek(0)
        with soundfile.SoundFile(self.region, "r", VOX_RATE, 1, "VOX_ADPCM", format="RAW") as sound:
            while len(frames := sound.read(VOX_BLOCK_FRAMES, "float32", always_2d=True)):
                yield VOX_RATE, frames


def in_pieces(start: int, stop: int) -> Ranges:
    """Cut a range of frames into pieces that are read at once."""
    return [(first, min(first + PIECE_FRAMES, stop)) for first in range(start, stop, PIECE_FRAMES)]


# Finding a file's parts.

FOR_LIBSNDFILE = ("flac", "aiff", "au", "caf", "w64", "rf64", "rifx", "nistsphere")
DISK_BLOCK_BYTES = 4096  # some recorders fill the last one with anything
MAX_ZERO_BYTES = 1 << 22  # others reserve a file of zeros
MAX_SEARCHED_BYTES = 1 << 31  # a larger file is one that has outgrown its header
# libsndfile shortens a truncated file, and says so only in its log.
MISSING_BYTES = re.compile(r"^\s*(?:SSND|Data Size|data|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
SPHERE_SAMPLES = re.compile(rb"NIST_1A.*?\nsample_count -i (\d{1,18})", re.DOTALL)


def find_parts(file: Region) -> Iterator[Part]:
    """Yield the file's parts in order. Most files have one."""
    position = skip_tags(file, 0)
    if position > file.size:
        raise file.damaged("it ends inside its tags")
    while position < file.size:
        part, size = _open_part(file.part(position, file.size))
        yield part
        position = next_file(file, position + size)


def _open_part(region: Region) -> tuple[Part, int]:
    """Return the part at the start of a region, and where its audio ends."""
    kind = kind_of(region.at(0, SIGNATURE_BYTES))
    suffix = os.path.splitext(region.label)[1].lower()
    if kind == "wav" and (header := read_header(region)):
        return _wav_track(region, header)
    if kind in FOR_LIBSNDFILE and (found := _libsndfile_track(region, kind)):
        return found
    if kind is None and suffix == ".vox":
        return _Vox(region), region.size
    from ememe.audio.ffmpeg import Encoded  # slow to import, beside the work on one file

    if kind is None and suffix in HEADERLESS:
        demuxer, rate = HEADERLESS[suffix]
        encoded = Encoded(region, demuxer, sample_rate=str(rate)) if rate else Encoded(region, demuxer)
    elif kind == "wav" and _has_samples_after(region, riff_end(region)):
        encoded = Encoded(region, "wav", ignore_length="1")
    else:
        encoded = Encoded(region)
    return encoded, encoded.region.size


def _wav_track(region: Region, header: WavHeader) -> tuple[Track, int]:
    end = header.data_start + (header.data_size or 0)
    metadata_end = max(end, riff_end(region)) if header.data_size else end  # a size of 0 was never filled in
    if header.data_size is None or _has_samples_after(region, metadata_end):
        end = _next_of_kind(region, "wav")
    track = PcmTrack(region.part(header.data_start, min(end, region.size)), header.format)
    byte_rate = header.format.frame_bytes * header.format.rate
    region.report_missing((end - region.size) / byte_rate, (end - header.data_start) / byte_rate)
    return track, end


def _next_of_kind(region: Region, kind: str) -> int:
    """Return where a second file of the same kind starts, or the size."""
    return region.search(SIGNATURES[kind], 1) if region.size < MAX_SEARCHED_BYTES else region.size


def _has_samples_after(region: Region, stated_end: int) -> bool:
    """Tell whether a WAV goes on, as it does when its recorder crashed or its size wrapped around at 4 GB."""
    surplus = region.size - stated_end
    if surplus <= DISK_BLOCK_BYTES or (surplus <= MAX_ZERO_BYTES and not region.at(stated_end, surplus).strip(b"\0")):
        return False
    following = region.at(stated_end, DISK_BLOCK_BYTES)
    return not (FILE_OR_TAG.search(following) or METADATA_CHUNK.match(following))


def _libsndfile_track(rest: Region, kind: str) -> tuple[Track, int] | None:
    """Return the track and where its audio ends, if libsndfile reads all of it and can seek in it."""
    region = rest.part(0, _next_of_kind(rest, kind))
    try:
        with region.sound() as sound:
            sound.seek(sound.frames - 1)
            sound.read(1)
            log = sound.extra_info
            end = region.tell()
    except soundfile.LibsndfileError:
        return None
    if kind == "flac" and end < region.size:  # it holds more than it states
        return None
    track = _SoundfileTrack(region, sound.samplerate, sound.channels, sound.frames, sound.subtype)
    stated = _stated_frames(region, track, log)
    region.report_missing((stated - track.frames) / track.rate, stated / track.rate)
    return track, end


def _stated_frames(region: Region, track: Track, log: str) -> float:
    if (sizes := MISSING_BYTES.search(log)) and not is_placeholder(int(sizes[1])):
        return track.frames * int(sizes[1]) / max(int(sizes[2]), 1)
    # Some corpora count the samples of both channels together.
    if (count := SPHERE_SAMPLES.match(region.at(0, 1024))) and int(count[1]) != track.frames * track.channels:
        return int(count[1])
    return track.frames
