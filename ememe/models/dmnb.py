"""Discriminative multinomial naive Bayes (Su et al. 2008) on equal-width bins, as Weka's DMNBtext computes it."""

import numpy as np

from ememe.kernels import kernel
from ememe.models.base import Model

RUN = 32  # counts multiplied before one logarithm is taken; the product stays far inside float64


class DMNB(Model):
    copies = 1.3
    tunable = {"bins": (2, 255), "passes": (1, 1000), "balanced": None}

    def __init__(
        self,
        bins: int = 10,
        passes: int = 10,
        balanced: bool = True,
        random_state: int = 0,
    ) -> None:
        self.bins, self.passes, self.balanced, self.random_state = bins, passes, balanced, random_state

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        low, high = X.min(0).astype(np.float64), X.max(0).astype(np.float64)
        self.cuts_ = low + (high - low) / self.bins * np.arange(1, self.bins)[:, None]
        self.cuts_[:, high == low] = np.inf
        order = resampled(targets, self.random_state) if self.balanced else np.arange(len(X))
        models = 1 if len(self.classes_) == 2 else len(self.classes_)
        counts, totals, sizes = _train(_bin(X, self.cuts_), targets, order, models, self.bins, self.passes)
        self.weights_ = np.log(counts[:, :models] / counts[:, models:]) - np.log(totals[:models] / totals[models:])
        self.bias_ = np.log(sizes[:models] / sizes[models:])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        scores = _sum_weights(_bin(X, self.cuts_), self.weights_) + self.bias_
        return np.hstack([scores, np.zeros_like(scores)]) if len(self.classes_) == 2 else scores


def resampled(targets: np.ndarray, seed: int) -> np.ndarray:
    """Examples in random order, with equal classes and the same total. None repeats before all of its class came."""
    random, classes = np.random.default_rng(seed), targets.max() + 1
    shares = np.bincount(np.arange(len(targets)) % classes)
    chosen = [np.resize(random.permutation(np.flatnonzero(targets == k)), shares[k]) for k in range(classes)]
    return random.permutation(np.concatenate(chosen))


@kernel()
def _bin(X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    bins = np.zeros(X.shape, np.uint8)
    for row in range(len(X)):
        values, out = X[row], bins[row]
        for cut in cuts:
            for i in range(len(values)):
                out[i] += values[i] > cut[i]
    return bins


@kernel()
def _sum_weights(binned: np.ndarray, weights: np.ndarray) -> np.ndarray:
    bins = len(weights) // binned.shape[1]
    scores = np.zeros((len(binned), weights.shape[1]))
    for row in range(len(binned)):
        for feature in range(binned.shape[1]):
            for k in range(weights.shape[1]):
                scores[row, k] += weights[feature * bins + binned[row, feature], k]
    return scores


@kernel(error_model="numpy")
def _train(
    binned: np.ndarray, targets: np.ndarray, order: np.ndarray, models: int, bins: int, passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All one-against-the-rest models at once: their positive sides in the first columns, then their negative ones."""
    features, sides = binned.shape[1], 2 * models
    prior = np.log(features * bins + 1)
    counts = np.full((features * bins, sides), prior)
    totals, sizes = np.full(sides, prior * (features * bins + 1)), np.ones(sides)
    product, scores = np.empty(sides), np.empty(models)
    for _ in range(passes):
        for example in order:
            row = binned[example]
            for k in range(models):
                scores[k] = np.log(sizes[k] / sizes[models + k]) - features * np.log(totals[k] / totals[models + k])
            for start in range(0, features, RUN):
                product[:] = 1.0
                for feature in range(start, min(start + RUN, features)):
                    word = np.uint64(feature * bins + row[feature])
                    for side in range(sides):
                        product[side] *= counts[word, side]
                for k in range(models):
                    scores[k] += np.log(product[k] / product[models + k])
            for k in range(models):
                positive = targets[example] == k
                own = np.uint64(k if positive else models + k)
                error = 1 / (1 + np.exp(scores[k] if positive else -scores[k]))
                if error > 1e-17:  # anything less would not change a count
                    for feature in range(features):
                        counts[np.uint64(feature * bins + row[feature]), own] += error
                    totals[own] += error * features
                    sizes[own] += error
    return counts, totals, sizes
