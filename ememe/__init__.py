"""Recognise emotion in speech, and find where it starts and ends."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ememe.errors import EmemeError

if TYPE_CHECKING:
    from ememe.features.extraction import extract
    from ememe.recognition.recognizer import Recognizer
    from ememe.recognition.storage import load

__version__ = "0.1.0"
__all__ = ["EmemeError", "Recognizer", "extract", "load"]

_HOMES = {"extract": "features.extraction", "Recognizer": "recognition.recognizer", "load": "recognition.storage"}


def __getattr__(name: str) -> Any:
    # Loaded on first use, because torch and scikit-learn take seconds to import.
    if name not in _HOMES:
        raise AttributeError(f"module 'ememe' has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"ememe.{_HOMES[name]}"), name)
    return globals()[name]
