"""A recipe's `conf/recipe.toml`, and a user's `--config` file, which has the same form."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, unknown
from ememe.formats.text import read_text
from ememe.recipe.config import KNOWN, anchored_paths, checked
from ememe.settings import Setting, Settings

CHOICES = ("protocol", "units", "test_units", "feats", "models", "norm")
Study = dict[str, list[str]]  # some of CHOICES; every valid combination is an experiment


@dataclass
class Conf:
    settings: Settings = field(default_factory=dict)
    protocols: dict[str, Settings] = field(default_factory=dict)
    defaults: Study = field(default_factory=dict)  # for whatever the command line or a study leaves open
    experiments: list[Study] = field(default_factory=list)

    def add_studies(self, other: "Conf") -> None:
        """Take over another file's protocols, defaults and experiments."""
        for name, settings in other.protocols.items():
            self.protocols[name] = self.protocols.get(name, {}) | settings
        self.defaults |= other.defaults
        if other.experiments or other.defaults.keys() - {"protocol"}:
            self.experiments = other.experiments


def read_conf(path: Path, known: dict[str, Setting] = KNOWN) -> Conf:
    try:
        values = tomllib.loads(read_text(path))
        protocols = {name: checked(own, str(path)) for name, own in values.pop("protocols", {}).items()}
        defaults = _study(values.pop("defaults", {}), path)
        experiments = [_study(study, path) for study in values.pop("experiments", [])]
    except ValueError as error:
        raise EmemeError(f"{path}: is no valid TOML: {error}") from None
    except (AttributeError, TypeError):
        raise EmemeError(f"{path}: needs [defaults], [protocols.NAME] and [[experiments]] as in conf/") from None
    return Conf(anchored_paths(checked(values, str(path), known), path.parent), protocols, defaults, experiments)


def _study(values: dict[str, Any], path: Path) -> Study:
    study = {}
    for key, value in values.items():
        if key not in CHOICES:
            raise EmemeError(f"{path}: {unknown('key', key, CHOICES)}")
        text = value if isinstance(value, str) else " ".join(value)
        study[key] = text.split()
    return study
