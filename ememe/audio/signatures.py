"""The first bytes of each kind of file. Decoders stop without a word where a second file is joined to the first."""

import re

from ememe.audio.region import Region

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
