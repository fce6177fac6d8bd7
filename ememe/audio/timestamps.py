"""The one rule for compressed audio: samples lie where their timestamps say, and what is missing is named.

FFmpeg passes over damage without a word. It shows as a gap in the timestamps, or as an end before the stated one.
"""

import math
import re
from collections import deque
from collections.abc import Iterator

import av
from av.container import InputContainer

from ememe.audio.containers import Region, ogg_page_end
from ememe.errors import note

# These are rows of frames, whose bytes are their only clock.
UNTIMED = ("mp3", "aac", "ac3", "eac3", "dts", "loas", "wav")
MAY_PAUSE = ("matroska", "mov", "ogg", "flv", "amr")  # browsers and phones write nothing while nobody speaks
AMR_SILENCE_BYTES = 6  # except for such markers, which FFmpeg does not decode
TS_PACKET_BYTES = 188
UNDECODABLE = math.inf  # among the bytes that were passed over, such a packet outweighs all
TOLERANCE_SECONDS = 0.03  # containers round their times, and browsers' clocks jitter
FRAMES_AHEAD = 16  # that must agree on a jump in time, since damage leaves stray timestamps
RESTART_SECONDS = 0.5  # a longer jump back starts the clock anew
RECENT_PACKETS = 300  # Ogg shows a gap up to a page of 255 packets after its cause
FRAMING_BYTES = 256  # what a container may put between packets
PADDING_BYTES = 4096  # and after the last one
TRAILER = re.compile(rb"mfra|idx1|LYRICSBEGIN|\x1c\x53\xbb\x6b")  # the indexes of MP4, AVI and Matroska, and lyrics
LENGTH_TOLERANCE_SECONDS = 0.1  # a stated length may count the encoder's delay
LONGEST_DELAY_SECONDS = 0.5  # of a decoder's first frame
NOTED_PAUSE_SECONDS = 0.2
MAX_GAP_HOURS = 6  # in all; more is a broken timestamp, and would fill the disk
SILENT_FRAME = 1 << 15  # samples


def demuxer_of(container: InputContainer) -> str:
    return container.format.name.partition(",")[0]


def has_video(container: InputContainer) -> bool:
    return any(stream.average_rate for stream in container.streams.video)  # cover art has no rate


def is_fragmented(container: InputContainer, track: av.AudioStream) -> bool:
    """Tell whether this is an MP4 in fragments, as browsers and broadcasts write it. Its header counts no frames."""
    return demuxer_of(container) == "mov" and not track.frames


