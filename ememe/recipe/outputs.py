"""A stage's output: a folder that is built aside, stamped with what made it, and moved in.

It is whole or absent, and nothing of the user's is lost when it is replaced. A corpus's folder also records the files
that it was read from.
"""

import glob
import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ememe.audio import walk_files
from ememe.errors import EmemeError, say
from ememe.files import content_digest, read_json, unused_name, write_json
from ememe.formats import stamps
from ememe.formats.stamps import BULKY, STAMP, WATCHED, Made, Stamp, StampedInput, digest_of
from ememe.recipe.config import as_typed, without_constants

AUDIO_RECORD = "audio.json"  # identifies a corpus's recordings. Features depend on this file, and on no label
LONGEST_NAME = 100


class Flaw(NamedTuple):
    """Why an output cannot be used, and the stage that makes it again."""

    stage: int
    reason: str


class Input(NamedTuple):
    """An output that another is made from."""

    output: Output
    files: tuple[str, ...] = ()  # those that matter, if not all


class _Folder:
    """The state of an output's folder on disk. It is read once, and the run's lock keeps that true."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.digests: dict[tuple[str, ...], str] = {}

    @cached_property
    def stamp(self) -> Stamp | None:
        return stamps.read_stamp(self.path)

    @cached_property
    def damage(self) -> str | None:
        if self.stamp and (path := stamps.damaged_file(self.path, self.stamp)):
            return f"{path} is missing or damaged"
        if source := _changed_source(self.path):
            return f"{source} has changed since it was read"
        return None


_folders: dict[Path, _Folder] = {}


def _folder(path: Path) -> _Folder:
    return _folders.setdefault(path, _Folder(path))


@dataclass
class Output:
    """A folder that a stage makes from these settings and inputs. It may not exist yet, or be stale."""

    path: Path
    stage: int
    settings: dict[str, Any]
    inputs: list[Input] = field(default_factory=list)

    @classmethod
    def stored(cls, path: Path) -> Output:
        """Describe an output as its stamp does, whichever run made it."""
        if not (stamp := _folder(path).stamp):
            return cls(path, 0, {})
        made = stamp["made"]
        inputs = []
        for each in made["inputs"]:
            source = cls.stored(Path(os.path.normpath(path / each["path"])))
            inputs.append(Input(source, tuple(each["files"])))
        return cls(path, made["stage"], made["settings"], inputs)

    @property
    def stamp(self) -> Stamp | None:
        return _folder(self.path).stamp

    def digest(self, files: tuple[str, ...] = ()) -> str:
        """Digest what is there now, so that a table that was edited by hand counts as changed."""
        folder = _folder(self.path)
        if files not in folder.digests:
            names = files or (folder.stamp["files"] if folder.stamp else ())
            paths = {name: self.path / name for name in names}
            contents = {name: content_digest(p) for name, p in paths.items() if p.suffix not in BULKY and p.is_file()}
            # From stage 3 on there are bulky files, for which the stamp stands in.
            folder.digests[files] = digest_of([contents, folder.stamp if self.stage >= 3 else False])
        return folder.digests[files]

    def flaw(self) -> Flaw | None:
        """Say why it cannot be used, at the earliest stage that is at fault."""
        if earlier := [flaw for source, _ in self.inputs if (flaw := source.flaw())]:
            return min(earlier)
        if not (stamp := self.stamp):
            return Flaw(self.stage, f"{self.path} has not been made")
        if stamp["format"] < stamps.FORMAT:
            return Flaw(self.stage, f"{self.path} was made by an older ememe")
        made, wanted = stamp["made"], self._made()
        if difference := _difference(without_constants(made["settings"]), without_constants(wanted["settings"])):
            return Flaw(self.stage, f"{self.path} was made with {difference}")
        if damage := _folder(self.path).damage:
            return Flaw(self.stage, damage)
        if made["inputs"] != wanted["inputs"]:
            return Flaw(self.stage, f"{self.path} was made from data that has since changed")
        return None

    def is_same_as(self, other: Path) -> bool:
        """Tell whether another folder was made from equal settings and inputs, and is still as it was made."""
        folder = _folder(other)
        if not folder.stamp or folder.stamp["made"] != self._made():
            return False
        return not (folder.damage or stamps.users_files(other, folder.stamp))

    def _made(self) -> Made:
        inputs = [
            StampedInput(path=os.path.relpath(source.path, self.path), files=list(files), digest=source.digest(files))
            for source, files in self.inputs
        ]
        return Made(stage=self.stage, settings=json.loads(json.dumps(self.settings)), inputs=inputs)

    @property
    def partial(self) -> Path:
        """The folder that it is built in. Its name digests the inputs, so that only the same work resumes there."""
        return self.path.with_name(f".{self.path.name}.{digest_of(self._made())}.partial")

    def start(self, resume: bool = True) -> Path:
        """Make the folder that it is built in. With `resume`, what a killed run finished there is kept."""
        if self.path.exists() and not (self.path / STAMP).is_file() and any(self.path.iterdir()):
            raise EmemeError(f"{self.path}: was not made by this recipe, so it is not replaced; move it away")
        partial = self.partial
        for other in self.path.parent.glob(f".{glob.escape(self.path.name)}.{'[0-9a-f]' * 16}.partial"):
            if other != partial or not resume:
                shutil.rmtree(other)
        partial.mkdir(parents=True, exist_ok=True)
        return partial

    def finish(self, keep_old_as: Path | None = None) -> None:
        """Stamp it and move it into place. Of the folder that was there, the user's files are kept, or all of it."""
        partial = self.partial
        for unfinished in partial.rglob(".[0-9]*.*"):  # what a killed job was writing
            unfinished.unlink(missing_ok=True)
        stamps.write_stamp(partial, self._made())
        old = self.path.with_name(f".{self.path.name}.old")
        shutil.rmtree(old, ignore_errors=True)
        if self.path.exists() and keep_old_as:
            self.path.rename(keep_old_as)
        elif self.path.exists():
            self._keep_users_files()
            self.path.rename(old)
        partial.rename(self.path)
        shutil.rmtree(old, ignore_errors=True)
        _folders.pop(self.path, None)

    def users_files(self) -> list[str]:
        """List the files that the user added to it, or edited in it."""
        return stamps.users_files(self.path, self.stamp)

    def _keep_users_files(self) -> None:
        if not (names := self.users_files()):
            return
        kept = unused_name(self.path.with_name(f"{self.path.name}.kept"))
        for name in names:
            (kept / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).rename(kept / name)
        say(f"Files that were added to {self.path}, or edited there, are now in {kept}")

    @contextmanager
    def building(self) -> Iterator[Path]:
        """Start and finish an output that is made in one go."""
        partial = self.start(resume=False)
        try:
            yield partial
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise
        self.finish()


