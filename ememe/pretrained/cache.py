"""The user's cache, for what is slow to compute again. Everything works without it."""

import hashlib
import os
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from ememe.files import content_digest, user_cache, write_text

SETTLED_SECONDS = 2  # file times can be this coarse, so a younger file could change again without showing it
SMALL_FILE_BYTES = 1_000_000  # such a file is hashed as quickly as its digest is looked up


def file_digest(path: Path) -> str:
    """Return a file's SHA-256. It is remembered for as long as the file keeps its size and times."""
    status = path.stat()
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return content_digest(path)
    return _remembered_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _remembered_digest(path: Path, size: int, modified: int, changed: int) -> str:
    if size < SMALL_FILE_BYTES:
        return content_digest(path)
    key = hashlib.sha256(os.fsencode(f"{path} {size} {modified} {changed}")).hexdigest()
    note = user_cache() / "digests" / key
    with suppress(OSError, ValueError):
        remembered = bytes.fromhex(note.read_text())
        if len(remembered) == hashlib.sha256().digest_size:
            return remembered.hex()
    digest = content_digest(path)
    with suppress(OSError):
        write_text(note, digest)
    return digest
