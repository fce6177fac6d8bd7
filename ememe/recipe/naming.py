"""Folder names. Whatever the user changes goes into the name, so that settings never overwrite each other."""

import re
from typing import Any

from ememe.recipe.options import shown
from ememe.recipe.outputs import digest_of

LONGEST = 100


def folder_name(name: str, changes: dict[str, Any] | None = None) -> str:
    """Such as `vad+vad.min_pause=0.5`. Where something had to be left out, a digest keeps it distinct."""
    whole = name + "".join(f"+{key}={shown(value).replace(' ', ',')}" for key, value in sorted((changes or {}).items()))
    plain = re.sub(r"[^A-Za-z0-9_.,+=-]|^\.", "-", re.sub(r"[^:=+]*/", "", whole))
    return whole if plain == whole and len(whole) <= LONGEST else f"{plain[:LONGEST]}-{digest_of(whole)[:8]}"
