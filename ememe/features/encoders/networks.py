"""Getting the network of a spec: from its source, from the cache, or from a model's own copy.

Whisper runs on ONNX Runtime, except in float32 on a GPU. That, and the wav2vec 2.0 family, run on torch.
Each library is imported only where it is needed.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Protocol

import numpy as np

from ememe.errors import EmemeError
from ememe.features.encoders.onnx_network import OnnxFiles, OnnxNetwork
from ememe.features.encoders.spec import EncoderSpec, file_digest, verified_folder
from ememe.files import read_json, user_cache, write_json
from ememe.pretrained import (
    SHARD_INDEX,
    expects_gpu,
    is_local,
    is_pickled,
    load_pickled,
    require_transformers,
    uses_gpu,
    weight_files,
)


class Network(Protocol):
    """An encoder's layers, ready to run on one piece of audio."""

    def moments(self, samples: np.ndarray) -> np.ndarray:
        """Return the mean and variance over time before the first layer and after each: (layers + 1, 2, width)."""

    def frames(self, samples: np.ndarray) -> np.ndarray:
        """Return each step's state before the first layer and after each: (layers + 1, steps, width)."""


@cache
def load_network(source: str, spec: EncoderSpec, model_folder: Path | None) -> Network:
    """Load the network of `spec` from a model's own copy, or else from `source`."""
    own_copy = _own_copy(model_folder, spec)
    if not spec.is_whisper:
        return _waveform_network(source, spec, own_copy)
    if spec.precision == "float32" and _can_use_torch(source, spec, own_copy):
        return _torch_whisper(source, spec)
    return OnnxNetwork(_onnx_files(source, spec, own_copy), str(own_copy or source))


def prepare_network(source: str, spec: EncoderSpec, model_folder: Path | None = None) -> None:
    """Fetch and build once what every job would otherwise fetch and build for itself, unless a model has its copy."""
    if _own_copy(model_folder, spec):
        return
    if not spec.is_whisper:
        require_transformers(f"the encoder {source}")
        verified_folder(source, spec)
    elif spec.precision == "float32" and expects_gpu():
        verified_folder(source, spec)
    else:
        _onnx_files(source, spec, None)


def export_network(source: str, spec: EncoderSpec, model_folder: Path | None, target: Path) -> None:
    """Give the model in `target` its own copy. `model_folder` is where the model was loaded from, if anywhere."""
    own_copy = _own_copy(model_folder, spec)
    with _writing_copy(_copy_folder(target, spec), spec) as folder:
        if spec.is_whisper:
            _onnx_files(source, spec, own_copy).write(folder)
            return
        for name, config in spec.configs.items():
            write_json(folder / name, config)
        _copy_as_safetensors(*_waveform_files(source, spec, own_copy), folder)


def _onnx_files(source: str, spec: EncoderSpec, own_copy: Path | None) -> OnnxFiles:
    if own_copy is not None:
        return OnnxFiles.read(own_copy)
    cached = _copy_folder(user_cache(), spec)
    if _is_intact(cached, spec):
        return OnnxFiles.read(cached)

    from ememe.features.encoders.whisper_graph import build_whisper
    from ememe.features.encoders.whisper_weights import WhisperWeights

    weights = WhisperWeights(verified_folder(source, spec), spec)
    files = build_whisper(weights, spec.config, spec.depth, spec.precision)
    with suppress(OSError), _writing_copy(cached, spec) as folder:  # with nowhere to write, each process builds its own
        files.write(folder)
    return files


def _can_use_torch(source: str, spec: EncoderSpec, own_copy: Path | None) -> bool:
    """Tell whether there is a GPU, and Whisper's original weights for it. A model's own copy serves only the CPU."""
    if not uses_gpu():
        return False
    if own_copy is None:
        return True
    if not is_local(source, spec.revision):  # a model with its own copy never needs the hub
        return False
    try:
        require_transformers("Whisper on a GPU")
        verified_folder(source, spec)
    except EmemeError:
        return False
    return True


