"""A stage's output is a folder that is whole or absent: built aside, stamped with what made it, and moved in."""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ememe.errors import EmemeError, say
from ememe.files import content_digest, unused_name
from ememe.formats import stamps
from ememe.formats.stamps import BULKY, STAMP, Made, Stamp, StampedInput, digest_of
from ememe.recipe import sources
from ememe.recipe.config import without_constants


class Flaw(NamedTuple):
    stage: int
    reason: str


class Input(NamedTuple):
    output: "Output"
    files: tuple[str, ...] = ()  # those that matter, if not all


class _Folder:
    """What is on disk. It is read once, and the run's lock keeps that true."""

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
        if source := sources.changed_source(self.path):
            return f"{source} has changed since it was read"
        return None


_folders: dict[Path, _Folder] = {}


def _folder(path: Path) -> _Folder:
    return _folders.setdefault(path, _Folder(path))


@dataclass
class Output:
    path: Path
    stage: int
    settings: dict[str, Any]
    inputs: list[Input] = field(default_factory=list)

    @classmethod
    def stored(cls, path: Path) -> "Output":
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
        """Where it is built. The name digests what goes into it, so that only the same work takes up its parts."""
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


def outdated(outputs: Iterable[Output]) -> list[Output]:
    """Return those that must be made, each once."""
    distinct = {output.path: output for output in outputs}
    return [output for output in distinct.values() if output.flaw()]


def require(outputs: Iterable[Output]) -> None:
    """Refuse to go on if one of them is missing or stale."""
    if flaws := [flaw for output in outputs if (flaw := output.flaw())]:
        stage, reason = min(flaws)
        raise EmemeError(f"{reason}. Run stage {stage} first: repeat this command with --stage {stage}")
