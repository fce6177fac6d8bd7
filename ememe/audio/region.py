"""A range of an open file's bytes, and the note or error for audio that is missing from it."""

import os
import re
from typing import IO

import soundfile

from ememe.errors import EmemeError, say

SEARCH_BYTES = 1 << 18
LONGEST_PATTERN = 1 << 13
MAX_MISSING_SHARE = 0.02
MAX_MISSING_SECONDS = 0.1  # in a recording too short for that share


class Region:
    """Bytes `start` to `start + size` of an unbuffered file, with positions that count from `start`.

    It also serves decoders as a file object. They then see these bytes only, and no name.
    """

    def __init__(self, label: str, file: IO[bytes], start: int = 0, size: int | None = None) -> None:
        self.label = label  # for messages
        self.file = file
        self.start = start
        self.size = file.seek(0, os.SEEK_END) if size is None else size
        self._is_whole = size is None

    def part(self, start: int, end: int) -> "Region":
        return (
            self if (start, end) == (0, self.size) else Region(self.label, self.file, self.start + start, end - start)
        )

    def at(self, position: int, count: int) -> bytes:
        """Return `count` bytes from `position`, or fewer at the end."""
        if not 0 <= position < self.size:
            return b""
        self.file.seek(self.start + position)
        return self.file.read(min(count, self.size - position))

    def search(self, pattern: re.Pattern[bytes], position: int) -> int:
        """Return where the pattern next occurs, or the size if it does not."""
        for start in range(position, self.size, SEARCH_BYTES):
            if found := pattern.search(self.at(start, SEARCH_BYTES + LONGEST_PATTERN)):
                return start + found.start()
        return self.size

    def sound(self) -> soundfile.SoundFile:
        """Open it with libsndfile, which is faster on a descriptor, and cannot lose a Ctrl-C there."""
        self.seek(0)
        return soundfile.SoundFile(self.file.fileno() if self._is_whole else self, closefd=False)

    def report_missing(self, seconds: float, length: float) -> None:
        """Say how many seconds of a recording are missing. Refuse it if they are too many."""
        amount = f"{seconds:.2f} of {length:.2f} s are missing"
        if seconds > max(MAX_MISSING_SECONDS, MAX_MISSING_SHARE * length):
            raise self.damaged(amount)
        if round(seconds, 2) > 0:
            say(f"note: {self.label}: is damaged or truncated ({amount}); the rest is read")

    def damaged(self, evidence: str) -> EmemeError:
        return EmemeError(
            f"{self.label}: is damaged or truncated ({evidence}); copy the file again, or if it plays whole, convert it"
        )

    def read(self, count: int) -> bytes:
        return self.file.read(max(0, min(count, self.size - self.tell())))

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence != os.SEEK_SET:
            offset += self.size if whence == os.SEEK_END else self.tell()
        if 0 <= offset < 1 << 62:  # as in a real file, a seek by a header's nonsense size goes nowhere
            self.file.seek(self.start + min(offset, self.size))
        return self.tell()

    def tell(self) -> int:
        return self.file.tell() - self.start
