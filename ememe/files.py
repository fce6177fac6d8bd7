"""Writing files whole or not at all."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` if the block succeeds. Links are followed."""
    if is_stream(path):
        yield path
        return
    target = Path(os.path.realpath(path)) if path.is_symlink() else path
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        yield temporary
        if target.exists():
            shutil.copymode(target, temporary)  # a private file stays private
        temporary.replace(target)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file
        raise
    finally:
        temporary.unlink(missing_ok=True)


def is_stream(path: Path) -> bool:
    """Tell whether a path is a device, a pipe, or a name for an open descriptor, such as /dev/stdout."""
    is_descriptor = str(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/self/fd/"))
    return is_descriptor or path.is_char_device() or path.is_fifo()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        temporary.write_text(text, encoding="utf-8", errors="surrogateescape")


def write_json(path: Path, value: Any, indent: int | None = 1) -> None:
    write_text(path, json.dumps(value, indent=indent) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def content_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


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