def _difference(old: dict[str, Any], new: dict[str, Any]) -> str | None:
    """Name the first setting that has changed, or within a spec the part that has."""
    for key in sorted(old | new):
        before, now = old.get(key), new.get(key)
        if before == now:
            continue
        if isinstance(before, dict) and isinstance(now, dict) and (inner := _difference(before, now)):
            return f"{key}.{inner}"
        return f"{key} = {before!r}, not {now!r}"
    return None


def require(outputs: Iterable[Output]) -> None:
    """Refuse to go on if one of them is missing or stale."""
    if flaws := [flaw for output in outputs if (flaw := output.flaw())]:
        stage, reason = min(flaws)
        raise EmemeError(f"{reason}. Run stage {stage} first: repeat this command with --stage {stage}")


def folder_name(name: str, changes: dict[str, Any] | None = None) -> str:
    """Make a name such as `vad+vad.min_pause=0.5`, so that outputs with other settings never overwrite each other.

    Where something had to be left out, a digest keeps the name distinct.
    """
    whole = name
    for key, value in sorted((changes or {}).items()):
        whole += f"+{key}={as_typed(value).replace(' ', ',')}"
    without_folders = re.sub(r"[^:=+]*/", "", whole)
    plain = re.sub(r"[^A-Za-z0-9_.,+=-]|^\.", "-", without_folders)
    if plain == whole and len(whole) <= LONGEST_NAME:
        return whole
    return f"{plain[:LONGEST_NAME]}-{digest_of(whole)[:8]}"


# The files that a corpus was read from


def signature(path: str | Path) -> str:
    """Describe a file by its size and time, which change when it does."""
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
    known = {f"{home}/{name}": value for home in earlier for name, value in read_json(home / AUDIO_RECORD).items()}
    inside = f"{folder}/"
    paths = sorted(set(paths))
    outside = {path: known.get(path) or signature(path) for path in paths if not path.startswith(inside)}
    made = {path.removeprefix(inside): content_digest(path) for path in paths if path.startswith(inside)}
    write_json(folder / AUDIO_RECORD, outside | made)
    return outside


def watch(folder: Path, signatures: dict[str, str], names: str) -> None:
    """Record the sources' signatures and `listing` in an output's folder. It is stale once a signature differs."""
    write_json(folder / WATCHED, {"files": signatures, "listing": names})


def _changed_source(folder: Path) -> str | None:
    files = read_json(folder / WATCHED)["files"] if (folder / WATCHED).is_file() else {}
    return next((path for path, known in files.items() if signature(path) != known), None)
