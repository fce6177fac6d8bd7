"""One conformance suite for all models."""

import io
import sys

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from ememe import EmemeError
from ememe.models import DMNB, MODELS, Linear, make_model
from ememe.models.dmnb import resampled
from ememe.models.svm import smote
from ememe.recipe.config import DEFAULTS
from tests.helpers import run


@pytest.fixture(params=MODELS)
def name(request):
    return request.param


def fresh(name):
    return make_model(name, DEFAULTS | {"gmm.gaussians": 2, "hmm.gaussians": 2}, widths=(3, 3))


def examples(name, labels, seed=0, frames=12):
    random = np.random.default_rng(seed)
    centres = 4 * np.eye(6)[[ord(label[0]) % 5 for label in labels]]
    X = centres[:, None] + random.normal(size=(len(labels), frames, 6))
    X[..., 5] = 7  # a constant feature
    return list(X) if MODELS[name].takes_frames else X[:, 0]


def test_it_learns_and_gives_probabilities(name):
    labels = np.repeat(["a", "b", "c"], [90, 40, 20])
    model = fresh(name)
    assert model.fit(examples(name, labels), labels, np.arange(150) % 5) is model
    assert model.classes_.tolist() == ["a", "b", "c"]
    assert model.score(examples(name, labels, 1), labels) > 0.9
    np.testing.assert_allclose(model.predict_proba(examples(name, labels, 1)).sum(1), 1, atol=1e-6)


def test_a_clone_and_a_stored_copy_give_the_same(name):
    labels = np.repeat(["a", "b"], 20)
    X, stored = examples(name, labels), io.BytesIO()
    model = fresh(name).fit(X, labels)
    np.savez(stored, allow_pickle=False, **model.get_state())
    stored.seek(0)
    for other in (clone(model).fit(X, labels), fresh(name).set_state(dict(np.load(stored)))):
        assert np.array_equal(other.log_scores(X), model.log_scores(X))


def test_one_example_of_a_class_and_one_frame_give_finite_scores(name):
    labels = np.array(["a"] * 9 + ["b"])
    model = fresh(name).fit(examples(name, labels, frames=2), labels)
    assert np.isfinite(model.log_scores(examples(name, labels, 1, frames=1))).all()


def test_identical_examples_give_finite_scores(name):
    X = np.ones((8, 4, 6))
    X = list(X) if MODELS[name].takes_frames else X[:, 0]
    assert np.isfinite(fresh(name).fit(X, ["a", "b"] * 4).log_scores(X)).all()


def test_misuse_is_refused(name):
    X = examples(name, "abab")
    with pytest.raises(NotFittedError):
        fresh(name).predict(X)
    with pytest.raises(EmemeError, match="two classes"):
        fresh(name).fit(X, list("aaaa"))
    X[0][0] = np.nan
    with pytest.raises(ValueError, match="finite|NaN"):
        fresh(name).fit(X, list("abab"))


def test_parameters_beyond_their_limits_and_stray_groups_are_refused():
    X = examples("dmnb", "abab")
    with pytest.raises(ValueError, match="bins from 2 to 255, not 300"):
        DMNB(bins=300).fit(X, list("abab"))
    with pytest.raises(ValueError, match="4 examples but groups"):
        Linear().fit(X, list("abab"), groups=[1, 2])


def test_a_recogniser_needs_neither_scikit_learn_nor_scipy(tmp_path):
    labels = np.repeat(["a", "b"], 20)
    for name in MODELS:
        X = examples(name, labels)
        np.savez(tmp_path / name, X=X, **fresh(name).train(X, labels).get_state())
    program = """
import sys
import numpy as np
sys.modules["sklearn"] = sys.modules["scipy"] = None  # importing either now fails
from ememe.models import MODELS
for name, kind in MODELS.items():
    stored = dict(np.load(f"{name}.npz"))
    model = kind().set_state(stored)
    print(name, model.classes_[model.log_scores(stored["X"][[0, -1]]).argmax(axis=1)].tolist())
MODELS["late-fusion"]().train(np.eye(6), list("aaabbb"))
"""
    said = run(sys.executable, "-c", program, cwd=tmp_path).said
    assert all(f"{name} ['a', 'b']" in said for name in MODELS)


def test_linear_is_calibrated_on_new_data():
    random = np.random.default_rng(0)
    labels = random.integers(3, size=3000)
    X = random.normal(size=(3000, 400)) + 0.9 * np.eye(400)[labels] + 0.9 * np.eye(400)[labels + 3]
    probabilities = Linear().fit(X[:300], labels[:300], np.arange(300) % 6).predict_proba(X[300:])
    assert abs(probabilities.max(1).mean() - np.mean(probabilities.argmax(1) == labels[300:])) < 0.08


def test_balancing_gives_equal_classes():
    targets = np.repeat([0, 1, 2], [50, 9, 1])
    assert np.bincount(targets[resampled(targets, 0)]).tolist() == [20, 20, 20]
    X, filled = smote(np.arange(60.0)[:, None], targets, 0)
    assert np.bincount(filled).tolist() == [50, 50, 50]
    assert X[filled == 1].min() == 50 and X[filled == 1].max() == 58 and len(np.unique(X[filled == 1])) > 40
