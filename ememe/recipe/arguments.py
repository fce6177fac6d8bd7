"""The command line of `run.sh` and of every numbered script, and the options that a later run takes up."""

import argparse
import os
import shlex
import tomllib
from dataclasses import asdict, dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Self

from ememe.errors import EmemeError, note
from ememe.features.encoders.encoder import PREFIX
from ememe.features.registry import FEATURE_SETS, anchored
from ememe.files import read_json, write_json
from ememe.models import MODELS
from ememe.recipe.config import FORMER_SETTINGS, KNOWN, anchored_paths, as_typed, checked
from ememe.segmenters.units.registry import UNITS
from ememe.settings import Parser, Setting, Settings

SYNTHETIC = "synthetic"
_SAVED = "options.json"  # in the data folder


@dataclass
class Options:
    """What the user asked of a run. An empty value leaves the choice to the recipe."""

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
        path = data / _SAVED
        if not path.exists():
            return None
        try:
            values = read_json(path)
            if values["recipe"]:
                return cls(**values | {"set": _without_former(values["set"])})
        except ValueError, TypeError, KeyError:
            pass
        raise EmemeError(f"{path}: was not made by this recipe, so it is not replaced; move it away, and run stage 1")

    def save(self, data: Path) -> None:
        write_json(data / _SAVED, asdict(self))

    def changed(self, arguments: argparse.Namespace, known: dict[str, Setting] = KNOWN) -> Self:
        """Return these options with those that were typed in their place. Settings add up."""
        names = {each.name for each in fields(self)}
        typed = {name: value for name, value in vars(arguments).items() if name in names and value is not None}
        settings = anchored_paths(checked(dict(typed.pop("set", [])), "--set", known), Path())
        return replace(self, **typed, set=self.set | settings)

    def command_line(self) -> str:
        """Write the options as the user would type them."""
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


def _without_former(saved: Settings) -> Settings:
    """Leave out the saved settings that have since become constants."""
    for key in sorted(saved.keys() & FORMER_SETTINGS):
        note(f"the last run's {key} is left out, since it is now the constant {FORMER_SETTINGS[key]:g}")
    return {key: value for key, value in saved.items() if key not in FORMER_SETTINGS}


def step_parser(description: str | None, with_exp: bool = False) -> argparse.ArgumentParser:
    """Make a numbered script's parser, with its folders and all the options of `run.sh`."""
    parser = Parser(description=description, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=folder, help="the recipe's data folder")
    if with_exp:
        parser.add_argument("exp", type=folder, help="the recipe's exp folder")
    _add_options(parser)
    return parser


def refuse_other_options(arguments: argparse.Namespace, *allowed: str) -> None:
    """Refuse the recipe's options that a script has no use for when it works on a data directory by itself."""
    for name, value in vars(arguments).items():
        if value not in (None, False) and name not in ("data", "exp", *allowed):
            raise EmemeError(f"--{name.replace('_', '-')} has no effect on a single data directory; leave it out")


def _add_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument

    def add_setting(option: str, key: str, metavar: str, meaning: str) -> None:
        add(option, type=lambda text: (key, text), action=SetOne, dest="set", metavar=metavar, help=meaning)

    def add_names(option: str, metavar: str, meaning: str) -> None:
        add(option, type=_names, action=_Gather, metavar=metavar, help=meaning)

    add("--corpus", type=_corpus, action="append", metavar="PATH|synthetic", help="repeat it to train on several")
    add_setting(
        "--columns", "corpus.columns", '"label=A file=B"', "which column of your table is which; see docs/own-data.md"
    )
    add_setting(
        "--pattern", "corpus.pattern", "PATTERN", "what the names of your files hold, such as '{label}/{speaker}_*'"
    )
    add_setting("--audio", "corpus.audio", "DIR", "the folder of the audio that your table or labels name")
    add_names("--protocol", "NAME", "from the recipe's conf/recipe.toml")
    add_names("--units", '"A B"', " ".join([*UNITS, "fixedN"]))
    add_names("--test-units", '"A B"', "test each model on these too")
    known_sets = " ".join([*FEATURE_SETS, "hf:MODEL", "a+b"])
    add("--feats", type=_feature_sets, action=_Gather, metavar='"A B"', help=known_sets)
    add_names("--models", '"A B"', " ".join(MODELS))
    add("--target", type=_targets, action=SetOne, dest="set", metavar='"A B"', help="columns of numbers to learn")
    add_setting(
        "--start-from", "train.start_from", "ready|ready-large|DIR", "a model to build on, if you have few labels"
    )
    add_names("--norm", "train|partition|speaker", "whose statistics standardise the test side")
    add("--config", type=_path, metavar="FILE", help="settings and experiments, in TOML")
    add("--set", type=parse_setting, action=SetOne, metavar="KEY=VALUE", help="one setting; see docs/settings.md")
    add("--folds", type=_path, metavar="FILE", help="a table with the columns speaker and fold")
    add("--test-corpus", type=_path, metavar="PATH", help="train on all of --corpus, and test on this one")
    add("--class-map", type=_path, metavar="FILE", help="a table with the columns label and class")
    add("--export", metavar="EXPERIMENT", help="what stage 7 exports, as results.csv names it, or `best`")
    add("--allow-pipes", action="store_true", default=None, help="run the commands in a wav.scp")
    add("--nj", type=_count, metavar="N", help="jobs at once (default: as cores, memory and the work allow)")
    add("--cmd", metavar="LAUNCHER", help='such as "run_slurm.py --mem 4G" (default: from cmd.sh)')
    add("--recipe", type=_path, help=argparse.SUPPRESS)
    add("--first-stage", type=int, action=FirstStage, help=argparse.SUPPRESS)


