"""A recogniser as a folder of JSON and arrays. Nothing in it is pickled, so loading runs no code."""

import hashlib
import io
import json
import os
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ememe.errors import EmemeError, naming_denial, note, unknown
from ememe.features.encoders.encoder import PREFIX, Encoder
from ememe.features.featurizer import Featurizer
from ememe.features.registry import feature_settings
from ememe.features.sets import FORMAT_1_SPEC
from ememe.files import content_digest, reachable, read_json, replacing, write_json
from ememe.keywords import checks_types
from ememe.models import make_model, model_settings
from ememe.models.ridge import Regressor
from ememe.pretrained import READY, READY_MODELS, fetch
from ememe.recognition.classifier import Classifier
from ememe.recognition.recognizer import Recognizer
from ememe.segmenters import alignment, detectors, transcription
from ememe.segmenters.units.registry import unit_settings
from ememe.version import __version__

FORMAT = 2
_WORD_SETTINGS = alignment.SETTINGS | transcription.SETTINGS
PART_SETTINGS = detectors.SETTINGS | _WORD_SETTINGS | unit_settings() | feature_settings() | model_settings()
_HUB_NAME = re.compile(r"(?P<owner>\w[\w.-]*)/\w[\w.-]*(@[\w./-]+)?", re.ASCII)
_HUB_FILES = ["*.json", "*.npz", "*.npy", "*encoders/*"]
_START = "start"  # the subfolder of the model that one started from
_CLASSIFIER_ARRAYS = ("center", "scale", "priors")
_MODEL_PREFIX = "model."
_REGRESSOR_PREFIX = "regressor."
_PRIVATE_SECTIONS = ("corpus.", "split.")  # these hold paths and speakers, and prediction needs neither


def save(recognizer: Recognizer, folder: Path) -> None:
    classifier = recognizer.classifier
    if recognizer.start:
        save(recognizer.start, folder / _START)
    arrays = {_MODEL_PREFIX + name: value for name, value in classifier.model.get_state().items()}
    arrays |= {name: getattr(classifier, name) for name in _CLASSIFIER_ARRAYS}
    if classifier.regressor:
        arrays |= {_REGRESSOR_PREFIX + name: value for name, value in classifier.regressor.get_state().items()}
    packed = io.BytesIO()
    np.savez(packed, allow_pickle=False, **arrays)
    description = {
        "format": FORMAT,
        "ememe": __version__,
        "settings": {key: value for key, value in recognizer.settings.items() if not key.startswith(_PRIVATE_SECTIONS)},
        "unit": recognizer.unit,
        "feats": recognizer.feats,
        "specs": recognizer.featurizer.specs(),
        "model_name": recognizer.model_name,
        "norm": classifier.norm,
        "language": recognizer.language,
        "vocabulary": classifier.vocabulary,
        "start": content_digest(folder / _START / "model.json") if recognizer.start else "",
        "start_targets": classifier.start_targets,
        "decoder": recognizer.decoder,
        "card": recognizer.card,
    }
    with replacing(folder / "arrays.npz") as temporary:
        temporary.write_bytes(packed.getvalue())
    # Written last, so that a folder with this file is whole.
    write_json(folder / "model.json", description | {"sha256": _checksum(description, packed.getvalue())})


def model_folder(name: str) -> Path:
    """Return the folder of a ready model by its name, or of one on the hub, or else the folder that `name` is."""
    if name.startswith(PREFIX) or _is_on_hub(name):
        if not name.startswith(PREFIX):
            note(
                f"there is no folder {name} here, so it is looked for on huggingface.co; write {PREFIX}{name} to say so"
            )
        repository, _, revision = name.removeprefix(PREFIX).partition("@")
        return fetch(repository, revision or None, _HUB_FILES)
    if name not in READY_MODELS:
        if name.isidentifier() and not reachable(Path(name)).exists():
            raise unknown("model", name, [*READY_MODELS, "a folder such as exp/final", f"{PREFIX}OWNER/NAME"])
        return Path(name)
    if Path(name, "model.json").is_file() and not READY_MODELS[name].samefile(name):
        raise EmemeError(f"{name} is both a ready model and a model's folder here; give ./{name} for the folder")
    return READY_MODELS[name]


