"""The options of `run.sh` and of every numbered script, and how a later run takes them up."""

import argparse
import os
import shlex
import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from ememe.config import DEFAULTS, anchored_paths, checked
from ememe.errors import EmemeError
from ememe.features.names import anchored
from ememe.files import read_json, write_json
from ememe.settings import Settings

SYNTHETIC = "synthetic"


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

    @classmethod
    def saved(cls, data: Path) -> Self | None:
        path = data / "options.json"
        try:
            return cls(**read_json(path)) if path.is_file() else None
        except (ValueError, TypeError):
            raise EmemeError(f"{path}: is damaged; run again from --stage 1") from None

    def save(self, data: Path) -> None:
        write_json(data / "options.json", asdict(self))

    def changed(self, arguments: argparse.Namespace) -> Self:
        given = {f.name: value for f in fields(self) if (value := getattr(arguments, f.name, None)) is not None}
        if given.keys() & {"protocol", "units", "feats", "models", "norm"}:
            given.setdefault("export", "")  # it named one of the earlier experiments
        given["set"] = self.set | anchored_paths(checked(dict(given.get("set", [])), "--set"), Path())
        return replace(self, **given)

    def as_typed(self) -> str:
        words = [word for corpus in self.corpus for word in ("--corpus", corpus)]
        words += [word for key, value in self.set.items() for word in ("--set", f"{key}={shown(value)}")]
        for name, value in asdict(self).items():
            if value and name not in ("recipe", "corpus", "set"):
                words += [f"--{name.replace('_', '-')}"] + [shown(value)] * (value is not True)
        return shlex.join(words)


def shown(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value))
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)


def _path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text)) if text else ""


def _corpus(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("is empty; give a path, or synthetic")
    return text if text == SYNTHETIC else _path(text)


def _names(text: str) -> list[str]:
    words = [part for word in text.split() for part in ([word] if "hf:" in word else word.split(",")) if part]
    if not words:
        raise argparse.ArgumentTypeError("is empty; give one name or more")
    return list(dict.fromkeys(words))


def _feature_sets(text: str) -> list[str]:
    is_one_folder = text.startswith("hf:") and os.path.isdir(text[3:])  # its path may hold spaces
    return [anchored(feats) for feats in ([text] if is_one_folder else _names(text))]


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number, 1 or more")
    return int(text)


def _setting(text: str) -> tuple[str, Any]:
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should be like hmm.states=5")
    if isinstance(DEFAULTS.get(key, ""), str):
        return key, value.strip("\"'")
    if isinstance(DEFAULTS[key], list) and not value.startswith("["):
        return key, value.replace(",", " ").split()
    try:
        return key, tomllib.loads(f"value = {value.lower() if value.isalpha() else value}")["value"]
    except ValueError:
        return key, value  # `checked` says what it should be like


def add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--corpus", type=_corpus, action="append", metavar="PATH|synthetic", help="repeat it to train on several")
    add("--protocol", type=_names, metavar="NAME", help="from the recipe's conf/recipe.toml")
    add("--units", type=_names, metavar='"A B"', help="utterance turn chunk word word3 vad pause fixedN ememe episode")
    add("--test-units", type=_names, metavar='"A B"', help="test each model on these too")
    add(
        "--feats", type=_feature_sets, metavar='"A B"', help="mfcc is09 batliner emovoice bow whisper-base hf:MODEL a+b"
    )
    add("--models", type=_names, metavar='"A B"', help="dmnb nb cfs-nb late-fusion svm linear gmm hmm")
    add("--norm", type=_names, metavar="train|partition|speaker", help="whose statistics standardise the test side")
    add("--config", type=_path, metavar="FILE", help="settings and experiments, in TOML")
    add("--set", type=_setting, action="append", metavar="KEY=VALUE", help="one setting; see docs/settings.md")
    add("--folds", type=_path, metavar="FILE", help="a table with the columns speaker and fold")
    add("--test-corpus", type=_path, metavar="PATH", help="train on all of --corpus, and test on this")
    add("--class-map", type=_path, metavar="FILE", help="a table with the columns label and class")
    add("--export", metavar="EXPERIMENT", help="what stage 7 exports, as results.csv names it")
    add("--allow-pipes", action="store_true", default=None, help="run the commands in a wav.scp")
    add("--nj", type=_count, metavar="N", help="jobs at once (default: as cores, memory and the work allow)")
    add("--cmd", metavar="LAUNCHER", help='such as "run_slurm.py --mem 4G" (default: from cmd.sh)')
    add("--recipe", type=_path, help=argparse.SUPPRESS)
    add("--first-stage", type=int, help=argparse.SUPPRESS)
