"""What the linear models make of a few dozen examples."""

import numpy as np
import pytest

from ememe.models import linear
from ememe.models.arrays import log_softmax
from ememe.models.linear import Linear, Transfer

CLASSES = np.array(["anger", "joy", "neutral"])
BY_NAME = {"anger": 0, "joy": 1, "neutral": 2}
MOSTLY_NEUTRAL = np.log([0.1, 0.1, 0.8])


def examples(labels, random, lead=2.0):
    """Features of noise, and then a start's scores, which are true log odds."""
    scores = lead * (lead * (labels[:, None] == CLASSES) + random.normal(size=(len(labels), 3)))
    return np.hstack([random.normal(size=(len(labels), 300)), scores - scores.mean(axis=1, keepdims=True)])


def transfer(**options):
    return Transfer(class_mapping=BY_NAME, score_means=np.zeros(3), score_deviations=np.ones(3), **options)


@pytest.mark.parametrize("count", [15, 50])
def test_a_started_model_finds_emotions_under_a_prior_of_neutral_despite_wrong_labels(count):
    truth = np.resize(CLASSES, 600)
    found, kept = [], []
    for seed in range(40):
        random = np.random.default_rng(seed)
        labels = np.resize(CLASSES[[0, 2, 1, 2, 2]], count)
        X = examples(labels, random)
        labels[: count // 4] = np.roll(labels[: count // 4], 1)
        scores = transfer().train(X, labels, np.arange(count) // 2).log_scores(examples(truth, random))
        is_right = CLASSES[(scores + MOSTLY_NEUTRAL).argmax(axis=1)] == truth
        found.append(is_right[truth != "neutral"].mean())
        kept.append(is_right[truth == "neutral"].mean())
    # A ridge whose sharpness was chosen on inner folds found none in some draws, and under a tenth in most.
    assert min(found) > 0.1 and np.median(found) > 0.3 and np.median(kept) > 0.95


def test_without_evidence_a_started_model_is_its_start():
    labels = np.resize(CLASSES[[0, 2, 1, 2, 2]], 20)
    X = examples(labels, np.random.default_rng(0))
    means, deviations = np.array([1.0, 0.0, -1.0]), np.array([2.0, 3.0, 0.5])
    model = transfer(repeats=10**9).set_params(score_means=means, score_deviations=deviations).train(X, labels)
    assert log_softmax(model.log_scores(X)) == pytest.approx(log_softmax(X[:, -3:] * deviations + means), abs=1e-3)


def test_repeated_examples_are_no_further_evidence():
    labels = np.resize(CLASSES, 12)
    X = examples(labels, np.random.default_rng(0), lead=1)
    thrice = transfer(repeats=3).train(np.tile(X, (3, 1)), np.tile(labels, 3))
    assert thrice.log_scores(X) == pytest.approx(transfer().train(X, labels).log_scores(X), abs=0.01)


@pytest.mark.parametrize(("balanced", "shares"), [(True, [1 / 3] * 3), (False, [0.1, 0.1, 0.8])])
def test_a_started_model_assumes_the_priors_that_it_says(balanced, shares):
    labels = np.repeat(CLASSES, [10, 10, 80])
    model = transfer(balanced=balanced).train(np.zeros((100, 4)), labels)
    assert np.exp(log_softmax(model.log_scores(np.zeros((1, 4)))))[0] == pytest.approx(shares, abs=1e-3)
    assert model.assumed_priors(np.array([10, 10, 80])) == pytest.approx(shares)


def test_the_pull_on_the_sharpness_betters_the_probabilities_and_changes_no_label(monkeypatch):
    def trained(seed):
        random = np.random.default_rng(seed)
        X = random.normal(size=(615, 100)) + 0.35 * random.normal(size=(3, 100))[targets]
        return log_softmax(Linear().train(X[:15], targets[:15], np.arange(15) // 2).log_scores(X[15:]))

    targets = np.arange(615) % 3
    pulled = np.array([trained(seed) for seed in range(20)])
    monkeypatch.setattr(linear, "SHARPNESS_PULL", 0)
    free = np.array([trained(seed) for seed in range(20)])
    assert np.array_equal(pulled.argmax(axis=2), free.argmax(axis=2))
    assert pulled[:, np.arange(600), targets[15:]].mean() > free[:, np.arange(600), targets[15:]].mean() + 0.02
