"""A linear support vector machine, one for each pair of classes."""

from itertools import combinations

import numpy as np

from ememe.models.base import Model

NEIGHBOURS = 5


class LinearSVM(Model):
    """A class scores its worst margin against a rival. The probabilities rank classes, but are not calibrated."""

    copies = 7.0
    tunable = {"cost": (1e-9, 1e6), "balanced": None, "smote": None}

    def __init__(
        self,
        cost: float = 0.001,
        balanced: bool = True,
        smote: bool = False,
        random_state: int = 0,
    ) -> None:
        self.cost, self.balanced, self.smote, self.random_state = cost, balanced, smote, random_state

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        from sklearn.svm import LinearSVC  # slow to import, and prediction does without it

        if self.smote:
            X, targets = smote(X, targets, self.random_state)
        weight, count = "balanced" if self.balanced else None, len(self.classes_)
        self.coef_, self.intercept_ = np.zeros((count, X.shape[1], count)), np.diag(np.full(count, np.inf))
        for first, second in combinations(range(count), 2):
            pair = (targets == first) | (targets == second)
            svm = LinearSVC(C=self.cost, class_weight=weight, max_iter=10_000, tol=1e-3, random_state=self.random_state)
            svm.fit(X[pair], targets[pair] == first)
            self.coef_[first, :, second], self.coef_[second, :, first] = svm.coef_[0], -svm.coef_[0]
            self.intercept_[first, second], self.intercept_[second, first] = svm.intercept_[0], -svm.intercept_[0]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return (X @ self.coef_ + self.intercept_[:, None]).min(2).T


def smote(X: np.ndarray, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fill each class up to the largest with points between near neighbours (Chawla et al. 2002)."""
    from sklearn.neighbors import NearestNeighbors

    random, counts = np.random.default_rng(seed), np.bincount(targets)
    added = []
    for k in np.flatnonzero(counts < counts.max()):
        own = X[targets == k]
        origins = np.resize(random.permutation(len(own)), counts.max() - len(own))
        near = np.zeros((1, 1), int)
        if len(own) > 1:
            near = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(own) - 1)).fit(own).kneighbors()[1]
        partners = near[origins, random.integers(near.shape[1], size=len(origins))]
        added.append(own[origins] + random.random((len(origins), 1), np.float32) * (own[partners] - own[origins]))
    return np.vstack([X, *added]), np.concatenate([targets, np.repeat(np.arange(len(counts)), counts.max() - counts)])
