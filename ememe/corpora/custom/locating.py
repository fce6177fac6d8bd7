"""Finding the audio file that a table or a file of annotations names."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ememe.audio import existing_path, find_audio
from ememe.audio.paths import SUFFIXES
from ememe.errors import EmemeError
from ememe.formats.cells import name_key
from ememe.formats.rows import original_name


class AudioFinder:
    """Takes a name as a path from `folder`. If nothing is there, it looks for the name among `files`."""

    def __init__(self, folder: Path, files: Iterable[Path] = ()) -> None:
        self.folder = folder
        self._by_stem: dict[str, list[Path]] = {}
        for path in files:
            self._by_stem.setdefault(_stem_key(path.name), []).append(path)

    @classmethod
    def below(cls, folder: Path) -> "AudioFinder":
        """Make a finder that also looks in all subfolders."""
        if not folder.is_dir():
            raise EmemeError(f"--audio {folder}: no such folder")
        return cls(folder, find_audio(folder))

    def as_written(self, name: str) -> str:
        """Return the absolute path that a name spells, whether or not a file is there."""
        path = existing_path(self.folder / os.path.expanduser(name))
        if "\\" in name and not os.path.exists(path):  # written on Windows
            path = existing_path(self.folder / name.replace("\\", "/"))
        return os.path.abspath(path)

    def candidates(self, name: str) -> list[Path]:
        """List the files of that name that fit it best: by the folders that they lie in, and then by their suffix."""
        wanted = PurePosixPath(original_name(name).replace("\\", "/"))

        def fit(path: Path) -> tuple[int, bool]:
            shared_folders = os.path.commonprefix([wanted.parent.parts[::-1], path.parent.parts[::-1]])
            return len(shared_folders), path.suffix.lower() == wanted.suffix.lower()

        found = self._by_stem.get(_stem_key(wanted.name), [])
        best = max(map(fit, found), default=None)
        return [path for path in found if fit(path) == best]

    def locate(self, name: str, place: str) -> str:
        """Return the file's absolute path. One that is nowhere keeps the path as written, and fails when opened."""
        path = self.as_written(name)
        if os.path.isfile(path) or not (found := self.candidates(name)):
            return path
        if len(found) > 1:
            raise EmemeError(f"{place}: {name} may be {found[0]} or {found[1]}; give --audio a folder with one of them")
        return os.path.abspath(found[0])


def _stem_key(name: str) -> str:
    """Reduce a file's name to what survives converting and uploading it."""
    stem, suffix = os.path.splitext(name)
    return re.sub(r"\s", "_", name_key(stem if suffix.lower() in SUFFIXES else name))
