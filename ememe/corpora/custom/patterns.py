"""Patterns such as `{label}/*_{speaker}`, which take apart the names of files, columns and tiers."""

import re
import unicodedata
from functools import cache
from pathlib import PurePath

from ememe.audio.paths import SUFFIXES
from ememe.errors import EmemeError

FIELD = re.compile(r"\{([^{}:]*)(?::(d|[1-9]\d?))?\}")  # {name}, {name:d} for a number, or {name:3} for a width
_PIECE = re.compile(rf"{FIELD.pattern}|.", re.DOTALL)


def field_names(pattern: str) -> list[str]:
    return list(dict.fromkeys(match[1] for match in FIELD.finditer(pattern) if match[1]))


def fill_in(template: str, texts: dict[str, str]) -> str:
    return FIELD.sub(lambda field: texts.get(field[1], ""), template)


def match_name(pattern: str, name: str) -> dict[str, str] | None:
    """Return the text of each field, or None if the name does not fit. Letter case makes no difference."""
    name = unicodedata.normalize("NFC", name)
    # A label such as pleasant_surprise may hold the sign that ends other fields.
    match = _regex(pattern, "").fullmatch(name) or _regex(pattern, "label").fullmatch(name)
    if not match:
        return None
    return dict(zip(field_names(pattern), match.groups()))


def match_path(pattern: str, path: str) -> dict[str, str] | None:
    """Match a file's name, and as many of its folders as the pattern has. Its suffix counts if the pattern has one."""
    *folders, name = PurePath(path).parts
    if not pattern.lower().endswith((*SUFFIXES, ".*", PurePath(name).suffix.lower() or "/")):
        name = PurePath(name).stem
    depth = pattern.count("/") + 1
    return match_name(pattern, "/".join([*folders, name][-depth:]))


@cache
def _regex(pattern: str, free_field: str) -> re.Pattern[str]:
    """Translate a pattern. A field never holds the signs that stand next to it, unless it is `free_field`."""
    pattern = unicodedata.normalize("NFC", pattern)
    groups: dict[str, str] = {}
    parts = []
    for piece in _PIECE.finditer(pattern):
        name, form = piece[1], piece[2]
        if piece[0] in "{}":
            raise EmemeError(
                f"the pattern {pattern!r} has a stray {piece[0]}; write {{name}}, {{name:3}} or {{name:d}}"
            )
        if name is None:
            parts.append({"*": "[^/]*?", "?": "[^/]"}.get(piece[0], re.escape(piece[0])))
        elif name in groups:
            parts.append(f"(?P={groups[name]})")
        else:
            neighbours = pattern[: piece.start()][-1:] + pattern[piece.end() :][:1]
            signs = "" if name == free_field else re.sub(r"[^\W_]|[{}*?]", "", neighbours)
            if name:
                groups[name] = f"g{len(groups)}"
            parts.append(_field(f"?P<{groups[name]}>" if name else "?:", form, signs))
    return re.compile("".join(parts), re.IGNORECASE)


def _field(group: str, form: str | None, signs: str) -> str:
    if form == "d":
        return rf"0*({group}\d+)"
    if form:
        return f"({group}[^/]{{{form}}})"
    return f"({group}[^/{re.escape(signs)}]+?)"


def read_pairs(text: str, option: str, example: str) -> dict[str, str]:
    """Split `label=Emotion class file=path` into its pairs. A value may hold spaces, or be empty."""
    before, *rest = re.split(r"(?:^|[\s,;]+)([^\s=,;]+)\s*=", text.strip())
    if before:
        raise EmemeError(f'{option} {text!r}: should be pairs, as in "{example}"')
    return {key: value.strip() for key, value in zip(rest[::2], rest[1::2])}
