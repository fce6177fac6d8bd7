"""Pretrained models, ours and Hugging Face's: their files, the device, and loading them with transformers.

torch and transformers are imported only by the functions that need them.
"""

import importlib.util
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from pickle import UnpicklingError
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from ememe.errors import LOG, EmemeError, require_extra
from ememe.files import reachable, read_json

if TYPE_CHECKING:
    import torch

READY = Path(__file__).with_name("ready")
READY_MODELS = {"ready": READY, "ready-large": READY / "large"}

Need = tuple[str, ...]  # names of files, of which a model must have one
CONFIG: Need = ("config.json",)
PREPROCESSOR: Need = ("preprocessor_config.json", "processor_config.json")
SHARD_INDEX = "model.safetensors.index.json"
WEIGHTS: Need = (  # the first that is there counts, as in transformers
    "model.safetensors",
    SHARD_INDEX,
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
_USUAL_FILES = ["*.json", "*.txt", "model.safetensors", "model-0*.safetensors"]
_PICKLED_FILES = ["pytorch_model.bin", "pytorch_model-0*.bin"]

JOB_VARIABLE = "EMEME_JOB"  # the number of a recipe's job, from 1
_GPU_FILES = ("/dev/nvidiactl", "/usr/lib/wsl/lib/libcuda.so.1")  # of NVIDIA's driver, on Linux and under Windows
_UNUSED_WEIGHTS = ("masked_spec_embed",)  # only training reads it, so official wav2vec 2.0 checkpoints lack it


# Finding the files: in a folder, in Hugging Face's cache, or on huggingface.co.


def model_folder(source: str, needs: Sequence[Need] = (), revision: str | None = None) -> Path:
    """Return a folder with the model's configuration, all its weights, and whatever else the caller `needs`.

    A name on the hub is looked up in the cache, and fetched if a file is missing there.
    """
    if is_folder(source):
        folder = Path(source).expanduser()
        if missing := _missing_files(folder, needs):
            raise EmemeError(f"{source}: has no {', no '.join(missing)}; copy or download the whole model again")
        return folder

    needs = [*needs, PREPROCESSOR]  # always, so that a spec does not depend on how far a download came
    cached = _cached_snapshot(source, revision)
    if cached is not None:
        if not _missing_files(cached, needs):
            return cached
        revision = cached.name  # a newer revision would change the features of everything that uses this one
    folder = _download(source, needs, revision)
    if missing := _missing_files(folder, needs):  # offline, some versions of the client return what they have
        raise EmemeError(
            f"{source}: has no {', no '.join(missing)} in {folder}, and huggingface.co gave none; run again where it"
            " can be reached, or choose another model"
        )
    return folder


def is_folder(source: str) -> bool:
    return reachable(Path(source).expanduser()).is_dir()


def is_local(source: str, revision: str | None) -> bool:
    """Tell whether the model can be had without the network."""
    if is_folder(source):
        return True
    cached = _cached_snapshot(source, revision)
    return cached is not None and not _missing_files(cached, [PREPROCESSOR])


def weight_files(folder: Path) -> list[str]:
    """Name the one file of weights, or all the shards that its index lists."""
    for name in WEIGHTS:
        if (folder / name).is_file():
            return _shards(folder / name) if name.endswith(".index.json") else [name]
    return []


def is_pickled(file_name: str) -> bool:
    return not file_name.endswith(".safetensors")


def read_config(path: Path) -> dict[str, Any]:
    try:
        config = read_json(path)
    except ValueError as error:
        raise EmemeError(f"{path}: is damaged ({error}); download the model again") from None
    if not isinstance(config, dict):
        raise EmemeError(f"{path}: is damaged (it holds no JSON object); download the model again")
    return config


def _shards(index: Path) -> list[str]:
    files = read_config(index).get("weight_map")
    if not isinstance(files, dict) or not files or not all(map(_is_file_name, files.values())):
        raise EmemeError(f"{index}: is damaged (it must list files that lie beside it); download the model again")
    return sorted(set(files.values()))


def _is_file_name(name: object) -> bool:
    return isinstance(name, str) and Path(name).name == name


def _missing_files(folder: Path, needs: Sequence[Need]) -> list[str]:
    shards = [(name,) for name in weight_files(folder)]
    missing = []
    for names in (CONFIG, WEIGHTS, *shards, *needs):
        if not any((folder / name).is_file() for name in names):
            missing.append(names[0])
    return list(dict.fromkeys(missing))


def _cached_snapshot(source: str, revision: str | None) -> Path | None:
    """Look into the cache by its documented layout, since the client's own functions take long to import."""
    from huggingface_hub import constants

    repository = Path(constants.HF_HUB_CACHE, "--".join(["models", *source.split("/")]))
    main = repository / "refs" / "main"
    if revision is None and main.is_file():
        revision = main.read_text().strip()
    if revision and (repository / "snapshots" / revision).is_dir():
        return repository / "snapshots" / revision
    return None


def _download(source: str, needs: Sequence[Need], revision: str | None) -> Path:
    LOG.info(f"fetching {source} from huggingface.co")
    folder = fetch(source, revision, _USUAL_FILES + [name for names in needs for name in names])
    if not any(folder.glob("model*.safetensors")):
        fetch(source, folder.name, _PICKLED_FILES)
    return folder


def fetch(source: str, revision: str | None, patterns: list[str]) -> Path:
    """Download those files of a model on the hub that the cache lacks, and return their folder."""
    from huggingface_hub import snapshot_download

    try:
        return Path(snapshot_download(source, revision=revision, allow_patterns=patterns))
    except Exception as error:  # the client raises many unrelated types
        reason = str(error).strip().split("\n")[0]
        named = f"{source}@{revision}" if revision else source
        raise EmemeError(
            f"{named} is no folder, is not whole in the cache, and could not be fetched from huggingface.co"
            f" ({reason}). Check the name, set HF_TOKEN if it is private, or download it elsewhere and name its folder"
        ) from None


# The device that torch computes on.


def expects_gpu() -> bool:
    """Tell whether torch is likely to compute on a GPU, without the seconds that importing it takes."""
    if name := os.environ.get("EMEME_DEVICE"):
        return name.partition(":")[0] != "cpu"
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return any(Path(name).exists() for name in _GPU_FILES) and importlib.util.find_spec("torch") is not None


def uses_gpu() -> bool:
    """Tell whether torch computes on a GPU. This imports torch only where a GPU is expected."""
    return expects_gpu() and device().type != "cpu"


@cache
def device() -> torch.device:
    """Return a GPU where there is one, unless EMEME_DEVICE names another device. A recipe's jobs take them in turn."""
    require_extra("torch", "computing on a GPU")
    import torch

    # TF32 keeps 10 of float32's 23 bits, so with it a GPU's features would not be a CPU's.
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cuda.matmul.allow_tf32 = False
    name = os.environ.get("EMEME_DEVICE") or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        if name == "cuda" and (job := os.environ.get(JOB_VARIABLE)):
            # torch counts only the GPUs of CUDA_VISIBLE_DEVICES, so a job stays on those that a scheduler gave it.
            torch.cuda.set_device((int(job) - 1) % max(torch.cuda.device_count(), 1))
        return torch.zeros(1, device=name).device
    except (RuntimeError, AssertionError, AttributeError, ImportError) as error:
        reason = str(error).split("\n")[0]
        raise EmemeError(f"the device {name} cannot be used ({reason}); set EMEME_DEVICE to cpu or cuda") from None


def gpu_memories() -> list[int]:
    """List the bytes of each GPU that a recipe's jobs would share."""
    if not expects_gpu():
        return []
    import torch

    kind, _, named = (os.environ.get("EMEME_DEVICE") or "cuda").partition(":")
    numbers = [number for number in range(torch.cuda.device_count()) if kind == "cuda" and named in ("", str(number))]
    return [torch.cuda.get_device_properties(number).total_memory for number in numbers]


def on_device(array: np.ndarray) -> torch.Tensor:
    import torch

    return torch.from_numpy(array).to(device(), torch.float32)


# Loading: every weight or an error, and no code that comes with a model.


def require_transformers(purpose: str) -> None:
    require_extra("torch", purpose)
    require_extra("transformers", purpose)


def load_model(auto_class: str, folder: Path, files: Iterable[str] | None = None, depth: int | None = None) -> Any:
    """Load a model onto the device with the transformers class of that name, ready to run.

    `files` are its weights, by default those that the folder prefers. With a `depth`, later layers are left out.
    """
    transformers = _quiet_transformers()
    cut = {} if depth is None else {"num_hidden_layers": depth}
    with reporting_failure(folder):
        model, report = getattr(transformers, auto_class).from_pretrained(
            folder,
            dtype="float32",
            use_safetensors=not any(map(is_pickled, files or weight_files(folder))),
            weights_only=True,
            trust_remote_code=False,
            ignore_mismatched_sizes=True,  # they are refused below, by name
            output_loading_info=True,
            **cut,
        )
    faulty = {name for name in report["missing_keys"] if not name.endswith(_UNUSED_WEIGHTS)}
    faulty |= {name for name, *_shapes in report["mismatched_keys"]}
    if faulty:
        raise EmemeError(
            f"{folder}: {len(faulty)} of the weights of a {type(model).__name__} are missing or have another shape,"
            f" such as {min(faulty)}; download the model again, or choose one of that kind"
        )
    return model.to(device()).eval()


def load_processor(auto_class: str, folder: Path) -> Any:
    """Load a feature extractor, a tokenizer or both with the transformers class of that name."""
    transformers = _quiet_transformers()
    with reporting_failure(folder):
        return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False)


def load_pickled(path: Path) -> dict[str, torch.Tensor]:
    """Read a pytorch_model.bin with torch's restricted unpickler, which builds only tensors and plain values."""
    require_extra("torch", f"reading {path}")
    import torch

    with reporting_failure(path):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        return {name: value for name, value in stored.items() if isinstance(value, torch.Tensor)}


def _quiet_transformers() -> ModuleType:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except UnpicklingError:  # torch's own message advises turning the protection off
        raise EmemeError(
            f"{path}: its pickled weights are damaged, hold more than tensors, or have the format of torch before 1.6,"
            " so they were not loaded; use a copy of the model with model.safetensors"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # the libraries raise many unrelated types for a damaged file
        reason = str(error).strip().split("\n")[0] or type(error).__name__
        raise EmemeError(f"{path}: cannot be loaded ({reason}); download the model again") from None
