"""The weights of Whisper's encoder, read one at a time so that memory stays small."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401 (it gives numpy the bfloat16 that safetensors asks for)
import numpy as np
from safetensors import SafetensorError, safe_open

from ememe.errors import EmemeError
from ememe.features.encoders.spec import EncoderSpec
from ememe.pretrained import is_pickled, load_pickled


class WhisperWeights(Mapping[str, np.ndarray]):
    """Checked float32 arrays for the layers of a spec, named as in the state dict of transformers' WhisperEncoder."""

    def __init__(self, folder: Path, spec: EncoderSpec) -> None:
        self._folder = folder
        self._shapes = _expected_shapes(spec.config, spec.depth)
        self._places: dict[str, tuple[Path, str]] = {}  # the file, and the key in it
        self._unpickled: dict[str, np.ndarray] = {}
        for file_name in spec.weights:
            self._add_file(folder / file_name)
        missing = [name for name in self._shapes if name not in self._places and name not in self._unpickled]
        if missing:
            raise self._damaged(f"{len(missing)} of its weights are missing, such as {missing[0]}")

    def __len__(self) -> int:
        return len(self._shapes)

    def __iter__(self) -> Iterator[str]:
        return iter(self._shapes)

    def __getitem__(self, name: str) -> np.ndarray:
        shape = self._shapes[name]
        if name in self._unpickled:
            values = self._unpickled[name]
        else:
            path, key = self._places[name]
            # The file is opened each time, since all that was read stays mapped until it closes.
            with safe_open(path, "np") as file:
                values = file.get_tensor(key).astype(np.float32, copy=False)
        if values.shape != shape:
            raise self._damaged(f"{name} has the shape {values.shape}, and config.json asks for {shape}")
        if not np.isfinite(values).all():
            raise self._damaged(f"{name} is not finite")
        return values

    def _add_file(self, path: Path) -> None:
        if is_pickled(path.name):
            for key, tensor in load_pickled(path).items():
                if _name_in_encoder(key) in self._shapes:
                    self._unpickled[_name_in_encoder(key)] = tensor.detach().float().numpy()
            return
        try:
            with safe_open(path, "np") as file:
                keys = file.keys()
        except SafetensorError as error:
            raise self._damaged(f"{path.name}: {error}") from None
        self._places |= {_name_in_encoder(key): (path, key) for key in keys}

    def _damaged(self, reason: str) -> EmemeError:
        return EmemeError(f"{self._folder}: is no whole Whisper model ({reason}); download it again")


def _name_in_encoder(key: str) -> str:
    """Drop the prefix, which depends on the class that saved the model. The decoder's weights get no name."""
    return key.partition("encoder.")[2]


def _expected_shapes(config: dict[str, Any], depth: int) -> dict[str, tuple[int, ...]]:
    width = config["d_model"]
    modules: dict[str, tuple[int, ...]] = {"conv1": (width, config["num_mel_bins"], 3), "conv2": (width, width, 3)}
    for layer in range(depth):
        for projection in ("q_proj", "k_proj", "v_proj", "out_proj"):
            modules[f"layers.{layer}.self_attn.{projection}"] = (width, width)
        modules[f"layers.{layer}.self_attn_layer_norm"] = (width,)
        modules[f"layers.{layer}.final_layer_norm"] = (width,)
        modules[f"layers.{layer}.fc1"] = (config["encoder_ffn_dim"], width)
        modules[f"layers.{layer}.fc2"] = (width, config["encoder_ffn_dim"])
    if depth == config["encoder_layers"]:
        modules["layer_norm"] = (width,)

    shapes: dict[str, tuple[int, ...]] = {"embed_positions.weight": (config["max_source_positions"], width)}
    for module, shape in modules.items():
        shapes[f"{module}.weight"] = shape
        if not module.endswith("k_proj"):
            shapes[f"{module}.bias"] = shape[:1]
    return shapes
