"""Writing files whole or not at all, and their hashes, names and cache."""

import hashlib
import json
import os
import secrets
import stat
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import IO, Any

from ememe.errors import EmemeError, naming_denial

LONGEST_NAME = 220  # bytes. File systems allow 255

FileState = list[int]  # a size, and times that move with any change


def reachable(path: Path) -> Path:
    """Return the path, or raise the error that hides it. `Path.exists` takes a locked file for a missing one."""
    with naming_denial(), suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    return path


def write_text(path: Path, text: str) -> None:
    """Write UTF-8, with the same line ends on every system."""
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="surrogateescape", newline="\n")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds. Links are followed."""
    if is_stream(path):
        yield path
        return
    target = link_target(path)
    with temporary_for(target) as temporary:
        yield temporary
        copy_permissions(target, temporary)
        move_over(temporary, target)


def link_target(path: Path) -> Path:
    """Return the file that a symbolic link leads to, and any other path as it is."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path


@contextmanager
def temporary_for(target: Path, tag: str = "") -> Iterator[Path]:
    """Make an empty, hidden file beside `target`, and remove it afterwards. It is private if `target` exists."""
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{tag}{secrets.randbits(48)}.{shortened(target.name)}")
    try:
        temporary.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield temporary
    except OSError as error:
        if error.errno and error.filename in (None, str(temporary)):  # a full disk names no file
            error.filename = str(target)
        raise
    finally:
        if temporary.exists():  # a read-only disk refuses even to remove what is not there
            temporary.unlink()


def remove_temporaries(folders: Iterable[Path], tag: str) -> None:
    """Remove the temporary files with this tag, as a process that is killed leaves them."""
    for folder in set(folders):
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.startswith(f".{tag}"):
                    os.remove(entry)


def copy_permissions(source: Path, copy: Path) -> None:
    """Make `copy` as readable as `source`, if that exists, and no more."""
    if not source.exists():
        return
    wanted, found = source.stat(), copy.stat()
    mode = stat.S_IMODE(wanted.st_mode)
    if found.st_gid != wanted.st_gid:  # another group gets only what everyone has
        mode = (mode & ~stat.S_IRWXG) | (mode & stat.S_IRWXO) << 3
    if mode != stat.S_IMODE(found.st_mode):  # some file systems have one mode, and refuse to set any
        copy.chmod(mode)


def move_over(source: Path, target: Path) -> None:
    """Put `source` in the place of `target` in one step."""
    if sys.platform == "win32" and target.exists():
        target.chmod(stat.S_IWRITE)  # Windows replaces no read-only file
    source.replace(target)


def write_to_spool(spool: IO[bytes], data: bytes, name: str) -> None:
    """Write to a file in the temporary folder, and name that folder if it is full."""
    try:
        spool.write(data)
        spool.flush()
    except OSError as error:
        raise EmemeError(
            f"{name}: cannot be held in {tempfile.gettempdir()} ({error.strerror}); set TMPDIR to a folder with room"
        ) from None


def is_stream(path: Path) -> bool:
    """Tell whether a path is a device, a pipe, or a name for an open descriptor, such as /dev/stdout."""
    is_named_so = path.as_posix().startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/", "//./pipe/"))
    return is_named_so or path.is_char_device() or path.is_block_device() or path.is_fifo()


def file_state(path: Path) -> FileState | None:
    """Describe a file so that a change shows, without reading it. A pipe or a missing file has no state."""
    with suppress(OSError, ValueError):
        if stat.S_ISREG((status := os.stat(path)).st_mode):
            return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    return None


def content_digest(path: str | Path) -> str:
    """Return the SHA-256 of a file, in hexadecimal."""
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shortened(name: str) -> str:
    """Return a file's name, or a digest of it and its end if it is too long to be part of another's."""
    if len(os.fsencode(name)) <= LONGEST_NAME:
        return name
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:16] + name[-50:]  # a letter has up to four bytes


def unused_name(path: Path) -> Path:
    """Return `path` if nothing has that name, and else the first of `path.2`, `path.3` and so on that is free."""
    if not os.path.lexists(path):
        return path
    numbered = (path.with_name(f"{path.name}.{number}") for number in count(2))
    return next(candidate for candidate in numbered if not os.path.lexists(candidate))


def user_cache() -> Path:
    """Return the folder for what is slow to compute again."""
    if chosen := os.environ.get("EMEME_CACHE"):
        return Path(chosen).expanduser()
    base = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    if not os.path.isabs(base):  # a user with no home gets no cache, rather than a folder named ~
        base = os.devnull
    return Path(base, "ememe")
