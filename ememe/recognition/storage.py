"""A recogniser as a folder of JSON and arrays. Nothing in it is pickled, so loading runs no code."""

import hashlib
import io
import json
import os
import shutil
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from ememe import __version__
from ememe.config import DEFAULTS
from ememe.errors import EmemeError
from ememe.features import names
from ememe.files import read_json, replacing, write_json
from ememe.models import make_model
from ememe.recognition.recognizer import Recognizer

FORMAT = 1
READY = Path(__file__).parents[1] / "ready"
_FIELDS = ("unit", "feats", "model_name", "norm", "language", "vocabulary", "decoder", "card")
_ARRAYS = ("center", "scale", "priors")
_OWN_ENCODER = "hf:./encoders/"


def save(recognizer: Recognizer, folder: Path, with_encoders: bool = False) -> None:
    """`with_encoders` copies in those that came from a folder, so that the recogniser can be moved."""
    arrays = io.BytesIO()
    state = {f"model.{name}": value for name, value in recognizer.model.get_state().items()}
    np.savez(arrays, allow_pickle=False, **state, **{name: getattr(recognizer, name) for name in _ARRAYS})
    settings = {key: value for key, value in recognizer.settings.items() if not key.startswith(("corpus.", "split."))}
    described = {"format": FORMAT, "ememe": __version__, "settings": settings}
    described |= {name: getattr(recognizer, name) for name in _FIELDS}
    if with_encoders:
        described["feats"] = "+".join(_copied(part, folder) for part in names.parts(recognizer.feats))
    with replacing(folder / "arrays.npz") as temporary:
        temporary.write_bytes(arrays.getvalue())
    write_json(folder / "model.json", described | {"sha256": _checksum(described, arrays.getvalue())})


def load(folder: str | os.PathLike | None = None) -> Recognizer:
    """A recogniser that stage 7 exported. Without a folder, the ready model."""
    folder = READY if folder is None else Path(folder)
    if not (folder / "model.json").is_file():
        raise EmemeError(f"{folder}: is no model folder, since it has no model.json; stage 7 writes one to exp/final")
    try:
        described = read_json(folder / "model.json")
        if described["format"] > FORMAT:
            raise EmemeError(
                f"{folder}: has model format {described['format']}, and ememe {__version__} reads up to {FORMAT};"
                " upgrade ememe"
            )
        packed = (folder / "arrays.npz").read_bytes()
        if described.pop("sha256") != _checksum(described, packed):
            raise ValueError("its checksum does not match")
        return _restore(described, packed, folder)
    except (OSError, ValueError, KeyError, TypeError, AttributeError, MemoryError, zipfile.BadZipFile) as error:
        raise EmemeError(f"{folder}: the model is damaged ({error}); copy it again, or rerun stage 7") from None


def _restore(described: dict[str, Any], packed: bytes, folder: Path) -> Recognizer:
    with np.load(io.BytesIO(packed), allow_pickle=False) as archive:
        if sum(member.file_size for member in archive.zip.infolist()) > len(packed):
            raise ValueError("its arrays are compressed")
        arrays = dict(archive)
    recognizer = Recognizer(**{name: described[name] for name in _FIELDS}, settings=DEFAULTS | described["settings"])
    recognizer.feats = recognizer.feats.replace(_OWN_ENCODER, f"hf:{names.escaped(folder.absolute())}/encoders/")
    for name in _ARRAYS:
        setattr(recognizer, name, arrays.pop(name))
    state = {name.removeprefix("model."): value for name, value in arrays.items()}
    recognizer.model = make_model(recognizer.model_name, recognizer.settings).set_state(state)
    return recognizer


def _checksum(described: dict[str, Any], arrays: bytes) -> str:
    return hashlib.sha256(json.dumps(described).encode() + arrays).hexdigest()


def _copied(part: str, folder: Path) -> str:
    source, depth = names.encoder_source(part)
    if not part.startswith("hf:") or not Path(source).is_dir():
        return part
    target = folder / "encoders" / hashlib.sha256(source.encode()).hexdigest()[:8]
    target.mkdir(parents=True, exist_ok=True)
    for path in (*Path(source).glob("*.json"), *Path(source).glob("*.safetensors")):
        shutil.copyfile(path, target / path.name)
    return _OWN_ENCODER + target.name + (f"@{depth}" if depth else "")
