"""The models keep scikit-learn's protocol."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_html_repr
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, check_estimator

from ememe.models import GMM, MODELS, LateFusion, Linear, late_fusion, linear
from ememe.models.arrays import inner_folds

VECTOR_MODELS = [kind for kind in MODELS.values() if not kind.takes_frames]
LABELS = np.tile(["a", "b"], 48)
SPEAKERS = np.arange(96) // 2 % 12  # interleaved, so that consecutive runs would split every speaker
X = np.random.default_rng(0).normal(size=(96, 4)) + 3 * (LABELS == "a")[:, None]
TOOLS = {
    "pipeline": lambda model, **metadata: make_pipeline(StandardScaler(), model).fit(X, LABELS, **metadata),
    "search": lambda model, **metadata: GridSearchCV(
        make_pipeline(StandardScaler(), model), {}, cv=GroupKFold(3), error_score="raise"
    ).fit(X, LABELS, **metadata),
    "cross_validate": lambda model, **metadata: cross_validate(
        model, X, LABELS, cv=GroupKFold(3), params=metadata, return_estimator=True, error_score="raise"
    )["estimator"][0],
    "calibration": lambda model, **metadata: CalibratedClassifierCV(model, cv=GroupKFold(3)).fit(X, LABELS, **metadata),
}


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.fixture
def inner_splits(monkeypatch):
    """The groups and the folds of every inner cross-validation."""
    splits = []

    def recorded(groups):
        splits.append((groups, inner_folds(groups)))
        return splits[-1][1]

    for module in (linear, late_fusion):
        monkeypatch.setattr(module, "inner_folds", recorded)
    return splits


@pytest.mark.filterwarnings("ignore:.*does not inherit from")
@pytest.mark.parametrize("kind", VECTOR_MODELS)
def test_scikit_learns_own_checks_pass(kind):
    results = check_estimator(kind(), on_skip=None, on_fail=None)
    assert {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"} == {}
    assert sum(result["status"] == "passed" for result in results) > 45
    check_dataframe_column_names_consistency(kind.__name__, kind())


@pytest.mark.parametrize("kind", VECTOR_MODELS)
def test_the_tools_take_a_model_without_routing(kind):
    pipeline = make_pipeline(StandardScaler(), kind())
    search = GridSearchCV(pipeline, {f"{kind.__name__.lower()}__balanced": [True, False]}, scoring="roc_auc", cv=3)
    assert search.fit(X, LABELS).best_score_ > 0.9
    assert kind.__name__ in estimator_html_repr(search)
    assert cross_validate(pipeline, X, LABELS, cv=3)["test_score"].min() > 0.9
    assert CalibratedClassifierCV(pipeline, cv=3).fit(X, LABELS).score(X, LABELS) > 0.9


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("kind", [Linear, LateFusion])
def test_speakers_reach_the_inner_folds(kind, tool, routing, inner_splits):
    assert TOOLS[tool](kind(), groups=SPEAKERS).score(X, LABELS) > 0.9
    assert inner_splits
    for groups, folds in inner_splits:
        assert len(set(groups)) in (8, 12) and len(set(folds)) == 4
        assert pd.Series(folds).groupby(groups).nunique().max() == 1


def test_a_request_renames_or_declines_the_speakers(routing, inner_splits):
    TOOLS["cross_validate"](Linear().set_fit_request(groups="speakers"), groups=SPEAKERS, speakers=SPEAKERS + 100)
    assert [groups.min() >= 100 for groups, _ in inner_splits] == [True] * 3
    inner_splits.clear()
    TOOLS["cross_validate"](Linear().set_fit_request(groups=False), groups=SPEAKERS)
    assert [len(set(groups)) for groups, _ in inner_splits] == [1] * 3


def test_weights_reach_the_score(routing):
    pipeline = make_pipeline(Linear().set_score_request(sample_weight=True)).fit(X, LABELS)
    always_a = np.full(len(X), "a")
    assert pipeline.score(X, always_a, sample_weight=pipeline.predict(X) == "a") == 1


def test_a_request_without_routing_is_refused():
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        Linear().set_fit_request(groups=True)


def test_the_repr_shows_what_was_changed():
    assert repr(Linear()) == "Linear()"
    assert repr(clone(GMM(4, random_state=1))) == "GMM(gaussians=4, random_state=1)"


def test_a_model_of_frames_is_cross_validated():
    units = [np.tile(row, (2 + number % 3, 1)) for number, row in enumerate(X)]
    assert cross_validate(GMM(1), units, LABELS, cv=2)["test_score"].min() > 0.9


def test_a_model_fitted_on_a_table_is_stored_without_pickling(tmp_path):
    model = Linear().fit(pd.DataFrame(X, columns=list("wxyz")), pd.Series(LABELS))
    np.savez(tmp_path / "state", allow_pickle=False, **model.get_state())
    stored = Linear().set_state(dict(np.load(tmp_path / "state.npz")))
    assert np.array_equal(stored.log_scores(X), model.log_scores(X))


def test_the_documented_classes_stay_in_the_modules_that_users_pickles_name():
    homes = {"dmnb": "dmnb", "linear": "linear", "svm": "svm", "late-fusion": "late_fusion"}
    homes |= {"nb": "naive_bayes", "cfs-nb": "naive_bayes", "gmm": "hmm", "hmm": "hmm"}
    for name, home in homes.items():
        assert MODELS[name].__module__ == f"ememe.models.{home}"
