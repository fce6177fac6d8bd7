"""Splitting a file into the recordings that were joined in it, and choosing the library that reads each."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import soundfile

from ememe.audio import wav
from ememe.audio.paths import HEADERLESS
from ememe.audio.region import Region
from ememe.audio.signatures import FILE_OR_TAG, SIGNATURE_BYTES, SIGNATURES, kind_of, next_file, skip_tags
from ememe.audio.tracks import PcmTrack, SoundfileTrack, Track

FOR_LIBSNDFILE = ("flac", "aiff", "au", "caf", "w64", "rf64", "rifx", "nistsphere")
DISK_BLOCK_BYTES = 4096  # some recorders fill the last one with anything
MAX_ZERO_BYTES = 1 << 22  # others reserve a file of zeros
MAX_SEARCHED_BYTES = 1 << 31  # a larger file is one that has outgrown its header
VOX_RATE = 8000
BLOCK_FRAMES = 1 << 16
# libsndfile shortens a truncated file, and says so only in its log.
MISSING_BYTES = re.compile(r"^\s*(?:SSND|Data Size|data|riff|Riff size)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
SPHERE_SAMPLES = re.compile(rb"NIST_1A.*?\nsample_count -i (\d{1,18})", re.DOTALL)


class Part(Protocol):
    """One recording in a file. A `Track` can also be read in place."""

    def blocks(self, file: Region) -> Iterator[tuple[int, np.ndarray]]:
        """Yield all of its audio, as a rate and float32 shaped (frames, channels). Both may change on the way."""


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
    if kind == "wav" and (header := wav.read_header(region)):
        return _wav_track(region, header)
    if kind in FOR_LIBSNDFILE and (found := _libsndfile_track(region, kind)):
        return found
    if kind is None and suffix == ".vox":
        return _Vox(region), region.size
    from ememe.audio.ffmpeg import Encoded  # slow to import, beside the work on one file

    if kind is None and suffix in HEADERLESS:
        demuxer, rate = HEADERLESS[suffix]
        encoded = Encoded(region, demuxer, sample_rate=str(rate)) if rate else Encoded(region, demuxer)
    elif kind == "wav" and _has_samples_after(region, wav.riff_end(region)):
        encoded = Encoded(region, "wav", ignore_length="1")
    else:
        encoded = Encoded(region)
    return encoded, encoded.region.size


def _wav_track(region: Region, header: wav.WavHeader) -> tuple[Track, int]:
    end = header.data_start + (header.data_size or 0)
    metadata_end = max(end, wav.riff_end(region)) if header.data_size else end  # a size of 0 was never filled in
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
    return not (FILE_OR_TAG.search(following) or wav.METADATA_CHUNK.match(following))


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
    track = SoundfileTrack(region, sound.samplerate, sound.channels, sound.frames, sound.subtype)
    stated = _stated_frames(region, track, log)
    region.report_missing((stated - track.frames) / track.rate, stated / track.rate)
    return track, end


def _stated_frames(region: Region, track: Track, log: str) -> float:
    if (sizes := MISSING_BYTES.search(log)) and not wav.is_placeholder(int(sizes[1])):
        return track.frames * int(sizes[1]) / max(int(sizes[2]), 1)
    # Some corpora count the samples of both channels together.
    if (count := SPHERE_SAMPLES.match(region.at(0, 1024))) and int(count[1]) != track.frames * track.channels:
        return int(count[1])
    return track.frames


@dataclass
class _Vox:
    """Dialogic's ADPCM, which has no header, and which only libsndfile reads."""

    region: Region

    def blocks(self, _file: Region) -> Iterator[tuple[int, np.ndarray]]:
        self.region.seek(0)
        with soundfile.SoundFile(self.region, "r", VOX_RATE, 1, "VOX_ADPCM", format="RAW") as sound:
            while len(frames := sound.read(BLOCK_FRAMES, "float32", always_2d=True)):
                yield VOX_RATE, frames
