"""An encoder's spec, which is all that decides its features, and finding the files that fit a spec."""

import hashlib
import json
import os
import time
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from ememe.audio import HOP, RATE
from ememe.audio.samples import SPEECH_DB
from ememe.errors import EmemeError
from ememe.files import content_digest, user_cache, write_text
from ememe.pretrained import CONFIG, PREPROCESSOR, is_folder, is_pickled, model_folder, read_config, weight_files

VERSION = 2  # raise it whenever a network's values change: built networks are then built again
LAYOUT = 2  # raise it when a built network gains an output, and its values stay
LONGEST_PIECE = 15 * RATE  # longer units run in equal pieces, so that attention's cost grows linearly
WAVEFORM_MODELS = ("wav2vec2", "wav2vec2-conformer", "hubert", "wavlm", "data2vec-audio", "unispeech", "unispeech-sat")
# These say where and how a configuration was saved, or repeat in 16,000 numbers what is computed from the rest.
_UNUSED_KEYS = ("_name_or_path", "transformers_version", "mel_filters")


@dataclass(frozen=True)
class EncoderSpec:
    """The files, depth and precision of an encoder. It names no folder, so it is the same wherever the files are."""

    revision: str | None  # the commit on the hub; None for a folder
    weights: dict[str, str]  # the SHA-256 of each file, by its name
    configs: dict[str, dict[str, Any]]  # the model's and the preprocessor's, by their files' names
    depth: int  # how many layers run
    precision: str  # int8 or float32
    version: int = VERSION
    level: float | None = SPEECH_DB  # in dB, that every unit is brought to; None keeps the recording's own

    @cached_property
    def key(self) -> str:
        """A short digest, to name its folders. The level changes no file."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "level"}
        return hashlib.sha256(json.dumps([LAYOUT, values], sort_keys=True).encode()).hexdigest()[:16]

    def __hash__(self) -> int:
        return hash(self.key)

    @property
    def config(self) -> dict[str, Any]:
        return self.configs["config.json"]

    @property
    def is_whisper(self) -> bool:
        return self.config["model_type"] == "whisper"

    @property
    def width(self) -> int:
        return self.config["d_model" if self.is_whisper else "hidden_size"]

    @property
    def longest_piece(self) -> int:
        """The most samples that run at once. A Whisper has a position for each two frames."""
        if self.is_whisper:
            return min(LONGEST_PIECE, 2 * HOP * self.config["max_source_positions"])
        return LONGEST_PIECE


def describe(source: str, depth: int | None, precision: str) -> EncoderSpec:
    """Return the spec of the model that `source` names now. Only Whisper has a choice of `precision`."""
    folder = model_folder(source)
    configs = _read_configs(folder)
    config = configs["config.json"]
    layers = _count_layers(source, config)
    if depth is not None and not 1 <= depth <= layers:
        raise EmemeError(f"{source}: has layers 1 to {layers}, so it cannot be cut after layer {depth}")
    if config["model_type"] != "whisper":
        model_folder(source, [PREPROCESSOR])
        precision = "float32"
    return EncoderSpec(
        revision=None if is_folder(source) else folder.name,
        weights={name: file_digest(folder / name) for name in weight_files(folder)},
        configs=configs,
        depth=depth or layers,
        precision=precision,
    )


def verified_folder(source: str, spec: EncoderSpec) -> Path:
    """Return the folder that holds just the weights and configuration of `spec`, fetching its revision if need be."""
    folder = model_folder(source, [(name,) for name in spec.weights], spec.revision)
    configs = _read_configs(folder)
    changed = [name for name in {*configs, *spec.configs} if configs.get(name) != spec.configs.get(name)]
    changed += [name for name, digest in spec.weights.items() if file_digest(folder / name) != digest]
    if not any(map(is_pickled, spec.weights)):  # pickled files are loaded by name, even where others came since
        changed += [name for name in weight_files(folder) if name not in spec.weights]
    if changed:
        raise EmemeError(
            f"{folder}: is not the encoder that the features were made with ({', '.join(sorted(changed))} changed);"
            " put the earlier files back, or run the recipe again from stage 3"
        )
    return folder


def _read_configs(folder: Path) -> dict[str, dict[str, Any]]:
    configs = {}
    for name in (*CONFIG, *PREPROCESSOR):
        if (folder / name).is_file():
            configs[name] = _used_config(folder / name, file_digest(folder / name))
    return configs


@cache
def _used_config(path: Path, digest: str) -> dict[str, Any]:
    """Read a configuration once for each `digest`, since parsing it takes as long as encoding a short clip."""
    return {key: value for key, value in read_config(path).items() if key not in _UNUSED_KEYS}


def _count_layers(source: str, config: dict[str, Any]) -> int:
    """Return the number of layers, after checking that the configuration gives all that is used."""
    kind = config.get("model_type")
    if kind == "whisper":
        sizes = ["encoder_layers", "d_model", "encoder_attention_heads", "encoder_ffn_dim", "num_mel_bins"]
        sizes.append("max_source_positions")
        if config.get("activation_function", "gelu") != "gelu":
            raise EmemeError(f"{source}: its activation is {config['activation_function']}, and Whisper's is gelu")
    elif kind in WAVEFORM_MODELS:
        sizes = ["num_hidden_layers", "hidden_size"]
    else:
        raise EmemeError(f"{source}: is a {kind} model; supported are whisper, {', '.join(WAVEFORM_MODELS)}")
    for size in sizes:
        if not isinstance(config.get(size), int) or config[size] < 1:
            raise EmemeError(f"{source}: its config.json gives no valid {size}; download the model again")
    return config[sizes[0]]


# Hashing weights is slow, so their digests are kept in the user's cache. Everything works without it.

SETTLED_SECONDS = 2  # file times can be this coarse, so a younger file could change again without showing it
SMALL_FILE_BYTES = 1_000_000  # such a file is hashed as quickly as its digest is looked up


def file_digest(path: Path) -> str:
    """Return a file's SHA-256. It is remembered for as long as the file keeps its size and times."""
    status = path.stat()
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return content_digest(path)
    return _remembered_digest(path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)


@cache
def _remembered_digest(path: Path, size: int, modified: int, changed: int) -> str:
    if size < SMALL_FILE_BYTES:
        return content_digest(path)
    key = hashlib.sha256(os.fsencode(f"{path} {size} {modified} {changed}")).hexdigest()
    note = user_cache() / "digests" / key
    with suppress(OSError, ValueError):
        remembered = bytes.fromhex(note.read_text())
        if len(remembered) == hashlib.sha256().digest_size:
            return remembered.hex()
    digest = content_digest(path)
    with suppress(OSError):
        write_text(note, digest)
    return digest
