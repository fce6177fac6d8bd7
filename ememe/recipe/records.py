"""Typed records as JSON and back, which is how jobs reach the process that runs them."""

from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any, get_args, get_origin, get_type_hints


def to_json(value: Any) -> Any:
    """Convert what `json.dumps` cannot. Give it this as `default`."""
    if isinstance(value, Path):
        return str(value)
    return {each.name: getattr(value, each.name) for each in fields(value)}


def from_json(kind: Any, value: Any) -> Any:
    """Rebuild a dataclass, with the dataclasses, named tuples and paths that its lists and dicts hold."""
    if kind is Path:
        return Path(value)
    if get_origin(kind) is list:
        return [from_json(get_args(kind)[0], item) for item in value]
    if get_origin(kind) is dict:
        return {key: from_json(get_args(kind)[1], item) for key, item in value.items()}
    if isinstance(kind, type) and issubclass(kind, tuple):
        return kind(*value)
    if isinstance(kind, type) and is_dataclass(kind):
        return kind(**{name: from_json(hint, value[name]) for name, hint in _hints(kind).items()})
    return value


_hints = cache(get_type_hints)
