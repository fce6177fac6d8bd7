"""Pretrained models from huggingface.co or a folder. Only JSON and safetensors are read, so none runs code."""

from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, say

_FILES = ["*.json", "*.txt", "model.safetensors", "model-0*.safetensors"]


def model_folder(source: str) -> Path:
    """The folder itself, the cached copy, or a new download."""
    folder = Path(source).expanduser()
    if not folder.is_dir():
        folder = _fetch(source)
    if not (folder / "config.json").is_file() or not weight_files(folder):
        raise EmemeError(f"{source}: needs config.json and model.safetensors; pickled weights (.bin) are never loaded")
    return folder


def weight_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("model.safetensors")) or sorted(folder.glob("model-0*.safetensors"))


def _fetch(source: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        cached = [try_to_load_from_cache(source, name) for name in ("model.safetensors", "preprocessor_config.json")]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        say(f"Fetching {source} from huggingface.co")
        return Path(snapshot_download(source, allow_patterns=_FILES))
    except Exception as error:  # the client raises many unrelated types
        reason = str(error).strip().split("\n")[0]
        raise EmemeError(
            f"{source} is no folder and could not be fetched from huggingface.co ({reason}). Check the name, or"
            " download the model elsewhere and name its folder, as in hf:/path/to/model"
        ) from None


def from_pretrained(kind: str, source: str, **options: Any) -> Any:
    """Load with the transformers class named `kind`."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    if "Model" in kind:
        options |= {"use_safetensors": True, "dtype": "float32"}
    try:
        return getattr(transformers, kind).from_pretrained(model_folder(source), trust_remote_code=False, **options)
    except (OSError, ValueError, TypeError) as error:
        raise EmemeError(f"{source}: cannot be loaded as {kind}: {str(error).strip().splitlines()[0]}") from None
