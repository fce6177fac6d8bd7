"""MP3 and AAC (ADTS) files. They are bare rows of frames, so only counting those gives their length."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from ememe.audio.region import Region
from ememe.audio.signatures import SIGNATURE_BYTES, container_of, skip_tags
from ememe.errors import say

SYNC = re.compile(rb"\xff[\xe2-\xe7\xf0-\xfe][\x00-\xef]")
COUNTS_NAME = re.compile(rb"\x00\x00(Xing|Info|VBRI)")
FRAMES_TO_BE_SURE = 4  # in a row; one header can occur by chance
MAX_LEADING_BYTES = 1 << 16
MAX_UNREMARKED_BYTES = 256
COUNT_TOLERANCE = 2  # encoders differ on whether the header's own frame and the last one count
RATES = (44100, 48000, 32000)
RATE_DIVISORS = {3: 1, 2: 2, 0: 4}  # by version code: MPEG-1, 2 and 2.5
# In kbit/s, by whether the version is MPEG-1, and by layer (ISO 11172-3 and 13818-3).
BITRATES = {
    (True, 1): (32, 64, 96, 128, 160, 192, 224, 256, 288, 320, 352, 384, 416, 448),
    (True, 2): (32, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320, 384),
    (True, 3): (32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320),
    (False, 1): (32, 48, 56, 64, 80, 96, 112, 128, 144, 160, 176, 192, 224, 256),
    (False, 2): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
    (False, 3): (8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160),
}


class Frame(NamedTuple):
    size: int
    demuxer: str  # FFmpeg's name: mp3 or aac
    layout: tuple[int, ...]  # the fields that stay the same through one recording


class Counts(NamedTuple):
    """What a Xing, Info or VBRI frame says of the recording that it opens; 0 for what it leaves out."""

    frames: int
    size: int


@dataclass
class Run:
    """Frames of one layout that follow each other directly."""

    start: int
    end: int
    first: Frame
    stated: Counts | None
    frames: int = 0


def parse_frame(head: bytes) -> Frame | None:
    """Parse the header of a frame from its first six bytes."""
    if len(head) < 6 or head[0] != 0xFF:
        return None
    if head[1] & 0xF6 != 0xF0:
        return _mp3_frame(head[:3])
    size = (head[3] & 3) << 11 | head[4] << 3 | head[5] >> 5
    return Frame(size, "aac", (head[1], head[2] & 0xFD, head[3] >> 6)) if size > 7 else None


@lru_cache(1024)
def _mp3_frame(head: bytes) -> Frame | None:
    version = head[1] >> 3 & 3
    layer = 4 - (head[1] >> 1 & 3)
    bitrate_code = head[2] >> 4
    rate_code = head[2] >> 2 & 3
    if head[1] < 0xE0 or version == 1 or layer == 4 or bitrate_code in (0, 15) or rate_code == 3:
        return None
    bitrate = 1000 * BITRATES[version == 3, layer][bitrate_code - 1]
    rate = RATES[rate_code] // RATE_DIVISORS[version]
    padding = head[2] >> 1 & 1
    if layer == 1:
        size = 4 * (12 * bitrate // rate + padding)
    else:
        samples = 576 if layer == 3 and version != 3 else 1152
        size = samples // 8 * bitrate // rate + padding
    return Frame(size, "mp3", (layer, rate))


def starts_frames(region: Region, position: int) -> bool:
    """Tell whether several like frames start here, or fewer that end the file."""
    first = parse_frame(region.at(position, 6))
    for count in range(FRAMES_TO_BE_SURE):
        frame = parse_frame(region.at(position, 6))
        if first is None or frame is None or frame.layout != first.layout:
            return count > 1 and skip_tags(region, position) == region.size
        position += frame.size
    return True


def find_frames(region: Region, position: int) -> int:
    """Return where frames next start, or the size if they do not."""
    while (position := region.search(SYNC, position)) < region.size and not starts_frames(region, position):
        position += 1
    return position


def has_frames(region: Region) -> bool:
    """Tell whether frames start near the beginning. A capture of a broadcast starts in the middle of one."""
    head = region.part(0, min(region.size, MAX_LEADING_BYTES))
    return find_frames(head, 0) < head.size


def find_runs(region: Region) -> tuple[list[Run], int]:
    """Walk every frame. Return the runs, and where the file ends or one of another kind starts."""
    runs: list[Run] = []
    passed_over = 0
    position = find_frames(region, 0)
    while position < region.size:
        runs.append(_read_run(region, position))
        position = skip_tags(region, runs[-1].end)
        if container_of(region.at(position, SIGNATURE_BYTES)):
            break
        if not parse_frame(region.at(position, 6)) or position == runs[-1].start:
            resumed = find_frames(region, position + 1)
            if resumed < region.size:
                passed_over += resumed - position
            position = resumed
    _check_counts(region, runs)
    if passed_over > MAX_UNREMARKED_BYTES:
        say(f"note: {region.label}: passed over {passed_over} bytes that are no audio; later times may be early")
    return [run for run in runs if run.frames > 1], position


def _read_run(region: Region, start: int) -> Run:
    first = parse_frame(region.at(start, 6))
    assert first is not None
    run = Run(start, start, first, _stated_counts(region.at(start, 64)))
    while (frame := parse_frame(head := region.at(run.end, 64))) and frame.layout == first.layout:
        if run.end + frame.size > region.size or (run.frames and _stated_counts(head)):
            break
        run.end += frame.size
        run.frames += 1
    return run


def _stated_counts(head: bytes) -> Counts | None:
    found = COUNTS_NAME.search(head, 4, 42)
    if not found:
        return None
    fields = head[found.end() :]
    if found[1] == b"VBRI":
        return Counts(frames=int.from_bytes(fields[10:14]), size=int.from_bytes(fields[6:10]))
    flags = int.from_bytes(fields[:4])
    if not flags & 1:
        return Counts(0, 0)
    return Counts(frames=int.from_bytes(fields[4:8]), size=int.from_bytes(fields[8:12]) if flags & 2 else 0)


def _check_counts(region: Region, runs: list[Run]) -> None:
    """Refuse a file that has fewer frames and fewer bytes than it says. If only one is off, the header is wrong."""
    frames = size = 0
    for run in reversed(runs):  # a header may also count the files that were joined to its own
        frames += run.frames
        size += run.end - run.start
        if run.stated is None:
            continue
        lacks_bytes = not run.stated.size or size < run.stated.size
        if lacks_bytes and frames + COUNT_TOLERANCE < run.stated.frames:
            raise region.truncated(f"{frames} of {run.stated.frames} frames")
        if run.frames > run.stated.frames + COUNT_TOLERANCE:
            run.start += run.first.size  # or the decoder would cut the encoder's padding out of the middle
