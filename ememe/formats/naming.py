"""How files of annotation, such as a CTM or an RTTM, name a recording."""

import unicodedata
from collections.abc import Collection
from pathlib import Path


def key_for(name: str | None, keys: Collection[str]) -> str | None:
    """Find a recording among a file's ids: by its path, its name or its stem, also with `_` for spaces."""
    if name is None:  # an array
        return next(iter(keys)) if len(keys) == 1 else None
    path = Path(name)
    for spelling in (name, path.name, path.stem, "_".join(path.stem.split())):
        for form in ("NFC", "NFD"):
            if (key := unicodedata.normalize(form, spelling)) in keys:
                return key
    return None
