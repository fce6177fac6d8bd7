"""Every setting with its default, and the checks of what `conf/`, `--config` and `--set` give."""

import math
import os
from pathlib import Path
from typing import Any

from ememe.audio.augmentation import EFFECTS
from ememe.corpora.labels import rules
from ememe.errors import EmemeError, unknown
from ememe.recognition.storage import PART_SETTINGS
from ememe.settings import SHARE, Setting, Settings, section_of

GENERAL: dict[str, Setting] = {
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
    "corpus.skip_unreadable": Setting(False),
    "corpus.channel": Setting("h"),
    "corpus.speakers": Setting(""),
    "corpus.pauses": Setting(""),
    "corpus.boundaries": Setting(""),
    "corpus.ctm": Setting(""),
    "corpus.label_tier": Setting("emotion"),
    "corpus.word_tier": Setting("words"),
    "corpus.unknown_speakers": Setting(False),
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
KNOWN = GENERAL | PART_SETTINGS
DEFAULTS: Settings = {key: setting.default for key, setting in KNOWN.items()}
TABLES = ("corpus.speakers", "corpus.pauses", "corpus.boundaries", "corpus.ctm")
# These are constants of the papers' rules. Stamps and saved options of ememe 0.3 and earlier name them as settings.
FORMER_SETTINGS = {
    "labels.majority": rules.MAJORITY,
    "labels.minority": rules.MINORITY,
    "labels.purity": rules.PURITY,
    "labels.neutral_short": rules.NEUTRAL_SHORT,
    "labels.neutral_long": rules.NEUTRAL_LONG,
}
_PRETRAINED = ("words.aligner", "words.transcriber")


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
    except (LookupError, ValueError):
        return False
    return True


def without_constants(settings: Settings) -> Settings:
    """Leave out the former settings that have their constant's value. One with another value made other labels."""

    def is_constant(key: str) -> bool:
        return key in FORMER_SETTINGS and math.isclose(settings[key], FORMER_SETTINGS[key], abs_tol=rules.EPSILON)

    return {key: value for key, value in settings.items() if not is_constant(key)}


def anchored_paths(settings: Settings, folder: Path) -> Settings:
    """Make the files and model folders that settings name absolute, counting from `folder`."""
    anchored = dict(settings)
    for key in (*TABLES, "corpus.audio", *_PRETRAINED):
        if settings.get(key):
            path = folder / os.path.expanduser(settings[key])
            if key not in _PRETRAINED or path.is_dir():  # a pretrained model may also be a name on the hub
                anchored[key] = os.path.abspath(path)
    if start := settings.get("train.start_from"):  # it may also be the name of a ready model
        path = folder / os.path.expanduser(start)
        if (path / "model.json").is_file():
            anchored["train.start_from"] = os.path.abspath(path)
    return anchored
