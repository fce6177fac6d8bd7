"""Finding a pretrained model's files: in a folder, in Hugging Face's cache, or on huggingface.co."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, say
from ememe.files import read_json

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


def is_folder(source: str) -> bool:
    return Path(source).expanduser().is_dir()


def is_at_hand(source: str, revision: str | None) -> bool:
    """Tell whether the model can be had without the network."""
    if is_folder(source):
        return True
    cached = _cached_snapshot(source, revision)
    return cached is not None and not _missing_files(cached, [PREPROCESSOR])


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
    from huggingface_hub import snapshot_download

    say(f"Fetching {source} from huggingface.co")
    wanted = _USUAL_FILES + [name for names in needs for name in names]
    try:
        folder = Path(snapshot_download(source, revision=revision, allow_patterns=wanted))
        if not any(folder.glob("model*.safetensors")):
            snapshot_download(source, revision=folder.name, allow_patterns=_PICKLED_FILES)
    except Exception as error:  # the client raises many unrelated types
        reason = str(error).strip().split("\n")[0]
        raise EmemeError(
            f"{source} is no folder, is not whole in the cache, and could not be fetched from huggingface.co"
            f" ({reason}). Check the name, or download the model elsewhere and name its folder, as in hf:/path/to/model"
        ) from None
    return folder
