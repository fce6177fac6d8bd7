"""Audio on disk."""

import io
import math
import os
import stat
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Lock
from typing import IO, Self

import numpy as np

from ememe.audio.parts import find_parts
from ememe.audio.paths import existing_path
from ememe.audio.region import Region
from ememe.audio.spool import DurationCounter, copy_to_spool, decode_to_spool
from ememe.audio.tracks import Track
from ememe.errors import EmemeError

# A recipe opens a long recording again for each of its turns, and should not search it through each time.
MIN_REMEMBERED_BYTES = 1 << 20
MAX_REMEMBERED_FILES = 1024
_remembered_tracks: dict[tuple[int, ...], list[Track]] = {}


class AudioFile:
    """Audio on disk, read a range at a time. Positions count 16 kHz samples. Channel -1 is the mix of all.

    A compressed file is decoded at first use, into a temporary file that lasts as long as this object.
    """

    def __init__(self, name: str, channel: int = -1) -> None:
        self.name = name
        self.channel = channel
        self._tracks: list[Track] = []
        self._spool: IO[bytes] | None = None
        self._max_seconds = math.inf
        self._lock = Lock()  # threads would move the spool's position under each other

    @classmethod
    def from_spool(cls, spool: IO[bytes], name: str, max_seconds: float = math.inf) -> Self:
        """Take over a temporary file that holds an audio file's bytes. Past `max_seconds`, using it raises TooLong."""
        audio = cls(name)
        audio._max_seconds = max_seconds
        spool.flush()
        audio._keep(spool)
        return audio

    def __repr__(self) -> str:
        return f"AudioFile({self.name!r}, channel={self.channel})"

    def __len__(self) -> int:
        return sum(track.length for track in self._found_tracks())

    @property
    def channels(self) -> int:
        """The number of channels. Where joined recordings differ, the largest."""
        return max(track.channels for track in self._found_tracks())

    @property
    def is_spooled(self) -> bool:
        """Whether opening it takes a pass over the whole recording, as for a compressed file or a pipe."""
        self._found_tracks()
        return self._spool is not None

    def read(self, start: int = 0, stop: int | None = None, channel: int | None = None) -> np.ndarray:
        """Return the samples of a range. `channel` overrides the one that the file was opened with."""
        channel = self.channel if channel is None else channel
        pieces = []
        with self._open() as file:
            if channel >= 0:
                self._check_channel(channel)
            offset = 0
            for track in self._tracks:
                first = max(start - offset, 0)
                last = track.length if stop is None else min(stop - offset, track.length)
                if first < last:
                    pieces.append(track.read(file, first, last, channel))
                offset += track.length
        return pieces[0] if len(pieces) == 1 else np.concatenate([np.zeros(0, np.float32), *pieces])

    def read_channel(self, channel: int, start: int, stop: int) -> np.ndarray:
        return self.read(start, stop, channel)

    def _found_tracks(self) -> list[Track]:
        if not self._tracks:
            with self._open():
                self._check_channel(self.channel)
        return self._tracks

    def _check_channel(self, channel: int) -> None:
        if channel >= self.channels:
            raise EmemeError(f"{self.name}: has no channel {channel}; its {self.channels} count from 0")

    @contextmanager
    def _open(self) -> Iterator[Region]:
        """Yield the file that holds the tracks, having found them."""
        with self._lock:
            if self._spool is None:
                with _open_by_name(self.name) as file:
                    status = os.fstat(file.fileno())
                    if stat.S_ISFIFO(status.st_mode):
                        self._keep(copy_to_spool(file, self.name))
                    elif not stat.S_ISREG(status.st_mode):
                        raise EmemeError(f"{self.name}: no such audio file (it is a device)")
                    else:
                        region = Region(self.name, file)
                        self._tracks = self._tracks or self._recall_tracks(region, status)
                        if self._spool is None:
                            yield region
                            return
            self._tracks = self._tracks or self._find_tracks(self._spool_region())
            yield self._spool_region()

    def _recall_tracks(self, file: Region, status: os.stat_result) -> list[Track]:
        if status.st_size < MIN_REMEMBERED_BYTES:
            return self._find_tracks(file)
        identity = (status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        tracks = _remembered_tracks.get(identity) or self._find_tracks(file)
        if len(_remembered_tracks) >= MAX_REMEMBERED_FILES:
            _remembered_tracks.clear()
        if self._spool is None:
            _remembered_tracks[identity] = tracks
        return tracks

    def _find_tracks(self, file: Region) -> list[Track]:
        parts = list(find_parts(file))
        tracks = [part for part in parts if isinstance(part, Track)]
        duration = DurationCounter(self.name, self._max_seconds)
        if len(tracks) < len(parts):
            spool, tracks = decode_to_spool(file, parts, duration)
            self._keep(spool)
        else:
            for track in tracks:
                duration.add(track.frames, track.rate, track.channels)
        tracks = [track for track in tracks if track.frames]
        if not tracks:
            raise EmemeError(f"{self.name}: has no samples; export the audio again")
        return tracks

    def _keep(self, spool: IO[bytes]) -> None:
        if self._spool is not None:
            self._spool.close()
        self._spool = spool
        weakref.finalize(self, spool.close)

    def _spool_region(self) -> Region:
        assert self._spool is not None
        return Region(self.name, io.FileIO(self._spool.fileno(), closefd=False))


def _open_by_name(name: str) -> io.FileIO:
    try:
        return io.FileIO(name if name.isascii() else existing_path(name))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        raise EmemeError(f"{name}: no such audio file") from None
    except OSError as error:
        raise EmemeError(f"{name}: cannot be opened ({error.strerror})") from None
