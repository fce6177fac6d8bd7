"""Where a container ends. Decoders stop without a word both at a cut and at a second file joined to the first."""

import re

from ememe.audio.region import Region
from ememe.audio.signatures import PATTERNS, SIGNATURE_BYTES, container_of
from ememe.errors import EmemeError

BOX_NAME = re.compile(rb"[\w ]{4}")
MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
ASF_FILE_PROPERTIES = re.compile(re.escape(bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")))
FLV_TAG_TYPES = (8, 9, 18)  # audio, video, metadata
SPHERE_FIELD = re.compile(rb"^(sample_count|channel_count|sample_n_bytes) -\w+ (\d{1,18})", re.MULTILINE)


def find_end(region: Region, kind: str | None) -> int:
    """Return where the container at the start of the region ends. Refuse one that is cut short."""
    match kind:
        case "ogg":
            return _ogg_end(region)
        case "mp4":
            return _mp4_end(region)
        case "matroska":
            return _matroska_end(region)
        case "asf":
            return _asf_end(region)
        case "sphere":
            return _sphere_end(region)
        case "caf":
            return _caf_end(region)
        case "flv":
            return _flv_end(region)
        case "avi":
            _require(region, 8 + int.from_bytes(region.at(4, 4), "little"))
            return region.size
        case "flac" | "aiff" | "au" | "w64" | "rifx" | "amr":
            return region.search(PATTERNS[kind], 1)
        case _:
            return region.size


def _require(region: Region, size: int) -> None:
    if region.size < size < 0xFFFFFFFF:  # more is what a writer to a pipe puts down
        raise region.truncated(f"{region.size} of {size} bytes")


def _ogg_end(region: Region) -> int:
    """Follow the pages. Some messengers never mark the last one, so a whole page counts as a proper end."""
    position = 0
    is_past_first_pages = False
    while (header := region.at(position, 27)).startswith(b"OggS"):
        if len(header) < 27:
            raise region.truncated("its last page is incomplete")
        begins_stream = header[5] & 2
        if begins_stream and is_past_first_pages:
            return position
        is_past_first_pages = not begins_stream
        position += 27 + header[26] + sum(region.at(position + 27, header[26]))
        if position > region.size:
            raise region.truncated("its last page is incomplete")
        ends_stream = header[5] & 4
        if not ends_stream and position < region.size and region.at(position, 4) != b"OggS":
            if region.at(position, 3) == b"TAG":
                break
            raise EmemeError(f"{region.label}: is damaged or truncated after byte {position}; copy the file again")
    return position


def _mp4_end(region: Region) -> int:
    """Follow the top-level boxes, up to a second `ftyp`."""
    position = 0
    names = set()
    while len(header := region.at(position, 16)) >= 8 and BOX_NAME.match(name := header[4:8]):
        if name == b"ftyp" and b"moov" in names:
            return position
        if position and container_of(header) not in (None, "mp4"):
            return position
        names.add(name)
        size = int.from_bytes(header[:4])
        if size == 1:
            size = int.from_bytes(header[8:16])
        if size < 8:  # the box runs to the end
            break
        position += size
        if position > region.size and name in (b"mdat", b"moov", b"moof"):
            raise region.truncated(f"{region.size} of at least {position} bytes")
    if not names & {b"moov", b"meta"}:
        raise region.truncated("it lacks the index that a recorder writes last")
    return region.size


def _matroska_end(region: Region) -> int:
    """Follow the elements. Browsers leave the size of the outer ones open, and those are entered."""
    position = 0
    while len(header := region.at(position, SIGNATURE_BYTES)) > 0:
        if position and container_of(header):
            return position
        id_bytes = 9 - header[0].bit_length()
        if id_bytes > 4:
            break
        if len(header) <= id_bytes:
            raise region.truncated("its last block is incomplete")
        size_bytes = 9 - header[id_bytes].bit_length()
        unknown_size = (1 << 7 * size_bytes) - 1
        size = int.from_bytes(header[id_bytes : id_bytes + size_bytes]) & unknown_size
        position += id_bytes + size_bytes
        if size != unknown_size:
            position += size
        if position > region.size:
            raise region.truncated(f"{region.size} of at least {position} bytes")
        if header.startswith(MATROSKA_SEGMENT) and size not in (0, unknown_size):
            return region.search(PATTERNS["matroska"], position)
    return region.size


def _asf_end(region: Region) -> int:
    properties = region.at(region.search(ASF_FILE_PROPERTIES, 0), 89)
    is_broadcast = len(properties) < 89 or properties[88] & 1
    if not is_broadcast:
        _require(region, int.from_bytes(properties[40:48], "little"))
    return region.search(PATTERNS["asf"], 1)


def _caf_end(region: Region) -> int:
    position = 8
    while len(header := region.at(position, 12)) == 12 and BOX_NAME.match(header) and not header.startswith(b"caff"):
        size = int.from_bytes(header[4:], signed=True)
        if size < 0:  # the samples run to the end
            break
        position += 12 + size
        if position > region.size:
            raise region.truncated(f"{region.size} of at least {position} bytes")
    return region.search(PATTERNS["caf"], position)


def _flv_end(region: Region) -> int:
    position = 13
    while (header := region.at(position, 4)) and header[0] in FLV_TAG_TYPES:
        position += 15 + int.from_bytes(header[1:])
        if position > region.size:
            raise region.truncated(f"{region.size} of at least {position} bytes")
    return region.search(PATTERNS["flv"], position)


def _sphere_end(region: Region) -> int:
    header = region.at(0, 1024)
    fields = {name: int(value) for name, value in SPHERE_FIELD.findall(header)}
    if b"embedded" not in header:  # which means compressed
        frame_bytes = fields.get(b"channel_count", 1) * fields.get(b"sample_n_bytes", 1)
        # Some corpora count the samples of both channels together.
        if region.size - 1024 != fields.get(b"sample_count", 0) * fields.get(b"sample_n_bytes", 1):
            _require(region, 1024 + fields.get(b"sample_count", 0) * frame_bytes)
    return region.search(PATTERNS["sphere"], 1)