def _is_on_hub(name: str) -> bool:
    """Tell OWNER/NAME from a mistyped folder, for which nobody wants a stranger's model."""
    match = _HUB_NAME.fullmatch(name)
    return match is not None and match["owner"] != "exp" and not os.path.lexists(match["owner"])


@checks_types
def load(folder: str | os.PathLike | None = None) -> Recognizer:
    """Open a recogniser: "ready" (the default), "ready-large", a folder that stage 7 exported, or one on the hub.

    On the Hugging Face hub, that is "OWNER/NAME" or "hf:OWNER/NAME", with any "@REVISION". No code comes from it.
    """
    if isinstance(folder, str):
        folder = model_folder(folder)
    folder = READY if folder is None else Path(folder)
    if not reachable(folder / "model.json").is_file():
        raise EmemeError(f"{folder}: is no model folder, since it has no model.json; stage 7 writes one to exp/final")
    try:
        with naming_denial():
            description = read_json(folder / "model.json")
        if description["format"] > FORMAT:
            raise EmemeError(
                f"{folder}: has model format {description['format']}, and ememe {__version__} reads up to {FORMAT};"
                " upgrade ememe"
            )
        with naming_denial():
            packed = (folder / "arrays.npz").read_bytes()
        if (checksum := description.pop("sha256")) != _checksum(description, packed):
            raise ValueError("its checksum does not match")
        if description["format"] == 1:
            description = _from_format_1(description, folder)
        return replace(_restore(description, _unpack(packed), folder), checksum=checksum)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, MemoryError, zipfile.BadZipFile) as error:
        raise EmemeError(f"{folder}: the model is damaged ({error}); copy it again, or rerun stage 7") from None


def _from_format_1(description: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Format 1 had no specs, since every feature set had version 1, and it named its own encoder by a relative path."""
    encoders = Encoder(str(folder.absolute() / "encoders")).name
    feats = description["feats"].replace("hf:./encoders/", f"{encoders}/")
    settings = description["settings"] | {"speech.detector": "energy", "speech.level": False}  # there were no others
    return description | {"feats": feats, "settings": settings, "specs": [FORMAT_1_SPEC for _ in feats.split("+")]}


def _unpack(packed: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > len(packed):
            raise ValueError("its arrays are compressed")
        return dict(archive)


def _restore(description: dict[str, Any], arrays: dict[str, np.ndarray], folder: Path) -> Recognizer:
    settings = {key: setting.default for key, setting in PART_SETTINGS.items()} | description["settings"]
    featurizer = Featurizer.named(description["feats"], settings).restored(description["specs"], folder)
    model = make_model(description["model_name"], settings).set_state(_with_prefix(arrays, _MODEL_PREFIX))
    classifier = Classifier(
        model, featurizer.lexical, description["norm"], description["vocabulary"], featurizer.textual_width
    )
    for name in _CLASSIFIER_ARRAYS:
        setattr(classifier, name, arrays[name])
    if state := _with_prefix(arrays, _REGRESSOR_PREFIX):
        classifier.regressor = Regressor.from_state(state)
    start = None
    if description.get("start"):
        if content_digest(folder / _START / "model.json") != description["start"]:
            raise ValueError(f"{_START} holds another model than it started from")
        start = load(folder / _START)
        classifier.start = start.classifier
        classifier.start_targets = description.get("start_targets", [])  # up to 0.5.0, models passed on none
    return Recognizer(
        description["unit"],
        description["model_name"],
        description["language"],
        featurizer,
        classifier,
        settings,
        description["decoder"],
        description["card"],
        start,
    )


def _with_prefix(arrays: dict[str, np.ndarray], prefix: str) -> dict[str, np.ndarray]:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _checksum(description: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(description).encode() + arrays).hexdigest()
