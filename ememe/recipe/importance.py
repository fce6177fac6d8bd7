"""Feature importance, for stage 6's report: how much the folds' models lose when a type of feature is shuffled.

It is measured on a sample of their test units, so that its cost does not grow with the corpus.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from ememe.evaluation.importance import Dependence, FeatureImportance, contrasts
from ememe.evaluation.scorer import read_decisions
from ememe.evaluation.scores import Result
from ememe.evaluation.sections import Section
from ememe.features.featurizer import Features, Featurizer
from ememe.formats.annotations import UNLABELLED
from ememe.models import model_class
from ememe.recipe.outputs import Output
from ememe.recipe.store import FeatureStore
from ememe.recognition.classifier import Classifier
from ememe.recognition.storage import load

_MOST_SYSTEMS = 2  # of one protocol
_MOST_FOLDS = 20
_MOST_UNITS = 1500
_SHUFFLES = 3


def feature_importances(section: Section, exp: Path) -> list[FeatureImportance]:
    """Measure it for the best system of each of the best feature sets whose columns have names."""
    best: dict[str, Result] = {}
    for result in sorted(filter(_can_be_measured, section.at("unit")), key=_rank):
        best.setdefault(result.feats, result)
    return [_measure(result, section.about["folds"], exp) for result in list(best.values())[:_MOST_SYSTEMS]]


def _can_be_measured(result: Result) -> bool:
    model = model_class(result.model)
    is_plain = result.is_trained and result.norm == "train" and result.unit == result.test_unit
    if not is_plain or model.takes_frames or model.tunes_encoder:
        return False
    featurizer = result.featurizer
    return not featurizer.needs_words and any(each.column_types() for each in featurizer.acoustic.values())


def _rank(result: Result) -> tuple[bool, float]:
    return result.needs == "labels", -result.uar


def _measure(result: Result, folds: list[str], exp: Path) -> FeatureImportance:
    models = Output.stored(exp / result.experiment / "model")
    recognizers = {fold: load(models.path / f"fold{number}") for number, fold in enumerate(folds[:_MOST_FOLDS], 1)}
    featurizer = recognizers[folds[0]].featurizer
    folders = [source.output.path for source in models.inputs[1 : 1 + len(featurizer.sets)]]
    store = FeatureStore(featurizer, folders, as_frames=False)
    decoded = Output.stored(result.folder).inputs[0].output.path
    units = _sample(read_decisions(decoded), list(recognizers))
    features = store.read(units)
    types, is_named = _column_types(featurizer, store)

    type_names = list(dict.fromkeys(types.tolist()))
    column_sets = [np.zeros(len(types), bool), *(types == name for name in type_names)]
    hits = np.zeros((len(units), len(column_sets)))
    for fold, recognizer in recognizers.items():
        if (in_fold := (units["fold"] == fold).to_numpy()).any():
            labels = units["ref"].to_numpy()[in_fold]
            hits[in_fold] = _hits_when_shuffled(recognizer.classifier, features.take(in_fold), labels, column_sets)
    uar, *shuffled_uars = 100 * pd.DataFrame(hits).groupby(units["ref"].to_numpy()).mean().mean()
    dependences = [Dependence(name, int((types == name).sum()), each) for name, each in zip(type_names, shuffled_uars)]

    names = np.array(store.column_names())[is_named].tolist()
    labels = units["ref"].to_numpy(str)
    found = contrasts(features.acoustic[:, is_named], labels, features.speakers, names, types[is_named].tolist())
    return FeatureImportance(result, len(units), uar, found, dependences)


def _sample(decisions: pd.DataFrame, folds: list[str]) -> pd.DataFrame:
    """Draw labelled test units of some folds. If there are too many, the common classes give up theirs."""
    units = decisions[decisions["fold"].isin(folds) & (decisions["ref"] != UNLABELLED)]
    if len(units) > _MOST_UNITS:
        units = units.sample(frac=1, random_state=0).groupby("ref").head(_MOST_UNITS // units["ref"].nunique() + 1)
    return units.set_index("id").assign(offset=0.0)


def _column_types(featurizer: Featurizer, store: FeatureStore) -> tuple[np.ndarray, np.ndarray]:
    """Return each column's type, and whether its name means anything. A set without names is one type."""
    types, is_named = [], []
    for name, each in featurizer.acoustic.items():
        own = each.column_types()
        types += own or [name] * store.width(name)
        is_named += [bool(own)] * store.width(name)
    return np.array(types), np.array(is_named)


def _hits_when_shuffled(
    classifier: Classifier, features: Features, labels: np.ndarray, column_sets: list[np.ndarray]
) -> np.ndarray:
    """Return how often each unit is labelled rightly, for each set of columns that is shuffled among the units."""
    random = np.random.default_rng(0)
    classes = np.array(classifier.classes)
    everything = np.ones(len(features), bool)
    hits = np.zeros((len(features), len(column_sets)))
    for _ in range(_SHUFFLES):
        donors = features.acoustic[random.permutation(len(features))]
        for number, columns in enumerate(column_sets):
            shuffled = features.take(everything)
            np.copyto(shuffled.acoustic, donors, where=columns)
            hits[:, number] += classes[classifier.log_probabilities(shuffled).argmax(axis=1)] == labels
    return hits / _SHUFFLES
