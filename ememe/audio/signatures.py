"""What the first bytes of a recording say about its container."""

import re

from ememe.audio.region import Region

SIGNATURES = {
    "wav": rb"(?:RIFF|RF64|BW64)....WAVE",
    "flac": rb"fLaC[\x00\x80]\x00\x00\x22",
    "ogg": rb"OggS\x00",
    "mp4": rb"\x00\x00..(?:ftyp|moov|wide)",
    "matroska": rb"\x1a\x45\xdf\xa3",
    "aiff": rb"FORM....AIF[FC]",
    "au": rb"\.snd\x00\x00",
    "caf": rb"caff\x00\x01\x00\x00",
    "w64": rb"riff\x2e\x91\xcf\x11\xa5\xd6",
    "rifx": rb"RIFX....WAVE",
    "sphere": rb"NIST_1A\n",
    "amr": rb"#!AMR(?:-WB)?\n",
    "asf": rb"\x30\x26\xb2\x75\x8e\x66\xcf\x11",
    "avi": rb"RIFF....AVI ",
    "flv": rb"FLV\x01.\x00\x00\x00\x09",
    "mpeg-ps": rb"\x00\x00\x01\xba[\x21-\x7f]",
    "mpeg-ts": rb"(?:....)?G\x40[\x00\x11][\x10-\x1f]\x00[\x00\x42][\xb0\xf0]",
    "wavpack": rb"wvpk....[\x02-\x10]\x04",
}
PATTERNS = {kind: re.compile(signature, re.DOTALL) for kind, signature in SIGNATURES.items()}
SIGNATURE_BYTES = 16
ID3V2 = re.compile(rb"ID3[\x02-\x04]\x00.[\x00-\x7f]{4}", re.DOTALL)
# Starts of files that are too long to occur by chance inside compressed audio.
JOINED_FILE = re.compile(
    rb"RIFF....WAVE|FORM....AIF|OggS\x00\x02|\x00\x00\x00.ftyp|ID3[\x03\x04]\x00\x00\x00", re.DOTALL
)


def container_of(head: bytes) -> str | None:
    """Name the container that starts with these bytes. MP3 and AAC streams have no signature."""
    for kind, pattern in PATTERNS.items():
        if pattern.match(head):
            return kind
    return None


def skip_tags(region: Region, position: int) -> int:
    """Return the position after any ID3 and APE tags. Their cover art could pass for audio."""
    while True:
        head = region.at(position, 24)
        if ID3V2.match(head):
            footer = 10 if head[5] & 0x10 else 0
            position += 10 + (head[6] << 21 | head[7] << 14 | head[8] << 7 | head[9]) + footer
        elif head.startswith(b"TAG"):
            position += 128
        elif head.startswith(b"APETAGEX") and len(head) == 24:
            is_header = head[23] & 0x20
            position += 32 + int.from_bytes(head[12:16], "little") if is_header else 32
        else:
            return position
