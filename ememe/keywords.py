"""The types that the arguments of the Python interface take."""

import inspect
import os
from collections.abc import Callable, Mapping
from functools import wraps
from numbers import Integral, Real

import numpy as np

from ememe.errors import EmemeError


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _is_shares(value: object) -> bool:
    return isinstance(value, Mapping) and all(isinstance(key, str) and _is_number(value[key]) for key in value)


# Audio, channels and speakers have so many forms that their own modules check them.
_KINDS: list[tuple[str, Callable[[object], bool], str]] = [
    ("unit feats text language encoding", lambda value: isinstance(value, str), "text"),
    ("folder words aligner", lambda value: isinstance(value, str | os.PathLike), "text or a path"),
    ("rate enrol_rate provisional min_score window hop", _is_number, "a number"),
    ("input_channels", lambda value: isinstance(value, Integral) and _is_number(value), "a whole number"),
    ("adapt transcribe allow_pipes", lambda value: isinstance(value, Integral | np.bool | None), "True or False"),
    ("priors", _is_shares, "a dict such as {'neutral': 0.8}"),
]
_BY_NAME = {name: (fits, wanted) for names, fits, wanted in _KINDS for name in names.split()}


def checks_types[**Arguments, Answer](function: Callable[Arguments, Answer]) -> Callable[Arguments, Answer]:
    """Make a function refuse an argument whose type its name does not take."""
    parameters = inspect.signature(function).parameters

    @wraps(function)
    def checked(*positional: Arguments.args, **named: Arguments.kwargs) -> Answer:
        for name, value in (*zip(parameters, positional), *named.items()):
            if name in _BY_NAME and name in parameters and value is not parameters[name].default:
                fits, wanted = _BY_NAME[name]
                if not fits(value):
                    raise EmemeError(f"{name} should be {wanted}, not {value!r:.80}")
        return function(*positional, **named)

    return checked
