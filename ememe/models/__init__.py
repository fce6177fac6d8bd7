"""Classifiers and the regressor. They see arrays, never paths. A new one is a `Model` and a line in `MODELS`.

Others use the names here, `estimator` (the base class), `linear` and `ridge` (the regressor), `cfs`, `arrays`,
and those that import torch: `tuning` (Whisper) and `voice_tuning`, on the loop of `training`.
"""

from typing import Any

from ememe.errors import unknown
from ememe.models.dmnb import DMNB
from ememe.models.estimator import Model
from ememe.models.hmm import GMM, HMM
from ememe.models.late_fusion import LateFusion
from ememe.models.linear import Cautious, FineTuned, Linear
from ememe.models.naive_bayes import NaiveBayes, SelectiveNaiveBayes
from ememe.models.svm import LinearSVM
from ememe.settings import Setting, Settings

MODELS: dict[str, type[Model]] = {
    "dmnb": DMNB,
    "nb": NaiveBayes,
    "cfs-nb": SelectiveNaiveBayes,
    "late-fusion": LateFusion,
    "svm": LinearSVM,
    "linear": Linear,
    "cautious": Cautious,
    "finetune": FineTuned,
    "gmm": GMM,
    "hmm": HMM,
}
AS_IS = "as-is"  # stands for a stored model that a recipe tests without training: a `Linear` that picks its scores


def model_class(name: str) -> type[Model]:
    """Return the class that a model's name stands for."""
    if name == AS_IS:
        return Linear
    if name not in MODELS:
        raise unknown("model", name, MODELS)
    return MODELS[name]


def make_model(name: str, settings: Settings, **context: Any) -> Model:
    """Make an unfitted model. `context` offers parameters that only some models take, such as `random_state`."""
    model = model_class(name)()
    tuned = {parameter: settings[f"{name}.{parameter}"] for parameter in model.tunable}
    offered = {parameter: value for parameter, value in context.items() if parameter in model.get_params()}
    return model.set_params(**tuned, **offered)


def model_settings() -> dict[str, Setting]:
    """Return a setting `model.parameter` for each tunable parameter, with the constructor's default."""
    settings = {}
    for name, kind in MODELS.items():
        defaults = kind().get_params()
        for parameter, limits in kind.tunable.items():
            settings[f"{name}.{parameter}"] = Setting(defaults[parameter], limits)
    return settings
