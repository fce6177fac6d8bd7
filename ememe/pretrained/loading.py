"""Loading with torch and transformers: every weight or an error, and no code that comes with a model."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pickle import UnpicklingError
from types import ModuleType
from typing import TYPE_CHECKING, Any

from ememe.errors import EmemeError, require_extra
from ememe.pretrained.device import device
from ememe.pretrained.hub import is_pickled, weight_files

if TYPE_CHECKING:
    import torch

_UNUSED_WEIGHTS = ("masked_spec_embed",)  # only training reads it, so official wav2vec 2.0 checkpoints lack it


def require_transformers(purpose: str) -> None:
    require_extra("torch", purpose)
    require_extra("transformers", purpose)


def load_model(auto_class: str, folder: Path, files: Iterable[str] | None = None, depth: int | None = None) -> Any:
    """Load a model onto the device with the transformers class of that name, ready to run.

    `files` are its weights, by default those that the folder prefers. With a `depth`, later layers are left out.
    """
    transformers = _quiet_transformers()
    cut = {} if depth is None else {"num_hidden_layers": depth}
    with _reporting_failure(folder):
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
    with _reporting_failure(folder):
        return getattr(transformers, auto_class).from_pretrained(folder, trust_remote_code=False)


def load_pickled(path: Path) -> "dict[str, torch.Tensor]":
    """Read a pytorch_model.bin with torch's restricted unpickler, which builds only tensors and plain values."""
    require_extra("torch", f"reading {path}")
    import torch

    with _reporting_failure(path):
        stored = torch.load(path, map_location="cpu", weights_only=True)
        return {name: value for name, value in stored.items() if isinstance(value, torch.Tensor)}


def _quiet_transformers() -> ModuleType:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


@contextmanager
def _reporting_failure(path: Path) -> Iterator[None]:
    try:
        yield
    except UnpicklingError:  # torch's own message advises turning the protection off
        raise EmemeError(
            f"{path}: its pickled weights are damaged or hold more than tensors, so they were not loaded; use a copy"
            " of the model with model.safetensors"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # the libraries raise many unrelated types for a damaged file
        reason = str(error).strip().split("\n")[0] or type(error).__name__
        raise EmemeError(f"{path}: cannot be loaded ({reason}); download the model again") from None
