"""Decoding compressed audio with FFmpeg, through PyAV. It is slow to import, so only such audio imports this module."""

import io
import os
import re
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby, islice
from queue import Queue, ShutDown
from threading import Thread

import av
import numpy as np
from av.container import InputContainer

from ememe.audio.containers import (
    FILE,
    FILE_OR_TAG,
    SIGNATURE_BYTES,
    SIGNATURES,
    Region,
    is_placeholder,
    ogg_page_end,
    riff_end,
)
from ememe.audio.samples import check_layout
from ememe.audio.timestamps import UNTIMED, TimedDecoder, demuxer_of, has_video, is_fragmented
from ememe.errors import EmemeError, note

# Containers that hold their own audio. Playlists and scripts, which name other files and addresses, are not here.
DEMUXERS = (
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,dv,eac3,flac,flv,ilbc,loas,matroska,mov,mp3,mpc,mpc8,mpeg,mpegts,mxf,"
    "nistsphere,nut,ogg,qcp,rm,shn,sox,tak,tta,voc,w64,wav,wv"
)
OPTIONS_FOR_HOLES = {
    "avi": {"fflags": "sortdts"},  # takes the times from the index, where FFmpeg would count frames
    "aac": {"fflags": "noparse+nofillin"},  # the parser would hide that bytes were passed over
}
LONGEST_STATED_SECONDS = 1e7  # more is a placeholder
HOLE = re.compile(rb"[^\x00]\x00{4096}")
ALAC_PACKET_FRAMES = 4096
BLOCK_FRAMES = 1 << 15

Block = tuple[int, np.ndarray]  # a sample rate, and float32 shaped (frames, channels)


class Encoded:
    """The recording at the start of `rest`, up to any file or tag that is joined to it."""

    def __init__(self, rest: Region, demuxer: str | None = None, **options: str) -> None:
        self._demuxer = demuxer
        self._options = options | {"format_whitelist": demuxer or DEMUXERS, "protocol_whitelist": "none"}
        self._available_bytes = rest.size
        with self._open(_Unmeasured(rest.label, rest.file, rest.start, rest.size)) as container:
            kind = demuxer_of(container)
            track = _audio_track(container, rest.label)
            if has_video(container):  # too large to search for everything
                following = SIGNATURES.get(kind)
            else:
                has_tags_inside = kind == "mpegts" or is_fragmented(container, track)  # as broadcasts do
                following = FILE if has_tags_inside else FILE_OR_TAG
            first = next(container.demux(), av.Packet())
            start = first.pos or 0
            if _has_lost_start(container, rest.part(0, start)):
                raise rest.damaged("its start is missing")
            self._stated = _stated_seconds(container, track, rest)
        self.region = rest.part(0, rest.search(following, start + max(first.size, 1))) if following else rest
        self._options |= OPTIONS_FOR_HOLES.get(kind, {})

    def blocks(self, _file: Region) -> Iterator[Block]:
        with self._open(self.region) as container:
            name, tracks = self.region.label, container.streams.audio
            track = _audio_track(container, name)
            if len(tracks) > 1:
                note(f"{name}: only audio track {tracks.index(track) + 1} of {len(tracks)} is read")
            stated = self._stated
            if demuxer_of(container) == "mp3":
                stated = _stated_mp3_seconds(container, self._available_bytes)
            yield from _as_blocks(TimedDecoder(container, track, self.region, stated).frames(), name)

    @contextmanager
    def _open(self, region: Region) -> Iterator[InputContainer]:
        region.seek(0)
        try:
            with av.open(region, "r", self._demuxer, container_options=self._options) as container:
                yield container
        except av.FFmpegError as error:
            raise _unreadable(region, error.strerror) from None


class _Unmeasured(Region):
    """A region that hides its size. FFmpeg then gives the length that a header states, and never an estimate."""

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        return -1 if whence == os.SEEK_END else super().seek(offset, whence)


