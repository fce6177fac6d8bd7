"""All that decides an encoder's features, and finding the files that fit it."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError
from ememe.pretrained.cache import file_digest
from ememe.pretrained.hub import CONFIG, PREPROCESSOR, is_folder, model_folder, read_config, weight_files

VERSION = 2
WAVEFORM_MODELS = ("wav2vec2", "wav2vec2-conformer", "hubert", "wavlm", "data2vec-audio", "unispeech", "unispeech-sat")
_NOTES = ("_name_or_path", "transformers_version")  # they say only where and how a configuration was saved


@dataclass(frozen=True)
class EncoderSpec:
    """It names no folder, so it is the same wherever the same files are."""

    revision: str | None  # the commit on the hub; None for a folder
    weights: dict[str, str]  # the SHA-256 of each file, by its name
    configs: dict[str, dict[str, Any]]  # the model's and the preprocessor's, by their files' names
    depth: int  # how many layers run
    precision: str  # int8 or float32
    version: int = VERSION

    @cached_property
    def key(self) -> str:
        """A short digest, to name its folders."""
        return hashlib.sha256(json.dumps(asdict(self), sort_keys=True).encode()).hexdigest()[:16]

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
            configs[name] = {key: value for key, value in read_config(folder / name).items() if key not in _NOTES}
    return configs


def _count_layers(source: str, config: dict[str, Any]) -> int:
    """Return the number of layers, after checking that the configuration gives every size that is used."""
    kind = config.get("model_type")
    if kind == "whisper":
        sizes = ["encoder_layers", "d_model", "encoder_attention_heads", "encoder_ffn_dim", "num_mel_bins"]
    elif kind in WAVEFORM_MODELS:
        sizes = ["num_hidden_layers", "hidden_size"]
    else:
        raise EmemeError(f"{source}: is a {kind} model; supported are whisper, {', '.join(WAVEFORM_MODELS)}")
    for size in sizes:
        if not isinstance(config.get(size), int) or config[size] < 1:
            raise EmemeError(f"{source}: its config.json gives no valid {size}; download the model again")
    return config[sizes[0]]
