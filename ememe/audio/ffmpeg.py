"""Decoding with FFmpeg, through PyAV. Only compressed audio needs it, so only then is this module imported."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby

import av
import numpy as np
from av.container import InputContainer

from ememe.audio.parts import Encoded
from ememe.audio.rates import check_layout
from ememe.errors import EmemeError, say

# Containers that hold their own audio. Playlists and scripts, which name other files and addresses, are not here.
DEMUXERS = (
    "ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,ilbc,loas,matroska,mov,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,qcp,rm,shn,sox,tak,tta,voc,w64,wav,wv"
)
KEEP_TIME = {"matroska", "mov", "ogg", "flv"}  # a jump in their timestamps is a pause in which nothing was sent
STATE_DURATION = {"mov", "wv", "tta", "ape"}
MIN_GAP_SECONDS = 0.2
MAX_GAP_HOURS = 6  # in all; more is a broken timestamp, and would fill the disk
MAX_LOST_SHARE = 0.02
BLOCK_FRAMES = 1 << 15

Block = tuple[int, np.ndarray]  # a sample rate, and float32 shaped (frames, channels)


def decode(part: Encoded) -> Iterator[Block]:
    """Yield all of the part's audio. The rate and the channels may change on the way."""
    name = part.region.label
    options = part.options | {"format_whitelist": part.demuxer or DEMUXERS, "protocol_whitelist": "none"}
    try:
        with av.open(part.region, "r", part.demuxer, container_options=options, metadata_errors="ignore") as container:
            yield from _as_blocks(_Decoder(container, part).frames(), name)
    except av.FFmpegError as error:
        raise EmemeError(f"{name}: cannot be read as audio ({error.strerror}); convert it to WAV or FLAC") from None


class _Decoder:
    """Decodes a container's audio track, and accounts for what is missing from it."""

    def __init__(self, container: InputContainer, part: Encoded) -> None:
        self._container = container
        self._part = part
        self._name = part.region.label
        self._formats = set(container.format.name.split(","))
        tracks = container.streams.audio
        if not tracks:
            raise EmemeError(f"{self._name}: has no audio track")
        readable = [track for track in tracks if track.codec_context is not None]
        if not readable:
            raise EmemeError(f"{self._name}: cannot be read as audio (unknown codec); convert it to WAV or FLAC")
        self._track = readable[0]
        if len(tracks) > 1:
            number = tracks.index(self._track) + 1
            say(f"note: {self._name}: only audio track {number} of {len(tracks)} is read")
        self._seconds = 0.0
        self._gap_seconds = 0.0
        self._lost_seconds = 0.0

    def frames(self) -> Iterator[av.AudioFrame]:
        keeps_time = bool(self._formats & KEEP_TIME)
        due = (self._container.start_time or 0) / av.time_base  # a video may start before its sound
        for frame in self._decoded_frames():
            duration = frame.samples / frame.sample_rate
            if keeps_time and frame.time is not None:
                if frame.time - due > MIN_GAP_SECONDS:
                    yield from self._fill_gap(frame, frame.time - due)
                due = frame.time
            due += duration
            self._seconds += duration
            yield frame
        self._check_whole()

    def _fill_gap(self, following: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
        self._seconds += seconds
        self._gap_seconds += seconds
        if self._gap_seconds > MAX_GAP_HOURS * 3600:
            raise EmemeError(f"{self._name}: its timestamps skip over {MAX_GAP_HOURS} hours; convert it to WAV or FLAC")
        return _silence(following, seconds)

    def _decoded_frames(self) -> Iterator[av.AudioFrame]:
        """Put silence in place of a packet that does not decode, so that later times stay right."""
        previous = None
        for packet in self._packets():
            try:
                for previous in self._track.decode(packet):
                    yield previous
            except av.FFmpegError:
                if self._track.codec_context.name == "flac":
                    raise self._damaged() from None
                if previous is not None:  # a capture may start in the middle of a packet
                    self._lost_seconds += previous.samples / previous.sample_rate
                    yield from _silence(previous, previous.samples / previous.sample_rate)

    def _packets(self) -> Iterator[av.Packet]:
        # After the last packet, PyAV stumbles over tracks that appeared only in the course of a broadcast.
        with suppress(IndexError):
            yield from self._container.demux(self._track)

    def _check_whole(self) -> None:
        stated = self._part.stated_frames / (self._track.rate or 1)
        is_short = self._seconds < stated - 1e-3
        if self._formats & STATE_DURATION and self._track.duration and self._track.time_base:
            stated = float(self._track.duration * self._track.time_base)
            is_short = self._seconds < 0.95 * stated - 0.25  # such a duration includes the encoder's padding
        if is_short:
            raise self._part.region.truncated(f"{self._seconds:.2f} of {stated:.2f} s")
        if self._lost_seconds > max(0.1, MAX_LOST_SHARE * self._seconds):
            raise self._damaged()
        if self._lost_seconds:
            say(f"note: {self._name}: {self._lost_seconds:.2f} s are damaged, and are heard as silence")

    def _damaged(self) -> EmemeError:
        return EmemeError(f"{self._name}: is damaged or truncated; copy the file again")


def _silence(like: av.AudioFrame, seconds: float) -> Iterator[av.AudioFrame]:
    count = round(seconds * like.sample_rate)
    for start in range(0, count, BLOCK_FRAMES):
        frame = av.AudioFrame("flt", like.layout, min(BLOCK_FRAMES, count - start))
        frame.sample_rate = like.sample_rate
        frame.planes[0].update(bytes(frame.planes[0].buffer_size))
        yield frame


def _as_blocks(frames: Iterator[av.AudioFrame], name: str) -> Iterator[Block]:
    """Gather a codec's short frames into blocks of floats."""
    for (rate, _, _), alike in groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)):
        converter = av.AudioResampler("flt")
        for frame in _lengthened(alike):
            channels = frame.layout.nb_channels
            check_layout(name, rate, channels)
            if frame.format.name == "fltp" and channels <= 2:  # the usual case needs no converter set up
                yield rate, frame.to_ndarray().T
            else:
                for interleaved in converter.resample(frame):
                    yield rate, interleaved.to_ndarray().reshape(-1, channels)


def _lengthened(frames: Iterator[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    queue = av.AudioFifo()
    for frame in frames:
        frame.pts = None  # or the queue would insist on timestamps without gaps
        queue.write(frame)
        if queue.samples >= BLOCK_FRAMES and (block := queue.read()):
            yield block
    if block := queue.read():
        yield block
