"""A range of an open file's bytes."""

import os
import re

from ememe.errors import EmemeError

BUFFER_BYTES = 1 << 13
SEARCH_BYTES = 1 << 18
LONGEST_PATTERN = 64


class Region:
    """Bytes `start` to `start + size` of a file, with positions that count from `start`.

    It also serves decoders as a file object. They then see these bytes only, and no name.
    """

    def __init__(self, label: str, descriptor: int, start: int, size: int, path: bytes | None = None) -> None:
        self.label = label  # for messages
        self.descriptor = descriptor
        self.start = start
        self.size = size
        self.path = path  # where the region is a whole file that has one
        self._position = 0
        self._buffer = b""
        self._buffer_position = 0

    def part(self, start: int, end: int) -> "Region":
        return Region(self.label, self.descriptor, self.start + start, end - start)

    def at(self, position: int, count: int) -> bytes:
        """Return `count` bytes from `position`, or fewer at the end."""
        offset = position - self._buffer_position
        if offset < 0 or offset + count > len(self._buffer):
            if not 0 <= position < self.size:
                return b""
            wanted = min(max(count, BUFFER_BYTES), self.size - position)
            self._buffer = os.pread(self.descriptor, wanted, self.start + position)
            self._buffer_position = position
            offset = 0
        return self._buffer[offset : offset + count]

    def search(self, pattern: re.Pattern[bytes], position: int) -> int:
        """Return where the pattern next occurs, or the size if it does not."""
        count = BUFFER_BYTES // 8  # little at first, since a caller may ask again at every other byte
        while position < self.size:
            if found := pattern.search(self.at(position, count + LONGEST_PATTERN)):
                return position + found.start()
            position += count
            count = min(16 * count, SEARCH_BYTES)
        return self.size

    def truncated(self, evidence: str) -> EmemeError:
        return EmemeError(f"{self.label}: is truncated ({evidence}); copy the file again")

    def read(self, count: int) -> bytes:
        data = self.at(self._position, count)
        self._position += len(data)
        return data

    def readinto(self, buffer: memoryview) -> int:
        data = self.read(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        origins = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self.size}
        target = origins[whence] + offset
        if 0 <= target < 1 << 62:  # as in a real file, a seek by a header's nonsense size goes nowhere
            self._position = target
        return self._position

    def tell(self) -> int:
        return self._position
