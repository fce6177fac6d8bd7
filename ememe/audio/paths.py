"""Finding files by the names that users give."""

import os
import unicodedata
from pathlib import Path

from ememe.errors import say


def walk_files(folder: Path) -> list[Path]:
    """List every file below a folder, in order, following links. Say what cannot be looked into."""
    files: list[Path] = []
    visited = set()
    waiting = [Path(folder)]
    linked: list[Path] = []  # entered last, so that a folder with two names is listed under its own
    while waiting or linked:
        current = waiting.pop() if waiting else linked.pop(0)
        try:
            status = current.stat()
            if (status.st_dev, status.st_ino) in visited:
                continue
            visited.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(current), key=lambda entry: entry.name)
        except OSError as error:
            say(f"note: passed over the folder {current} ({error.strerror})")
            continue
        for entry in entries:
            path = current / entry.name
            if not entry.is_symlink():
                (waiting if entry.is_dir() else files).append(path)
            elif not os.path.exists(path):
                say(f"note: passed over {path}, a link to nothing")
            elif not path.is_dir():
                files.append(path)
            elif not current.resolve().is_relative_to(path.resolve()):  # a link upwards would bring in the neighbours
                linked.append(path)
    return sorted(files)


def existing_path(path: Path | str) -> Path:
    """Return the file whose name matches in either Unicode form, or else the path as it is.

    macOS writes "ä" as two characters where keyboards and spreadsheets write one.
    """
    path = Path(path)
    if str(path).isascii() or os.path.exists(path):
        return path
    found = Path()
    for part in path.parts:
        match = _matching_entry(found, part)
        if match is None:
            return path
        found = match
    return found


def _matching_entry(folder: Path, name: str) -> Path | None:
    composed = unicodedata.normalize("NFC", name)
    for spelling in (name, composed, unicodedata.normalize("NFD", name)):
        if os.path.exists(folder / spelling):
            return folder / spelling
    try:
        names = sorted(os.listdir(folder))
    except (OSError, ValueError):
        return None
    for other in names:  # a name may also mix the two forms
        if unicodedata.normalize("NFC", other) == composed:
            return folder / other
    return None