def is_mpeg(head: bytes) -> bool:
    """Tell the first few frames of MP3 or AAC from samples that happen to start alike."""
    with suppress(av.FFmpegError), av.open(io.BytesIO(head), "r", options={"format_whitelist": "mp3,aac"}) as container:
        return len(list(islice(container.decode(audio=0), 3))) == 3
    return False


def _audio_track(container: InputContainer, name: str) -> av.AudioStream:
    """Return the first audio track that FFmpeg can decode."""
    if not container.streams.audio:
        raise EmemeError(f"{name}: has no audio track")
    for track in container.streams.audio:
        if track.codec_context is not None:
            return track
    raise EmemeError(f"{name}: cannot be read as audio (unknown codec); convert it to WAV or FLAC")


def _stated_seconds(container: InputContainer, track: av.AudioStream, region: Region) -> float:
    """Return the length that the header states, or 0."""
    codec = track.codec_context
    byte_rate = (codec.bit_rate or 0) / 8
    seconds = (container.duration or 0) / av.time_base
    if demuxer_of(container) == "caf" and codec.rate:
        padding = ALAC_PACKET_FRAMES if codec.name == "alac" else 0  # the last packet counts as full
        seconds = (track.frames - padding) / codec.rate
    elif demuxer_of(container) == "wav" and byte_rate:  # its count of samples may be absent or wrong
        seconds = max(seconds, riff_end(region) / byte_rate) if riff_end(region) > region.size else 0
    return 0 if seconds > LONGEST_STATED_SECONDS or is_placeholder(seconds * byte_rate) else seconds


def _stated_mp3_seconds(container: InputContainer, available_bytes: int) -> float:
    """Trust the length only if bytes are missing too. FFmpeg may have estimated it, and many headers miscount."""
    seconds = (container.duration or 0) / av.time_base
    least_bit_rate = (container.streams.audio[0].codec_context.bit_rate or 0) - 1  # it is rounded
    return seconds if seconds * least_bit_rate / 8 > available_bytes else 0


def _has_lost_start(container: InputContainer, before: Region) -> bool:
    """Tell whether the bytes `before` the first good packet hold damage. FFmpeg takes that packet for the start."""
    if demuxer_of(container) == "ogg":
        position = 0
        while position < before.size:
            head = before.at(position, 14)
            if not head.startswith(b"OggS") or int.from_bytes(head[6:], "little", signed=True) > 0:  # a page of audio
                return True
            position = ogg_page_end(before, position)
        return False
    # Headers are padded with zeros too, but the clock then starts at 0.
    may_start_late = demuxer_of(container) in UNTIMED or (container.start_time or 0) > av.time_base / 2
    return may_start_late and before.search(HOLE, 0) < before.size


def _unreadable(region: Region, reason: str | None) -> EmemeError:
    if FILE.match(region.at(0, SIGNATURE_BYTES)):
        return region.damaged(str(reason))
    return EmemeError(
        f"{region.label}: cannot be read as audio ({reason}). If it is a later piece of a recording, it has no header;"
        " join it to the pieces before it. Bare telephone audio needs a name such as a.ulaw. Or else convert it to WAV"
    )


def _as_blocks(frames: Iterator[av.AudioFrame], name: str) -> Iterator[Block]:
    """Gather a codec's short frames into blocks of floats."""
    for (rate, _, _), alike in groupby(frames, lambda frame: (frame.sample_rate, frame.format.name, frame.layout.name)):
        converter = av.AudioResampler("flt")
        for frame in _lengthened(alike):
            channels = frame.layout.nb_channels
            check_layout(name, rate, channels)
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


# Live audio, as a browser records it.

LIVE_JITTER_SECONDS = 0.1  # a longer gap in the timestamps is a pause, in which nothing was sent
LIVE_PAUSE_SECONDS = 600  # a few bytes could claim any length, and so any work
LEAST_BYTES_PER_SECOND = 10  # beyond that. Opus sends more even in silence