def _torch_whisper(source: str, spec: EncoderSpec) -> Network:
    require_transformers("Whisper on a GPU")
    from ememe.features.encoders.torch_networks import WhisperNetwork
    from ememe.features.encoders.whisper_weights import WhisperWeights

    return WhisperNetwork(WhisperWeights(verified_folder(source, spec), spec), spec.config, spec.depth)


def _waveform_network(source: str, spec: EncoderSpec, own_copy: Path | None) -> Network:
    require_transformers(f"the encoder {source}")
    from ememe.features.encoders.torch_networks import WaveformNetwork

    folder, files = _waveform_files(source, spec, own_copy)
    return WaveformNetwork(folder, files, spec.depth)


def _waveform_files(source: str, spec: EncoderSpec, own_copy: Path | None) -> tuple[Path, list[str]]:
    """Return the folder to load from, and the names of its files of weights."""
    if own_copy is not None:
        return own_copy, weight_files(own_copy)
    return verified_folder(source, spec), list(spec.weights)


def _copy_as_safetensors(folder: Path, files: list[str], target: Path) -> None:
    if not any(map(is_pickled, files)):
        for name in files:
            shutil.copyfile(folder / name, target / name)
        if files != ["model.safetensors"]:
            shutil.copyfile(folder / SHARD_INDEX, target / SHARD_INDEX)
        return

    tensors = {}
    for name in files:
        for key, tensor in load_pickled(folder / name).items():
            tensors[key] = tensor.contiguous().clone()  # safetensors refuses tensors that share memory

    from safetensors.torch import save

    # Not save_file, which would leave the file readable by its owner alone.
    (target / "model.safetensors").write_bytes(save(tensors, {"format": "pt"}))


# Copies of an encoder, in a model's folder or in the cache: whole or absent, and checked before use.

MANIFEST = "encoder.json"


def _own_copy(model_folder: Path | None, spec: EncoderSpec) -> Path | None:
    """Return the folder of a model's own copy, if it has one."""
    if model_folder is None:
        return None
    folder = _copy_folder(model_folder, spec)
    if not folder.exists():
        folder = _copy_folder(model_folder.parent, spec)  # a model inside another's folder may share its copy
    if not folder.exists():
        return None
    if not _is_intact(folder, spec):
        raise EmemeError(f"{folder}: the model's encoder is damaged; copy the model again, or rerun stage 7")
    return folder


def _copy_folder(home: Path, spec: EncoderSpec) -> Path:
    """Return where a model's folder or the cache keeps its copy of this encoder."""
    return home / "encoders" / spec.key


def _is_intact(folder: Path, spec: EncoderSpec) -> bool:
    """Tell whether the folder was written for this spec, and every file in it still has its recorded hash."""
    try:
        manifest = read_json(folder / MANIFEST)
        digests = {name: file_digest(folder / name) for name in manifest["sha256"] if _is_inside(folder, name)}
        return manifest == {"spec": spec.key, "sha256": digests} and bool(digests)
    except OSError, ValueError, KeyError, TypeError:
        return False


@contextmanager
def _writing_copy(folder: Path, spec: EncoderSpec) -> Iterator[Path]:
    """Yield an empty folder to fill, which then becomes `folder`. Several jobs may write the same copy at once."""
    draft = folder.with_name(f".{os.urandom(8).hex()}")
    draft.mkdir(parents=True)
    try:
        yield draft
        digests = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
        write_json(draft / MANIFEST, {"spec": spec.key, "sha256": digests})
        if folder.exists() and not _is_intact(folder, spec):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            draft.rename(folder)
        except OSError:
            if not _is_intact(folder, spec):  # otherwise another job was first
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_inside(folder: Path, name: str) -> bool:
    return Path(name).name == name and (folder / name).is_file()
