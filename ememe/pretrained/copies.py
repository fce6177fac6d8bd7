"""An encoder's files in a folder of ours, in a model or in the cache: whole or absent, and checked before use."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ememe.files import read_json, write_json
from ememe.pretrained.cache import file_digest
from ememe.pretrained.spec import EncoderSpec

MANIFEST = "encoder.json"


def copy_folder(home: Path, spec: EncoderSpec) -> Path:
    """Return where a model's folder or the cache keeps its copy of this encoder."""
    return home / "encoders" / spec.key


def is_intact(folder: Path, spec: EncoderSpec) -> bool:
    """Tell whether the folder was written for this spec, and every file in it still has its recorded hash."""
    try:
        manifest = read_json(folder / MANIFEST)
        digests = {name: file_digest(folder / name) for name in manifest["sha256"] if _is_inside(folder, name)}
        return manifest == {"spec": spec.key, "sha256": digests} and bool(digests)
    except (OSError, ValueError, KeyError, TypeError):
        return False


@contextmanager
def writing_copy(folder: Path, spec: EncoderSpec) -> Iterator[Path]:
    """Yield an empty folder to fill, which then becomes `folder`. Several jobs may write the same copy at once."""
    draft = folder.with_name(f".{os.urandom(8).hex()}")
    draft.mkdir(parents=True)
    try:
        yield draft
        digests = {path.name: file_digest(path) for path in sorted(draft.iterdir())}
        write_json(draft / MANIFEST, {"spec": spec.key, "sha256": digests})
        if folder.exists() and not is_intact(folder, spec):
            shutil.rmtree(folder, ignore_errors=True)
        try:
            draft.rename(folder)
        except OSError:
            if not is_intact(folder, spec):  # otherwise another job was first
                raise
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _is_inside(folder: Path, name: str) -> bool:
    return Path(name).name == name and (folder / name).is_file()