class TimedDecoder:
    """Decodes a container's audio track, and accounts for what is missing from it."""

    def __init__(self, container: InputContainer, track: av.AudioStream, region: Region, stated_seconds: float) -> None:
        self._container = container
        self._track = track
        self._stated_seconds = stated_seconds
        self._region = region
        self._demuxer = demuxer_of(container)
        self._codec = track.codec_context.name
        self._decoded_seconds = 0.0
        self._decoded_bytes = 0.0
        self._read_to = 0  # the end of the last usable packet, of any track
        self._skipped_bytes = deque[float](maxlen=RECENT_PACKETS)  # before each of the latest packets
        self._ends: dict[int, int] = {}  # of each track, in its own units
        self._failed_seconds = 0.0  # since the last packet that decoded
        self._lost_seconds = 0.0
        self._pause_seconds = 0.0
        self._lead_seconds = 0.0

    @property
    def _seconds(self) -> float:
        return self._lead_seconds + self._decoded_seconds + self._lost_seconds + self._pause_seconds

    def frames(self) -> Iterator[av.AudioFrame]:
        """Yield the frames, with silence in the gaps between them."""
        yield from self._in_time()
        if not self._decoded_seconds:
            raise self._region.damaged("none of its audio decodes")
        cut_off = max(self._failed_seconds, self._seconds_short())
        # Fragments state only the length of those that could be found.
        if is_fragmented(self._container, self._track) or not self._stated_seconds:
            cut_off = max(cut_off, self._unread_seconds())
        self._region.report_missing(self._lost_seconds + cut_off, self._seconds + cut_off)
        if self._pause_seconds > NOTED_PAUSE_SECONDS:
            note(f"{self._region.label}: {self._pause_seconds:.2f} s were not recorded, and count as silence")

    def _in_time(self) -> Iterator[av.AudioFrame]:
        """Fill a gap wherever the frames' lag has grown."""
        filled = 0.0
        for number, (frame, lags) in enumerate(_with_lags_ahead(self._lagging_frames())):
            if (gap := min(lags) - filled) > TOLERANCE_SECONDS:
                filled += gap
                # Muxers leave gaps in an AVI's count of frames where the sound has none.
                if number == 0 or self._demuxer != "avi" or UNDECODABLE in self._skipped_bytes:
                    self._count_gap(gap, is_first=number == 0)
                    yield from _silence(frame, gap)
            elif filled - max(lags) > RESTART_SECONDS:
                filled = lags[0]
            yield frame

    def _count_gap(self, seconds: float, is_first: bool) -> None:
        """A gap is damage if the file has bytes for it that gave no audio. Otherwise nothing was sent."""
        usual_bytes = seconds * self._decoded_bytes / self._decoded_seconds
        skipped = max(self._skipped_bytes, default=0)
        may_start_late = len(self._container.streams) > 1 or seconds < LONGEST_DELAY_SECONDS
        if is_first and may_start_late and skipped != UNDECODABLE:
            self._lead_seconds = seconds
        elif self._demuxer not in MAY_PAUSE or skipped > max(FRAMING_BYTES, usual_bytes / 4):
            self._lost_seconds += seconds
        else:
            self._pause_seconds += seconds
        if self._seconds - self._decoded_seconds > MAX_GAP_HOURS * 3600:
            raise self._region.damaged(f"its timestamps skip over {MAX_GAP_HOURS} hours")

    def _lagging_frames(self) -> Iterator[tuple[av.AudioFrame, float]]:
        """Yield each frame with its lag: its time in a player, less the seconds that were decoded before it."""
        origin = (self._container.start_time or 0) / av.time_base  # a video may start before its sound
        # Some versions of FFmpeg put an Ogg's first page at 0 whenever it starts, so the second sets the clock.
        pages_to_wait = 2 if self._demuxer == "ogg" and not has_video(self._container) else 0
        pages: set[int | None] = set()
        lag = 0.0
        for packet, frames, skipped in self._decoded_packets():
            if self._demuxer in UNTIMED and self._decoded_bytes:
                lag += skipped * self._decoded_seconds / self._decoded_bytes
            if self._has_lost_time(packet, skipped):
                raise self._region.damaged("it has a hole, and no index that gives the times after it")
            for frame in frames:
                if self._demuxer not in UNTIMED and (time := frame.time) is not None:
                    if len(pages) < pages_to_wait:
                        pages.add(packet.pos)
                        origin = time - self._decoded_seconds
                    lag = time - origin - self._decoded_seconds
                self._decoded_seconds += frame.samples / frame.sample_rate
                self._decoded_bytes += packet.size / len(frames)
                yield frame, lag

    def _has_lost_time(self, packet: av.Packet, skipped: int) -> bool:
        """Tell whether this is a hole whose length neither timestamps nor bytes can give."""
        if self._demuxer == "amr":
            return packet.size > 0 and not any(bytes(packet))  # zeros decode, as frames of another size
        return self._demuxer == "avi" and not self._stated_seconds and skipped > PADDING_BYTES

    def _decoded_packets(self) -> Iterator[tuple[av.Packet, list[av.AudioFrame], int]]:
        """Yield the usable packets of all tracks, each with its audio and the bytes passed over before it."""
        for packet in self._packets():
            is_audio = packet.stream is self._track
            try:
                frames = self._decode(packet) if is_audio else []
            except av.FFmpegError:
                self._skipped_bytes.append(UNDECODABLE)
                self._failed_seconds += float((packet.duration or 0) * packet.time_base)
                continue
            if is_audio and packet.size:  # an empty one only drains the decoder
                self._failed_seconds = 0.0
            self._skipped_bytes.append(skipped := self._advance(packet))
            yield packet, frames, skipped

    def _packets(self) -> Iterator[av.Packet]:
        """Yield all packets. A demuxer gives up in a long hole, but goes on from there when it is asked again."""
        gave_up_at = -1
        while self._region.tell() > gave_up_at:
            gave_up_at = self._region.tell()
            try:
                yield from self._container.demux()
                return
            except av.FFmpegError:
                continue
            except IndexError:  # PyAV's, after the last packet, if a track appeared in the course of a broadcast
                return

    def _decode(self, packet: av.Packet) -> list[av.AudioFrame]:
        if self._codec.startswith("amr") and self._demuxer in MAY_PAUSE and 0 < packet.size <= AMR_SILENCE_BYTES:
            return []
        is_midway = self._decoded_bytes and self._region.size - self._read_to > PADDING_BYTES
        if self._demuxer == "mp3" and packet.size and is_midway:
            packet = av.Packet(bytes(packet))  # drops the order to trim, from a header that counts too few frames
        return self._track.decode(packet)

    def _advance(self, packet: av.Packet) -> int:
        """Note how far a usable packet reaches. Return the bytes between it and the one before."""
        # A cut packet keeps its duration, and a timecode is one packet for the whole length.
        if packet.pts is not None and not packet.is_corrupt and packet.stream and packet.stream.type != "data":
            end = packet.pts + (packet.duration or 0)
            self._ends[packet.stream_index] = max(end, self._ends.get(packet.stream_index, end))
        skipped = max(0, (packet.pos or 0) - self._read_to)
        self._read_to += skipped + packet.size
        if packet.stream is self._track and self._codec.startswith(("mp2", "mp3")):
            zeros = packet.size - len(bytes(packet).lstrip(b"\0"))  # which their decoder passes over without a word
            skipped += zeros
            if zeros:
                self._skipped_bytes.append(UNDECODABLE)
        return skipped if self._decoded_bytes else 0  # or they are the header

    def _seconds_short(self) -> float:
        """Return the seconds by which even the longest track ends before the stated length."""
        streams = self._container.streams
        ends = [float(end * (streams[index].time_base or 0)) for index, end in self._ends.items()]
        seconds = self._stated_seconds - (self._seconds if self._demuxer in UNTIMED else max([self._seconds, *ends]))
        return seconds if seconds > LENGTH_TOLERANCE_SECONDS else 0

    def _unread_seconds(self) -> float:
        """Estimate what the bytes after the last usable packet would have held."""
        unread = self._region.size - self._read_to
        next_bytes = self._region.at(self._read_to, PADDING_BYTES)
        if self._demuxer == "ogg" and b"OggS" in next_bytes:
            if ogg_page_end(self._region, self._read_to + next_bytes.index(b"OggS")) > self._region.size:
                raise self._region.damaged(f"it breaks off after {self._seconds:.2f} s")
        elif self._demuxer == "mpegts" and self._region.at(self._region.size - TS_PACKET_BYTES, 1) == b"G":
            return 0  # it ends in a whole packet, so the rest is framing
        if unread <= PADDING_BYTES or TRAILER.search(next_bytes):
            return 0
        return self._seconds * unread / self._read_to


def _with_lags_ahead(frames: Iterator[tuple[av.AudioFrame, float]]) -> Iterator[tuple[av.AudioFrame, deque[float]]]:
    """Yield each frame with its own lag and those of the next few."""
    waiting = deque[av.AudioFrame]()
    lags = deque[float]()
    for frame, lag in frames:
        waiting.append(frame)
        lags.append(lag)
        if len(waiting) == FRAMES_AHEAD:
            yield waiting.popleft(), lags
            lags.popleft()
    while waiting:
        yield waiting.popleft(), lags
        lags.popleft()


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    count = round(seconds * like.sample_rate)
    for start in range(0, count, SILENT_FRAME):
        frame = av.AudioFrame("flt", like.layout, min(SILENT_FRAME, count - start))
        frame.sample_rate = like.sample_rate
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        yield frame
