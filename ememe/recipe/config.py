"""Every setting with its default, and how `conf/recipe.toml`, `--config` and `--set` are read and checked."""

import math
import os
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ememe.audio.augmentation import EFFECTS
from ememe.corpora.labels import rules
from ememe.errors import EmemeError, unknown
from ememe.formats.text import read_text
from ememe.recognition.storage import PART_SETTINGS
from ememe.settings import SHARE, Setting, Settings, section_of

_GENERAL: dict[str, Setting] = {
    # What a protocol selects and how it splits
    "split.subset": Setting(""),
    "split.by": Setting("auto", choices=("auto", "speaker", "listed", "group", "balanced")),
    "split.speakers": Setting([]),
    "split.test_group": Setting(""),
    "split.folds": Setting(5, (2, 1000)),
    "split.balance": Setting(["gender", "label"], choices=("gender", "group", "label")),
    "split.splice": Setting(False),
    "split.conversation": Setting(False),
    "labels.layer": Setting("votes"),
    "labels.rule": Setting("majority", choices=("majority", "valence", "amen", "given")),
    "labels.classes": Setting({}),
    "labels.silence_competes": Setting(False),
    "words.source": Setting("corpus", choices=("corpus", "align", "transcribe")),
    "score.levels": Setting(["unit"], choices=("unit", "word", "time")),
    # Reading a corpus
    "corpus.targets": Setting([]),
    "corpus.columns": Setting(""),
    "corpus.pattern": Setting(""),
    "corpus.audio": Setting(""),
    "corpus.rows": Setting(""),
    "corpus.codes": Setting({}),
    "corpus.gaps": Setting([]),
    "corpus.not_gaps": Setting([]),
    "corpus.skip_unreadable": Setting(False),
    "corpus.channel": Setting("h"),
    "corpus.speakers": Setting(""),
    "corpus.pauses": Setting(""),
    "corpus.boundaries": Setting(""),
    "corpus.ctm": Setting(""),
    "corpus.label_tier": Setting("emotion"),
    "corpus.word_tier": Setting("words"),
    "corpus.unknown_speakers": Setting(False),
    "corpus.numbered_speakers": Setting("auto", choices=("auto", "people", "per_file")),
    "corpus.unrelated_speakers": Setting(False),
    "corpus.numbers_are_classes": Setting(False),
    "corpus.encoding": Setting(""),
    "corpus.name": Setting(""),
    "corpus.language": Setting(""),
    "corpus.licence": Setting("as the corpus's owner gives it"),
    "corpus.url": Setting(""),
    "synthetic.size": Setting(1.0, (0.01, 1000)),
    # Training
    "train.seed": Setting(0, (0, 2**31)),
    "train.speed_change": Setting(0.0, (0, 0.3)),
    "train.augment": Setting([], choices=tuple(EFFECTS)),
    "train.copies": Setting(2, (1, 100)),
    "train.shares": Setting(False),
    "train.min_confidence": Setting(0.0, SHARE),
    "train.start_from": Setting(""),
}
KNOWN = _GENERAL | PART_SETTINGS
DEFAULTS: Settings = {key: setting.default for key, setting in KNOWN.items()}
FILE_SETTINGS = ("corpus.speakers", "corpus.pauses", "corpus.boundaries", "corpus.ctm")  # each names a file
_PRETRAINED = ("words.aligner", "words.transcriber")  # each names a folder, or a model on the hub
# These are constants of the papers' rules. Stamps and saved options of ememe 0.3 and earlier name them as settings.
FORMER_SETTINGS = {
    "labels.majority": rules.MAJORITY,
    "labels.minority": rules.MINORITY,
    "labels.purity": rules.PURITY,
    "labels.neutral_short": rules.NEUTRAL_SHORT,
    "labels.neutral_long": rules.NEUTRAL_LONG,
}

CHOICES = ("protocol", "units", "test_units", "feats", "models", "norm")
Study = dict[str, list[str]]  # some of CHOICES; every valid combination is an experiment


@dataclass
class Conf:
    """A recipe's `conf/recipe.toml`, or a user's `--config` file, which has the same form."""

    settings: Settings = field(default_factory=dict)
    protocols: dict[str, Settings] = field(default_factory=dict)
    defaults: Study = field(default_factory=dict)  # for whatever the command line or a study leaves open
    experiments: list[Study] = field(default_factory=list)

    def add_studies(self, other: Conf) -> None:
        """Take over another file's protocols, defaults and experiments."""
        for name, settings in other.protocols.items():
            self.protocols[name] = self.protocols.get(name, {}) | settings
        self.defaults |= other.defaults
        if other.experiments or other.defaults.keys() - {"protocol"}:
            self.experiments = other.experiments


