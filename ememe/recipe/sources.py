"""The size and time of every file that a corpus was read from, so that a change to one is noticed."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

from ememe.audio import walk_files
from ememe.files import content_digest, read_json, write_json
from ememe.formats.stamps import WATCHED

AUDIO = "audio.json"  # features depend on this and on no label


def signature(path: str | Path) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return "missing"
    return f"{status.st_size} bytes, {status.st_mtime_ns} ns"


def listing(roots: Iterable[Path]) -> str:
    """Digest the names of the files below the folders among `roots`, so that one that is added is noticed."""
    names = [str(path) for root in roots if root.is_dir() for path in walk_files(root) if not path.name.startswith(".")]
    return hashlib.sha256(os.fsencode("\n".join(sorted(names)))).hexdigest()


def record_audio(folder: Path, paths: Iterable[str], earlier: Iterable[Path] = ()) -> dict[str, str]:
    """Record what identifies each recording, and return that of those outside `folder`.

    Audio that a recipe makes is new on every run, so it counts by its content. `earlier` folders have such records.
    """
    known = {f"{home}/{name}": value for home in earlier for name, value in read_json(home / AUDIO).items()}
    inside = f"{folder}/"
    paths = sorted(set(paths))
    outside = {path: known.get(path) or signature(path) for path in paths if not path.startswith(inside)}
    made = {path.removeprefix(inside): content_digest(path) for path in paths if path.startswith(inside)}
    write_json(folder / AUDIO, outside | made)
    return outside


def watch(folder: Path, signatures: dict[str, str], names: str) -> None:
    write_json(folder / WATCHED, {"files": signatures, "listing": names})


def changed_source(folder: Path) -> str | None:
    files = read_json(folder / WATCHED)["files"] if (folder / WATCHED).is_file() else {}
    return next((path for path, known in files.items() if signature(path) != known), None)
