"""A linear support vector machine, one for each pair of classes."""

from itertools import combinations

import numpy as np

from ememe.models.estimator import Model

NEIGHBOURS = 5


class LinearSVM(Model):
    """A linear SVM for each pair of classes, where a class scores its worst margin against another.

    The probabilities rank classes, but are not calibrated. `smote` fills up the smaller classes before training.
    """

    copies = 7.0
    tunable = {"cost": (1e-9, 1e6), "balanced": None, "smote": None}

    def __init__(self, cost: float = 0.001, balanced: bool = True, smote: bool = False, random_state: int = 0) -> None:
        self.cost = cost
        self.balanced = balanced
        self.smote = smote
        self.random_state = random_state

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        from sklearn.svm import LinearSVC  # slow to import, and prediction does without it

        if self.smote:
            X, targets = smote(X, targets, self.random_state)
        svm = LinearSVC(
            C=self.cost,
            class_weight="balanced" if self.balanced else None,
            max_iter=10_000,
            tol=1e-3,
            random_state=self.random_state,
        )
        class_count = len(self.classes_)
        self.coef_ = np.zeros((class_count, X.shape[1], class_count))  # class, feature, other class
        self.intercept_ = np.diag(np.full(class_count, np.inf))  # a class's margin against itself is never the worst
        for first, second in combinations(range(class_count), 2):
            in_pair = (targets == first) | (targets == second)
            svm.fit(X[in_pair], targets[in_pair] == first)
            self.coef_[first, :, second] = svm.coef_[0]
            self.coef_[second, :, first] = -svm.coef_[0]
            self.intercept_[first, second] = svm.intercept_[0]
            self.intercept_[second, first] = -svm.intercept_[0]

    def _scores(self, X: np.ndarray) -> np.ndarray:
        margins = X @ self.coef_ + self.intercept_[:, None]  # class, example, other class
        return margins.min(axis=2).T


def smote(X: np.ndarray, targets: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Fill each class up to the largest with points between near neighbours (Chawla et al. 2002)."""
    random = np.random.default_rng(seed)
    counts = np.bincount(targets)
    missing = counts.max() - counts
    added = [_between_neighbours(X[targets == target], missing[target], random) for target in np.flatnonzero(missing)]
    added_targets = np.repeat(np.arange(len(counts)), missing)
    return np.vstack([X, *added]), np.concatenate([targets, added_targets])


def _between_neighbours(examples: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    """Draw `count` points, each on the line from an example to one of its nearest neighbours."""
    from sklearn.neighbors import NearestNeighbors

    if len(examples) == 1:
        neighbours = np.zeros((1, 1), int)  # a lone example is its own neighbour
    else:
        search = NearestNeighbors(n_neighbors=min(NEIGHBOURS, len(examples) - 1)).fit(examples)
        neighbours = search.kneighbors(return_distance=False)
    origins = np.resize(random.permutation(len(examples)), count)
    partners = neighbours[origins, random.integers(neighbours.shape[1], size=count)]
    steps = random.random((count, 1), np.float32)
    return examples[origins] + steps * (examples[partners] - examples[origins])
