"""The options of `run.sh` and of every numbered script, and how a later run takes them up."""

import argparse
import shlex
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from ememe.errors import EmemeError, say
from ememe.files import read_json, write_json
from ememe.recipe.config import FORMER_SETTINGS, KNOWN, anchored_paths, checked
from ememe.settings import Setting, Settings

SYNTHETIC = "synthetic"
FILE = "options.json"


@dataclass
class Options:
    recipe: str = ""
    corpus: list[str] = field(default_factory=list)
    test_corpus: str = ""
    class_map: str = ""
    folds: str = ""
    config: str = ""
    protocol: list[str] = field(default_factory=list)
    units: list[str] = field(default_factory=list)
    test_units: list[str] = field(default_factory=list)
    feats: list[str] = field(default_factory=list)
    models: list[str] = field(default_factory=list)
    norm: list[str] = field(default_factory=list)
    set: Settings = field(default_factory=dict)
    export: str = ""
    allow_pipes: bool = False
    nj: int = 0
    cmd: str = ""

    @property
    def names_experiments(self) -> bool:
        """Whether the user's own combinations run, in place of the recipe's."""
        return bool(self.units or self.feats or self.models)

    @classmethod
    def saved(cls, data: Path) -> Self | None:
        """Read the last run's options."""
        path = data / FILE
        if not path.exists():
            return None
        try:
            values = read_json(path)
            if values["recipe"]:
                return cls(**values | {"set": _still_settings(values["set"])})
        except (ValueError, TypeError, KeyError):
            pass
        raise EmemeError(f"{path}: was not made by this recipe, so it is not replaced; move it away, and run stage 1")

    def save(self, data: Path) -> None:
        write_json(data / FILE, asdict(self))

    def changed(self, arguments: argparse.Namespace, known: dict[str, Setting] = KNOWN) -> Self:
        """Return these options with those that were typed in their place. Settings add up."""
        names = {each.name for each in fields(self)}
        typed = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
        settings = anchored_paths(checked(dict(typed.pop("set", [])), "--set", known), Path())
        return replace(self, **typed, set=self.set | settings)

    def command_line(self) -> str:
        words = []
        for corpus in self.corpus:
            words += ["--corpus", corpus]
        for key, value in self.set.items():
            words += ["--set", f"{key}={as_typed(value)}"]
        for name, value in asdict(self).items():
            if value and name not in ("recipe", "corpus", "set"):
                words.append(f"--{name.replace('_', '-')}")
                if value is not True:
                    words.append(as_typed(value))
        return shlex.join(words)


def _still_settings(saved: Settings) -> Settings:
    for key in sorted(saved.keys() & FORMER_SETTINGS):
        say(f"note: the last run's {key} is left out, since it is now the constant {FORMER_SETTINGS[key]:g}")
    return {key: value for key, value in saved.items() if key not in FORMER_SETTINGS}


def as_typed(value: Any) -> str:
    """Write a value as the command line takes it."""
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
