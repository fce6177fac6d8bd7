"""Folder names. Whatever the user changes goes into the name, so that settings never overwrite each other."""

import re
from typing import Any

from ememe.formats.stamps import digest_of
from ememe.recipe.options import as_typed

LONGEST = 100


def folder_name(name: str, changes: dict[str, Any] | None = None) -> str:
    """Make a name such as `vad+vad.min_pause=0.5`. Where something had to be left out, a digest keeps it distinct."""
    whole = name
    for key, value in sorted((changes or {}).items()):
        whole += f"+{key}={as_typed(value).replace(' ', ',')}"
    without_folders = re.sub(r"[^:=+]*/", "", whole)
    plain = re.sub(r"[^A-Za-z0-9_.,+=-]|^\.", "-", without_folders)
    if plain == whole and len(whole) <= LONGEST:
        return whole
    return f"{plain[:LONGEST]}-{digest_of(whole)[:8]}"
