"""A stage's output is a folder that is whole or absent: built aside, stamped with what made it, and moved in."""

import glob
import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ememe.errors import EmemeError, say
from ememe.files import read_json, write_json
from ememe.recipe import sources

STAMP, FORMAT = ".stamp.json", 1
BULKY = (".ark", ".npz", ".wav", ".safetensors")  # these count by their size, and by the stamp of their folder
_known: dict[Path, dict[Any, Any]] = defaultdict(dict)  # per folder; the run's lock keeps it true


class Flaw(NamedTuple):
    stage: int
    reason: str


class Input(NamedTuple):
    output: "Output"
    files: tuple[str, ...] = ()  # those that matter, if not all


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def _files(folder: Path) -> list[str]:
    found = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names if name[0] != ".")
    return sorted(path[len(str(folder)) + 1 :] for path in found)


def _stamp(folder: Path) -> dict[str, Any] | None:
    if "stamp" not in _known[folder]:
        try:
            _known[folder]["stamp"] = read_json(folder / STAMP)
        except (OSError, ValueError):
            _known[folder]["stamp"] = None
    return _known[folder]["stamp"]


@dataclass
class Output:
    path: Path
    stage: int
    settings: dict[str, Any]
    inputs: list[Input] = field(default_factory=list)

    @classmethod
    def stored(cls, path: Path) -> "Output":
        """As its stamp describes it, whichever run made it."""
        made = (_stamp(path) or {}).get("made", {"stage": 0, "settings": {}, "inputs": []})
        inputs = [
            Input(cls.stored(Path(os.path.normpath(path / i["path"]))), tuple(i["files"])) for i in made["inputs"]
        ]
        return cls(path, made["stage"], made["settings"], inputs)

    def digest(self, files: tuple[str, ...] = ()) -> str:
        """Of what is there now, so that a table edited by hand counts as changed."""
        if files not in _known[self.path]:
            stamp = _stamp(self.path) or {}
            paths = {name: self.path / name for name in files or stamp.get("files", ())}
            parts = {n: sources.content_digest(p) for n, p in paths.items() if p.suffix not in BULKY and p.is_file()}
            _known[self.path][files] = digest_of([parts, self.stage >= 3 and stamp])
        return _known[self.path][files]

    def _made(self) -> dict[str, Any]:
        inputs = [
            {"path": os.path.relpath(source.path, self.path), "files": list(files), "digest": source.digest(files)}
            for source, files in self.inputs
        ]
        return {"stage": self.stage, "settings": json.loads(json.dumps(self.settings)), "inputs": inputs}

    def flaw(self) -> Flaw | None:
        """Why it cannot be used, at the earliest stage that is at fault."""
        if earlier := [flaw for source, _ in self.inputs if (flaw := source.flaw())]:
            return min(earlier)
        if not (stamp := _stamp(self.path)):
            return Flaw(self.stage, f"{self.path} has not been made")
        if "damage" not in _known[self.path]:
            _known[self.path]["damage"] = self._damage(stamp)
        made, wanted = stamp["made"], self._made()
        if made["settings"] != wanted["settings"]:
            old, new = made["settings"], wanted["settings"]
            key = min(key for key in old | new if old.get(key) != new.get(key))
            return Flaw(self.stage, f"{self.path} was made with {key} = {old.get(key)!r}, not {new.get(key)!r}")
        if reason := _known[self.path]["damage"]:
            return Flaw(self.stage, reason)
        return None if made == wanted else Flaw(self.stage, f"{self.path} was made from data that has since changed")

    def _damage(self, stamp: dict[str, Any]) -> str | None:
        if stamp["format"] > FORMAT:
            raise EmemeError(f"{self.path}: was made by a newer ememe; upgrade, or use another --work-dir")
        for name, size in stamp["files"].items():
            path = self.path / name
            if not path.is_file() or (path.suffix in BULKY and path.stat().st_size != size):
                return f"{path} is missing or damaged"
        changed = sources.changed_source(self.path)
        return changed and f"{changed} has changed since it was read"

    @property
    def partial(self) -> Path:
        """Named by what goes into it, so that finished parts are taken up only by the same work."""
        return self.path.with_name(f".{self.path.name}.{digest_of(self._made())}.partial")

    def start(self, resume: bool = True) -> Path:
        if self.path.exists() and not (self.path / STAMP).is_file() and any(self.path.iterdir()):
            raise EmemeError(f"{self.path}: was not made by this recipe, so it is not replaced; move it away")
        partial = self.partial
        for other in self.path.parent.glob(f".{glob.escape(self.path.name)}.{'[0-9a-f]' * 16}.partial"):
            if other != partial or not resume:
                shutil.rmtree(other)
        partial.mkdir(parents=True, exist_ok=True)
        return partial

    def finish(self) -> None:
        partial, old = self.partial, self.path.with_name(f".{self.path.name}.old")
        for unfinished in partial.rglob(".[0-9]*.*"):  # what a killed job was writing
            unfinished.unlink(missing_ok=True)
        files = {name: (partial / name).stat().st_size for name in _files(partial)}
        write_json(partial / STAMP, {"format": FORMAT, "made": self._made(), "files": files})
        shutil.rmtree(old, ignore_errors=True)
        if self.path.exists():
            self._keep_foreign(known=(_stamp(self.path) or {}).get("files", {}))
            self.path.rename(old)
        partial.rename(self.path)
        shutil.rmtree(old, ignore_errors=True)
        _known.pop(self.path, None)

    def _keep_foreign(self, known: Iterable[str]) -> None:
        kept, ours = self.path.with_name(f"{self.path.name}.kept"), {*known, STAMP, sources.WATCHED}
        while kept.exists():
            kept = kept.with_name(f"{kept.name}_")
        for path in sorted(self.path.rglob("*")):
            if (path.is_symlink() or not path.is_dir()) and str(name := path.relative_to(self.path)) not in ours:
                (kept / name).parent.mkdir(parents=True, exist_ok=True)
                path.rename(kept / name)
        if kept.exists():
            say(f"Files that were added to {self.path} are now in {kept}")

    @contextmanager
    def building(self) -> Iterator[Path]:
        """For an output that is made in one go."""
        partial = self.start(resume=False)
        try:
            yield partial
        except BaseException:
            shutil.rmtree(partial, ignore_errors=True)
            raise
        self.finish()


def outdated(outputs: Iterable[Output]) -> list[Output]:
    return [output for output in {output.path: output for output in outputs}.values() if output.flaw()]


def require(outputs: Iterable[Output]) -> None:
    if flaws := [flaw for output in outputs if (flaw := output.flaw())]:
        stage, reason = min(flaws)
        raise EmemeError(f"{reason}. Run stage {stage} first: repeat this command with --stage {stage}")
