"""Splitting a file into the recordings that were joined in it, and choosing how each is read."""

import os
import re
from dataclasses import dataclass, field

import soundfile

from ememe.audio import flac, mpeg, wav
from ememe.audio.containers import find_end
from ememe.audio.region import Region
from ememe.audio.signatures import JOINED_FILE, SIGNATURE_BYTES, container_of, skip_tags
from ememe.audio.tracks import PcmTrack, SoundfileTrack, Track

# Telephone systems write these without a header, so only the name tells FFmpeg's demuxer.
HEADERLESS = {
    ".gsm": "gsm",
    ".g722": "g722",
    ".g729": "g729",
    ".sln": "sln",
    ".ul": "mulaw",
    ".ulaw": "mulaw",
    ".mulaw": "mulaw",
    ".al": "alaw",
    ".alaw": "alaw",
}
TELEPHONE_RATE = 8000
MPEG_TAGS = (0x50, 0x55)  # in a WAV header
FOR_LIBSNDFILE = (None, "wav", "aiff", "au", "caf", "w64", "rifx", "sphere")
MISSING_DATA = re.compile(r"^\s*(?:data|SSND|Data Size|riff)\s*: (\d+) \(should be (\d+)\)", re.MULTILINE)
UNKNOWN_SIZE = 0x7EFF0000  # programs that write to a pipe declare about 2 or 4 GB


@dataclass
class Encoded:
    """A part that FFmpeg decodes, from its start."""

    region: Region
    demuxer: str | None = None  # None lets FFmpeg find out
    options: dict[str, str] = field(default_factory=dict)
    stated_frames: int = 0  # fewer than this mean that the file is truncated


@dataclass
class Unseekable:
    """A part that libsndfile decodes, but only from its start."""

    region: Region
    raw_subtype: str | None = None  # where there is no header


Part = Track | Encoded | Unseekable


def find_parts(file: Region) -> list[Part]:
    """List the file's parts in order. Most files have one."""
    parts: list[Part] = []
    position = 0
    while position < file.size:
        rest = file.part(position, file.size) if position else file
        kind = container_of(rest.at(0, SIGNATURE_BYTES))
        if kind is None and (tag_bytes := skip_tags(rest, 0)):
            if tag_bytes > rest.size and not parts:
                raise file.truncated("it ends inside its tags")
            position += tag_bytes
            continue
        if kind == "wav":
            found, size = _wav_parts(rest)
        elif kind == "flac":
            found, size = _flac_parts(rest)
        elif kind is not None:
            size = find_end(rest, kind)
            found = [_other_part(rest.part(0, size), kind)]
        elif not parts and (headerless := _headerless_part(rest)):
            return [headerless]
        elif mpeg.has_frames(rest):
            runs, size = mpeg.find_runs(rest)
            found = [Encoded(rest.part(run.start, run.end), run.first.demuxer) for run in runs]
        elif parts:
            break  # padding, or a trailer of some program's own
        else:
            return [_other_part(rest, None)]
        parts += found
        position += size
    return [part for part in parts if not isinstance(part, Track) or part.frames]


def _wav_parts(region: Region) -> tuple[list[Part], int]:
    header = wav.read_header(region.at)
    if header is None:
        return [Encoded(region, "wav")], region.size
    data_end, end = wav.find_ends(region, header)
    size = data_end - header.data_start
    if header.format.subtype:
        return [PcmTrack(region.label, header.format, region.start + header.data_start, size)], end
    if size == header.data_size and header.tag not in MPEG_TAGS:
        return [_other_part(region.part(0, end), "wav")], end
    return [Encoded(region.part(0, data_end), "wav", {"ignore_length": "1"})], end


def _flac_parts(rest: Region) -> tuple[list[Part], int]:
    region = rest.part(0, find_end(rest, "flac"))
    info = flac.read_stream_info(region)
    if info.bits in (8, 16, 24) and flac.ends_as_stated(region, info):
        return [SoundfileTrack(region, info.rate, info.channels, info.frames, f"PCM_{info.bits}")], region.size
    end = region.search(JOINED_FILE, 1)
    return [Encoded(region.part(0, end), "flac", stated_frames=info.frames)], end


def _headerless_part(region: Region) -> Part | None:
    suffix = os.path.splitext(region.label)[1].lower()
    if suffix == ".vox":
        return Unseekable(region, "VOX_ADPCM")
    if suffix in HEADERLESS:
        return Encoded(region, HEADERLESS[suffix], {"sample_rate": str(TELEPHONE_RATE)})
    return None


def _other_part(region: Region, kind: str | None) -> Part:
    """Offer it to libsndfile, unless it might pass for MP3: that decoder guesses lengths and prints complaints."""
    if kind not in FOR_LIBSNDFILE or region.at(0, 1) == b"\xff" or region.at(0, 3) == b"ID3":
        return Encoded(region)
    try:
        sound = soundfile.SoundFile(region.part(0, region.size))
    except soundfile.LibsndfileError:
        return Encoded(region)
    with sound:
        for stated, present in MISSING_DATA.findall(sound.extra_info):
            if int(present) + 1 < int(stated) < UNKNOWN_SIZE:
                raise region.truncated(f"{present} of {stated} bytes")
        if not 0 < sound.frames < 1 << 40:
            return Encoded(region)
        if not sound.seekable():
            return Unseekable(region)
        return SoundfileTrack(region, sound.samplerate, sound.channels, sound.frames, sound.subtype)
