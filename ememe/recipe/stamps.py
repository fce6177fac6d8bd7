"""A stamp lies in each output folder, and says what made it and which files it has."""

import hashlib
import json
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from ememe.errors import EmemeError
from ememe.files import content_digest, read_json, write_json
from ememe.recipe.sources import WATCHED

STAMP = ".stamp.json"
FORMAT = 2  # format 1 had no digests, and its settings had no versions or specs
BULKY = (
    ".ark",
    ".npy",
    ".npz",
    ".wav",
    ".safetensors",
    ".onnx",
)  # these count by their size, and by the stamp of their folder


class StampedInput(TypedDict):
    path: str  # from the stamped folder
    files: list[str]
    digest: str


class Made(TypedDict):
    stage: int
    settings: dict[str, Any]
    inputs: list[StampedInput]


class Stamp(TypedDict):
    format: int
    made: Made
    files: dict[str, int]  # each one's size
    digests: NotRequired[dict[str, str]]  # of those that are not bulky


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def read_stamp(folder: Path) -> Stamp | None:
    try:
        stamp = read_json(folder / STAMP)
    except (OSError, ValueError):
        return None
    if stamp["format"] > FORMAT:
        raise EmemeError(f"{folder}: was made by a newer ememe; upgrade, or use another --work-dir")
    return stamp


def write_stamp(folder: Path, made: Made) -> None:
    paths = {name: folder / name for name in _names_below(folder) if not Path(name).name.startswith(".")}
    sizes = {name: path.stat().st_size for name, path in paths.items()}
    digests = {name: content_digest(path)[:16] for name, path in paths.items() if path.suffix not in BULKY}
    write_json(folder / STAMP, Stamp(format=FORMAT, made=made, files=sizes, digests=digests))


def damaged_file(folder: Path, stamp: Stamp) -> Path | None:
    """Find a file that is missing, or a bulky one of another size. Tables may be edited."""
    for name, size in stamp["files"].items():
        path = folder / name
        if not path.is_file() or (path.suffix in BULKY and path.stat().st_size != size):
            return path
    return None


def users_files(folder: Path, stamp: Stamp | None) -> list[str]:
    """List the files that were added to an output, or edited in it."""
    return [
        name for name in _names_below(folder) if name not in (STAMP, WATCHED) and not _is_as_made(folder, name, stamp)
    ]


def _is_as_made(folder: Path, name: str, stamp: Stamp | None) -> bool:
    path = folder / name
    if stamp is None or name not in stamp["files"] or path.is_symlink():
        return False
    if path.suffix in BULKY:
        return True
    if "digests" in stamp:
        return stamp["digests"][name] == content_digest(path)[:16]
    return stamp["files"][name] == path.stat().st_size


def _names_below(folder: Path) -> list[str]:
    paths = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(str(path.relative_to(folder)) for path in paths)
