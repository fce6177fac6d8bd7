"""Recognise emotion in speech, and find where it starts and ends. docs/python.md describes this interface."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ememe.errors import EmemeError
from ememe.version import __version__

if TYPE_CHECKING:
    from ememe.features.extraction import extract
    from ememe.recognition.recognizer import Recognizer
    from ememe.recognition.results import Prediction, Result
    from ememe.recognition.storage import load
    from ememe.recognition.stream import Stream

__all__ = ["EmemeError", "Prediction", "Recognizer", "Result", "Stream", "__version__", "extract", "load"]

_MODULES = {
    "extract": "features.extraction",
    "Prediction": "recognition.results",
    "Recognizer": "recognition.recognizer",
    "Result": "recognition.results",
    "load": "recognition.storage",
    "Stream": "recognition.stream",
}

if not TYPE_CHECKING:  # a type checker would otherwise accept any name

    def __getattr__(name: str) -> Any:
        """Import a public name on first use, so that `ememe --help` and the launchers need no numpy."""
        if name not in _MODULES:
            raise AttributeError(f"module 'ememe' has no attribute {name!r}")
        globals()[name] = getattr(import_module(f"ememe.{_MODULES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
