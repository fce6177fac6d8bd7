"""Every setting with its default and its valid values. `conf/`, `--config` and `--set` change them."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from ememe.errors import EmemeError, unknown

Settings = dict[str, Any]  # flat, as in {"hmm.states": 5}


class Setting(NamedTuple):
    default: Any
    limits: tuple[float, float] | None = None
    choices: tuple[str, ...] | None = None


SHARE = (0, 1)
KNOWN: dict[str, Setting] = {
    # What a protocol selects and how it splits
    "split.subset": Setting(""),
    "split.by": Setting("auto", choices=("auto", "speaker", "listed", "group", "balanced")),
    "split.speakers": Setting([]),
    "split.test_group": Setting(""),
    "split.folds": Setting(5, (2, 1000)),
    "split.balance": Setting(["gender", "label"]),
    "split.splice": Setting(False),
    "labels.layer": Setting("votes"),
    "labels.rule": Setting("majority", choices=("majority", "valence", "amen", "given")),
    "labels.classes": Setting({}),
    "labels.silence_competes": Setting(False),
    "labels.majority": Setting(0.5, SHARE),
    "labels.minority": Setting(1 / 3, SHARE),
    "labels.purity": Setting(0.9, SHARE),
    "labels.neutral_short": Setting(0.6, SHARE),
    "labels.neutral_long": Setting(0.7, SHARE),
    "words.source": Setting("corpus", choices=("corpus", "align", "transcribe")),
    "words.aligner": Setting("facebook/wav2vec2-base-960h"),
    "words.transcriber": Setting("openai/whisper-base"),
    "score.levels": Setting(["unit"]),
    # Reading a corpus
    "corpus.channel": Setting("h"),
    "corpus.speakers": Setting(""),
    "corpus.pauses": Setting(""),
    "corpus.boundaries": Setting(""),
    "corpus.ctm": Setting(""),
    "corpus.label_tier": Setting("emotion"),
    "corpus.word_tier": Setting("words"),
    "corpus.unknown_speakers": Setting(False),
    "corpus.language": Setting("english"),
    "corpus.licence": Setting("as the corpus's owner gives it"),
    "corpus.url": Setting(""),
    "synthetic.size": Setting(1.0, (0.01, 1000)),
    # Units
    "word.min_length": Setting(0.0, (0, 10)),
    "chunk.pause": Setting(0.5, (0, 10)),
    "pause.min_pause": Setting(0.5, (0, 10)),
    "vad.min_pause": Setting(0.3, (0.2, 1)),
    "vad.max_length": Setting(15.0, (1, 600)),
    "fixed.remainder": Setting("join", choices=("join", "drop")),
    "episode.window": Setting(1.0, (0.2, 10)),
    "episode.hop": Setting(0.25, (0.05, 10)),
    "episode.snap": Setting(True),
    # Training
    "bow.stemmer": Setting("snowball", choices=("snowball", "lovins", "none")),
    "bow.min_count": Setting(2, (1, 1e6)),
    "bow.max_words": Setting(5000, (1, 1e6)),
    "bow.positions": Setting(False),
    "train.seed": Setting(0, (0, 2**31)),
    "train.speed_change": Setting(0.0, (0, 0.3)),
    "train.min_confidence": Setting(0.0, SHARE),
    "dmnb.bins": Setting(10, (2, 255)),
    "dmnb.passes": Setting(10, (1, 1000)),
    "dmnb.balanced": Setting(True),
    "nb.balanced": Setting(True),
    "cfs-nb.balanced": Setting(True),
    "late-fusion.balanced": Setting(True),
    "svm.cost": Setting(0.001, (1e-9, 1e6)),
    "svm.balanced": Setting(True),
    "svm.smote": Setting(False),
    "linear.alpha": Setting(0.0, (0, 1e6)),
    "linear.balanced": Setting(True),
    "gmm.gaussians": Setting(16, (1, 4096)),
    "gmm.iterations": Setting(20, (1, 1000)),
    "hmm.states": Setting(3, (1, 100)),
    "hmm.gaussians": Setting(8, (1, 1024)),
    "hmm.iterations": Setting(20, (1, 1000)),
}
DEFAULTS: Settings = {key: setting.default for key, setting in KNOWN.items()}
TABLES = ("corpus.speakers", "corpus.pauses", "corpus.boundaries", "corpus.ctm")
_MODELS = ("words.aligner", "words.transcriber")
_LISTED = {"score.levels": ("unit", "word", "time"), "split.balance": ("gender", "group", "label")}


def checked(values: dict[str, Any], origin: str) -> Settings:
    """Flatten TOML's sections and check every value."""
    flat: Settings = {}
    for key, value in values.items():
        is_section = isinstance(value, dict) and key not in KNOWN
        flat |= {f"{key}.{name}": inner for name, inner in value.items()} if is_section else {key: value}
    for key, value in flat.items():
        if key not in KNOWN:
            near = [name for name in KNOWN if section_of(name) == section_of(key)]
            raise EmemeError(f"{origin}: {unknown('setting', key, near or KNOWN)}")
        default, limits, choices = KNOWN[key]
        if isinstance(default, float) and type(value) is int and abs(value) < 1e300:
            flat[key] = value = float(value)
        if type(value) is not type(default):
            raise EmemeError(f"{origin}: {key} = {value!r} should be like its default, {default!r}")
        if limits and not limits[0] <= value <= limits[1]:
            raise EmemeError(f"{origin}: {key} = {value!r} should lie between {limits[0]:g} and {limits[1]:g}")
        if choices and value not in choices:
            raise EmemeError(f"{origin}: {key} = {value!r} should be one of {', '.join(choices)}")
        if key in _LISTED and not all(item in _LISTED[key] for item in value):
            raise EmemeError(f"{origin}: {key} = {value!r} may hold {', '.join(_LISTED[key])}")
        if key == "split.speakers" and not all(isinstance(item, str) for item in value):
            raise EmemeError(f'{origin}: {key} lists each fold as text, as in ["03 08", "09 10"]')
        if key == "labels.classes" and not all(isinstance(item, str) for item in value.values()):
            raise EmemeError(f"{origin}: {key} maps each label to the name of its class")
    return flat


def section_of(key: str) -> str:
    return key.partition(".")[0]


def within(settings: Settings, *sections: str) -> Settings:
    return {key: value for key, value in sorted(settings.items()) if section_of(key) in sections}


def anchored_paths(settings: Settings, folder: Path) -> Settings:
    """With the files and model folders that settings name made absolute, counting from `folder`."""
    places = {key: folder / os.path.expanduser(settings[key]) for key in TABLES + _MODELS if settings.get(key)}
    return settings | {key: os.path.abspath(path) for key, path in places.items() if key in TABLES or path.is_dir()}