def read_conf(path: Path, known: dict[str, Setting] = KNOWN) -> Conf:
    """Read a TOML file, and check its settings against the `known` ones."""
    try:
        values = tomllib.loads(read_text(path))
        protocols = {name: checked(own, str(path)) for name, own in values.pop("protocols", {}).items()}
        defaults = _study(values.pop("defaults", {}), path)
        experiments = [_study(study, path) for study in values.pop("experiments", [])]
    except ValueError as error:
        raise EmemeError(f"{path}: is no valid TOML: {error}") from None
    except AttributeError, TypeError:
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


def checked(values: dict[str, Any], origin: str, known: dict[str, Setting] = KNOWN) -> Settings:
    """Flatten TOML's sections and check every value. `origin` names where they came from, for errors."""
    flat: Settings = {}
    for key, value in values.items():
        if isinstance(value, dict) and key not in known:
            flat |= {f"{key}.{name}": inner for name, inner in value.items()}
        else:
            flat[key] = value
    return {key: _checked_value(key, value, origin, known) for key, value in flat.items()}


def _checked_value(key: str, value: Any, origin: str, known: dict[str, Setting]) -> Any:
    if key not in known:
        same_section = [name for name in known if section_of(name) == section_of(key)]
        raise EmemeError(f"{origin}: {unknown('setting', key, same_section or known)}")
    default, limits, choices = known[key]
    if isinstance(default, float) and type(value) is int and abs(value) < 1e300:
        value = float(value)
    if type(value) is not type(default):
        raise EmemeError(f"{origin}: {key} = {value!r} should be like its default, {default!r}")
    if limits and not limits[0] <= value <= limits[1]:
        raise EmemeError(f"{origin}: {key} = {value!r} should lie between {limits[0]:g} and {limits[1]:g}")
    if choices and isinstance(value, list):
        if not all(item in choices for item in value):
            raise EmemeError(f"{origin}: {key} = {value!r} may hold {', '.join(choices)}")
    elif choices and value not in choices:
        raise EmemeError(f"{origin}: {key} = {value!r} should be one of {', '.join(choices)}")
    if key == "split.speakers" and not all(isinstance(item, str) for item in value):
        raise EmemeError(f'{origin}: {key} lists each fold as text, as in ["03 08", "09 10"]')
    if key == "corpus.targets" and not all(isinstance(item, str) and item for item in value):
        raise EmemeError(f'{origin}: {key} lists the names of columns, as in ["arousal", "valence"]')
    if key == "labels.classes" and not _is_table_of_texts(value):
        raise EmemeError(f"{origin}: {key} maps each label to the name of its class")
    if key == "corpus.codes" and not all(map(_is_table_of_texts, value.values())):
        raise EmemeError(f'{origin}: {key} has a table for each column, as in label = {{ A = "anger", N = "neutral" }}')
    if key == "corpus.encoding" and value and not _is_encoding(value):
        raise EmemeError(f"{origin}: {key} = {value!r} should name an encoding, such as cp1252, gbk or shift_jis")
    return value


def _is_table_of_texts(value: Any) -> bool:
    return isinstance(value, dict) and all(isinstance(item, str) for item in value.values())


def _is_encoding(name: str) -> bool:
    try:
        "a".encode(name)
    except LookupError, ValueError:
        return False
    return True


def anchored_paths(settings: Settings, folder: Path) -> Settings:
    """Make the files and model folders that settings name absolute, counting from `folder`."""
    anchored = dict(settings)
    for key in (*FILE_SETTINGS, "corpus.audio", *_PRETRAINED):
        if settings.get(key):
            path = folder / os.path.expanduser(settings[key])
            if key not in _PRETRAINED or path.is_dir():
                anchored[key] = os.path.abspath(path)
    if start := settings.get("train.start_from"):  # it may also be the name of a ready model
        path = folder / os.path.expanduser(start)
        if (path / "model.json").is_file():
            anchored["train.start_from"] = os.path.abspath(path)
    return anchored


def without_constants(settings: Settings) -> Settings:
    """Leave out the former settings that have their constant's value. One with another value made other labels."""

    def is_constant(key: str) -> bool:
        return key in FORMER_SETTINGS and math.isclose(settings[key], FORMER_SETTINGS[key], abs_tol=rules.EPSILON)

    return {key: value for key, value in settings.items() if not is_constant(key)}


def as_typed(value: Any) -> str:
    """Write a value as the command line takes it."""
    if isinstance(value, list):
        return " ".join(map(str, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return f"{value:g}"
    return str(value)