class LiveDecoder:
    """Decodes WebM or Ogg as it arrives. FFmpeg asks for its bytes, so it runs in a thread that waits for them."""

    def __init__(self, demuxer: str, name: str) -> None:
        self._pipe = _Pipe()
        self._has_ended = False
        Thread(target=self._pipe.decode, args=(demuxer, name), daemon=True).start()
        weakref.finalize(self, self._pipe.abandon)

    def feed(self, data: bytes, last: bool) -> Iterator[Block]:
        """Yield all the audio that these bytes complete."""
        if data:
            yield from self._answers_to(data)
        if last:
            yield from self._answers_to(b"")

    def _answers_to(self, data: bytes) -> Iterator[Block]:
        if self._has_ended:
            return
        self._pipe.pieces.put(data)
        while (answer := self._pipe.answers.get()) != _WANTS_MORE:
            if not isinstance(answer, tuple):
                self._has_ended = True
                if isinstance(answer, Exception):
                    raise answer
                return
            yield answer


_WANTS_MORE, _ENDED = "wants more", "ended"


class _Pipe:
    """The decoder's thread, and the file that FFmpeg reads there. An empty piece ends it."""

    def __init__(self) -> None:
        self.pieces = Queue[bytes]()
        self.answers = Queue[Block | str | Exception](maxsize=16)
        self._piece = io.BytesIO()
        self._size = 0  # of all pieces so far
        self._is_open = True

    def abandon(self) -> None:
        self.pieces.shutdown(immediate=True)
        self.answers.shutdown(immediate=True)

    def read(self, count: int) -> bytes:
        while not (data := self._piece.read(count)) and self._is_open:
            piece = b""
            with suppress(ShutDown):
                if self._size:
                    self.answers.put(_WANTS_MORE)
                piece = self.pieces.get()
            self._piece, self._size, self._is_open = io.BytesIO(piece), self._size + len(piece), bool(piece)
        return data

    def decode(self, demuxer: str, name: str) -> None:
        options = {"protocol_whitelist": "none", "probesize": "32"}  # the header says all, so nothing need wait
        with suppress(ShutDown):
            try:
                with av.open(self, "r", demuxer, container_options=options) as container:
                    for block in self._blocks(container, name):
                        self.answers.put(block)
            except av.FFmpegError as error:
                self.answers.put(EmemeError(f"{name}: is damaged ({error.strerror}); send every chunk, in order"))
            except Exception as error:  # it belongs to the caller, who would otherwise wait for ever
                self.answers.put(error)
            else:
                self.answers.put(_ENDED)

    def _blocks(self, container: InputContainer, name: str) -> Iterator[Block]:
        converter = av.AudioResampler("flt")
        may_pause = demuxer_of(container) != "ogg"  # where a jump in time is a broadcast that was joined late
        first = None
        seconds = 0.0
        for frame in container.decode(_audio_track(container, name)):
            first = first or frame
            rate, channels = frame.sample_rate, frame.layout.nb_channels
            check_layout(name, rate, channels)
            if (rate, channels) != (first.sample_rate, first.layout.nb_channels):
                raise EmemeError(f"{name}: changes its rate or channels; start a new stream for that")
            gap = (frame.time or 0) - (first.time or 0) - seconds
            silent = round(gap * rate) if may_pause and gap > LIVE_JITTER_SECONDS else 0
            seconds += (silent + frame.samples) / rate
            if seconds > LIVE_PAUSE_SECONDS + self._size / LEAST_BYTES_PER_SECOND:
                raise EmemeError(f"{name}: its timestamps skip over {LIVE_PAUSE_SECONDS} s; start a new stream")
            for start in range(0, silent, BLOCK_FRAMES):
                yield rate, np.zeros((min(BLOCK_FRAMES, silent - start), channels), np.float32)
            for interleaved in converter.resample(frame):
                yield rate, interleaved.to_ndarray().reshape(-1, channels)
