"""Stamps: the hashes of an output's files, which tell whether they are still as we wrote them.

A recipe's stamp lies in each output folder, and also says what made it. A command's lies beside each file.
"""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ememe.errors import EmemeError
from ememe.files import content_digest, copy_permissions, move_over, read_json, shortened, temporary_for, write_json

STAMP = ".stamp.json"
ANNOUNCED = ".next-stamp.json"
WATCHED = ".watched.json"  # beside a folder's stamp: the size and time of its sources
FORMAT = 2  # format 1 had no digests, so the files of such an output are known as ours by size and time
# In a folder, these count by their size, and by its stamp.
BULKY = (".ark", ".npy", ".npz", ".wav", ".safetensors", ".onnx")


class StampedInput(TypedDict):
    path: str  # from the stamped folder
    files: list[str]
    digest: str


class Made(TypedDict):
    """What an output folder was made from."""

    stage: int
    settings: dict[str, Any]
    inputs: list[StampedInput]


class Stamp(TypedDict):
    format: int
    made: NotRequired[Made]  # of a folder
    files: dict[str, int]  # each one's size
    digests: NotRequired[dict[str, str]]  # of all but a folder's bulky files
    shard: NotRequired[str]  # of a batch, whose rows a single file holds


def digest_of(value: Any) -> str:
    """Return a short hash of a JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def read_stamp(folder: Path) -> Stamp | None:
    """Return a folder's stamp, or None if it is missing or damaged."""
    try:
        stamp = read_json(folder / STAMP)
    except OSError, ValueError:
        return None
    if stamp["format"] > FORMAT:
        raise EmemeError(f"{folder}: was made by a newer ememe; upgrade, or use another --work-dir")
    return stamp


def write_stamp(folder: Path, made: Made) -> None:
    paths = {name: folder / name for name in _names_below(folder) if not Path(name).name.startswith(".")}
    write_json(folder / STAMP, _stamp_of(paths, unhashed=BULKY) | {"made": made})


def damaged_file(folder: Path, stamp: Stamp) -> Path | None:
    """Find a file that is missing, or a bulky one of another size. Tables may be edited."""
    for name, size in stamp["files"].items():
        path = folder / name
        if not path.is_file() or (path.suffix in BULKY and path.stat().st_size != size):
            return path
    return None


def users_files(folder: Path, stamp: Stamp | None) -> list[str]:
    """List the files that were added to an output, or edited in it."""
    names = [name for name in _names_below(folder) if name not in (STAMP, WATCHED)]
    return [name for name in names if not _is_as_made(folder, name, stamp)]


def stamp_for(path: Path, content: Path, shard: str) -> Stamp:
    """Make the stamp of a single file from its content, before that is moved to `path`, where users may edit it."""
    stamp = _stamp_of({path.name: content})
    return Stamp({**stamp, "shard": shard}) if shard else stamp


def announce_stamp(path: Path, content: Path, stamp: Stamp, tag: str) -> None:
    """Write the stamp of what is about to be moved to `path`, no more readable than that.

    Until `confirm_stamp`, the old stamp holds too. So however a run ends, the next knows the file as ours.
    """
    with temporary_for(path, tag) as temporary:
        temporary.write_bytes(json.dumps(stamp).encode() + b"\n")
        copy_permissions(content, temporary)
        move_over(temporary, _stamp_beside(path, ANNOUNCED))


def confirm_stamp(path: Path) -> None:
    move_over(_stamp_beside(path, ANNOUNCED), _stamp_beside(path, STAMP))


def matching_stamp(path: Path) -> Stamp | None:
    """Return a single file's stamp, if it is as it was stamped. With a missing or damaged stamp it is not."""
    for suffix in (ANNOUNCED, STAMP):
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            if _is_as_made(path.parent, path.name, stamp := read_json(_stamp_beside(path, suffix))):
                return stamp
    return None


def _stamp_beside(path: Path, suffix: str) -> Path:
    return path.with_name(f".{shortened(path.name)}{suffix}")


def _stamp_of(paths: dict[str, Path], unhashed: tuple[str, ...] = ()) -> Stamp:
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    digests = {name: content_digest(path)[:16] for name, path in paths.items() if path.suffix not in unhashed}
    return Stamp(format=FORMAT, files=sizes, digests=digests)


def _is_as_made(folder: Path, name: str, stamp: Stamp | None) -> bool:
    path = folder / name
    if stamp is None or name not in stamp["files"] or path.is_symlink():
        return False
    if name in stamp.get("digests", {}):
        return stamp["digests"][name] == content_digest(path)[:16]
    # Format 1 has no digests. An edit may keep a file's size, but it comes after the stamp.
    is_unchanged = stamp["files"][name] == path.stat().st_size and not _is_newer(path, folder / STAMP)
    return path.suffix in BULKY or is_unchanged


def _is_newer(path: Path, other: Path) -> bool:
    return path.stat().st_mtime > other.stat().st_mtime


def _names_below(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(str(path.relative_to(folder)) for path in paths)