class _Gather(argparse.Action):
    """Adds names to those that the option has given before."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, names: Any, option: str | None = None) -> None:
        setattr(namespace, self.dest, parser.gathered(self.dest, names))


class SetOne(argparse.Action):
    """Gives a setting its one value, or adds to its list, under whichever option."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, pair: Any, option: str | None = None) -> None:
        key, value = pair
        are_lists = isinstance(value, list) and isinstance(parser.given.get(key, []), list)
        value = parser.gathered(key, value) if are_lists else parser.once(key, value)
        namespace.set = [*(namespace.set or []), (key, value)]


class FirstStage(argparse.Action):
    """run.sh puts this between its own options and the user's, which override them as in Kaldi."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, stage: Any, option: str | None = None) -> None:
        parser.given.clear()
        namespace.first_stage = stage


def folder(text: str) -> Path:
    """Make a typed folder absolute, since jobs run from elsewhere."""
    return Path(os.path.abspath(text))


def _path(text: str) -> str:
    return os.path.abspath(os.path.expanduser(text)) if text else ""


def _corpus(text: str) -> str:
    if not text:
        raise argparse.ArgumentTypeError("is empty; give a path, or synthetic")
    return text if text == SYNTHETIC else _path(text)


def _names(text: str) -> list[str]:
    """Split names at spaces and commas. A comma may be part of an encoder's folder."""
    words = []
    for word in text.split():
        words += [word] if PREFIX in word else [part for part in word.split(",") if part]
    if not words:
        raise argparse.ArgumentTypeError("is empty; give one name or more")
    return list(dict.fromkeys(words))


def _feature_sets(text: str) -> list[str]:
    if text.startswith(PREFIX) and os.path.isdir(text.removeprefix(PREFIX)):  # one folder, whose path may hold spaces
        return [anchored(text)]
    return [anchored(feats) for feats in _names(text)]


def _targets(text: str) -> tuple[str, list[str]]:
    """Turn --target into the setting that it stands for. Commas part names that hold spaces."""
    names = [name.strip() for name in text.split(",")] if "," in text else text.split()
    return "corpus.targets", list(dict.fromkeys(filter(None, names)))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} should be a whole number, 1 or more")
    return int(text)


def parse_setting(text: str, known: dict[str, Setting] = KNOWN) -> tuple[str, Any]:
    """Read the `KEY=VALUE` of --set. The value is converted to the type of that setting's default."""
    key, equals, value = (part.strip() for part in text.partition("="))
    if not equals:
        raise argparse.ArgumentTypeError(f"{text!r} should be like hmm.states=5")
    if key not in known or isinstance(known[key].default, str):
        return key, value.strip("\"'")
    if isinstance(known[key].default, list) and not value.startswith("["):
        return key, value.replace(",", " ").split()
    toml_value = value.lower() if value.isalpha() else value  # True is true
    try:
        return key, tomllib.loads(f"value = {toml_value}")["value"]
    except ValueError:
        return key, value  # `checked` says what it should be like
