"""Where compiled kernels are kept."""

import os
import stat
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from ememe.files import user_cache

IN_PACKAGE = Path(__file__).parent / "__pycache__"


@cache
def cache_folder() -> Path | None:
    """Return the first folder that can be written. With none, every process compiles for itself."""
    folders = [IN_PACKAGE, user_cache().absolute()]
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        folders.insert(0, Path(chosen, "ememe").absolute())
    for folder in folders:
        if _is_writable(folder):
            return folder
    return _private_temporary_folder()


def _is_writable(folder: Path) -> bool:
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        return os.access(folder, os.W_OK)
    return False


def _private_temporary_folder() -> Path | None:
    """Return this user's folder in the temporary directory, unless another user could have put code there."""
    try:
        folder = Path(tempfile.gettempdir(), f"ememe-kernels-{os.getuid()}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return None
    is_private = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid() and stat.S_IMODE(found.st_mode) == 0o700
    return folder if is_private else None


def read_cached(name: str) -> bytes | None:
    """Return a cached file. A read-only install may hold one from before it became so."""
    for folder in (IN_PACKAGE, cache_folder()):
        if folder is not None:
            with suppress(OSError):
                return (folder / name).read_bytes()
    return None


def write_cached(name: str, content: bytes) -> None:
    """Cache a file, whole or not at all. A full disk only costs the next process a compilation."""
    folder = cache_folder()
    if folder is None:
        return
    with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as drafts:
        draft = Path(drafts, name)
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(folder / name)
