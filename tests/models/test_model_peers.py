import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.mixture import GaussianMixture
from sklearn.naive_bayes import GaussianNB

from ememe.models import GMM, HMM, Linear, NaiveBayes
from tests.helpers import need_module


def sequences(random, count=40):
    lengths, labels = random.integers(1, 40, count), np.arange(count) % 2
    return [
        random.normal(size=(n, 4)) + np.linspace(0, 3, n)[:, None] * (k - 0.5) for n, k in zip(lengths, labels)
    ], labels


def test_hmm_likelihoods_equal_hmmlearns():
    need_module("hmmlearn")
    from hmmlearn.hmm import GMMHMM

    X, labels = sequences(np.random.default_rng(0))
    ours = HMM(states=5, gaussians=2).fit(X, labels)
    for k in range(2):
        peer = GMMHMM(5, 2, covariance_type="diag")
        peer.startprob_, peer.transmat_ = np.eye(5)[0], np.diag(ours.stay_[k]) + np.diag(1 - ours.stay_[k, :-1], 1)
        peer.weights_, peer.means_, peer.covars_ = ours.weights_[k], ours.means_[k] + ours.center_, ours.variances_[k]
        np.testing.assert_allclose(ours.log_likelihoods(X)[:, k], [peer.score(unit) for unit in X], rtol=1e-9)


def test_gmm_fits_as_well_as_scikit_learns():
    X, labels = sequences(np.random.default_rng(1), 400)
    frames = np.vstack(X[::2])
    ours = GMM(gaussians=4).fit(X, labels).log_likelihoods(X[::2])[:, 0].sum() / len(frames)
    assert ours > GaussianMixture(4, covariance_type="diag", random_state=0).fit(frames).score(frames) - 0.02


def test_naive_bayes_equals_scikit_learns():
    random = np.random.default_rng(2)
    X, labels = random.normal(size=(90, 5)), random.choice(3, 90, p=[0.6, 0.3, 0.1])
    ours, theirs = NaiveBayes(balanced=False).fit(X, labels), GaussianNB(var_smoothing=0).fit(X, labels)
    np.testing.assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-9)


@pytest.mark.parametrize("shape", [(40, 90), (90, 12)])
def test_linear_is_ridge_regression_on_balanced_classes(shape):
    random = np.random.default_rng(3)
    X, labels = random.normal(size=shape), random.choice(3, shape[0], p=[0.5, 0.3, 0.2])
    weights = len(labels) / 3 / np.bincount(labels)[labels]
    theirs = Ridge(0.3 * shape[1]).fit(X, np.eye(3)[labels], weights).predict(X)
    ours = Linear(alpha=0.3).fit(X, labels).log_scores(X)
    np.testing.assert_allclose(ours / ours.std(), theirs / theirs.std(), atol=1e-5)
