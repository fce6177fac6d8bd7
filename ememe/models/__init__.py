"""Classifiers in the style of scikit-learn. They see arrays, never paths. A new one is a module and a row here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from ememe.errors import unknown
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.models.base import Model


class Kind(NamedTuple):
    module: str
    name: str
    on_frames: bool
    copies: float  # of the float32 training data that fitting holds, the data itself included


MODELS = {
    "dmnb": Kind("dmnb", "DMNB", False, 1.3),
    "nb": Kind("naive_bayes", "NaiveBayes", False, 1.1),
    "cfs-nb": Kind("naive_bayes", "SelectiveNaiveBayes", False, 2),
    "late-fusion": Kind("late_fusion", "LateFusion", False, 3),
    "svm": Kind("svm", "LinearSVM", False, 7),
    "linear": Kind("linear", "Linear", False, 1.1),
    "gmm": Kind("hmm", "GMM", True, 3),
    "hmm": Kind("hmm", "HMM", True, 3),
}


def kind_of(name: str) -> Kind:
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]


def make_model(name: str, settings: Settings, **context: Any) -> "Model":
    """`context` offers parameters that only some models take, such as `random_state`."""
    kind = kind_of(name)
    model = getattr(import_module(f"ememe.models.{kind.module}"), kind.name)()
    own = {key.partition(".")[2]: value for key, value in within(settings, name).items()}
    return model.set_params(**own, **{key: value for key, value in context.items() if key in model.get_params()})


def bytes_needed(name: str, rows: int, columns: int) -> float:
    gram = 6 * 8 * min(rows, columns) ** 2 if name == "linear" else 0
    return kind_of(name).copies * 4 * rows * columns + gram


def __getattr__(name: str) -> Any:
    for kind in MODELS.values():
        if kind.name == name:
            return getattr(import_module(f"ememe.models.{kind.module}"), name)
    raise AttributeError(f"module 'ememe.models' has no attribute {name!r}")
