"""Discriminative multinomial naive Bayes (Su et al. 2008) on equal-width bins, as Weka's DMNBtext computes it.

DMNB classifies texts. Here, each bin of each feature is a word, and an example holds one word for each feature.
"""

import numpy as np

from ememe.kernels import kernel
from ememe.models.estimator import Model

FACTORS_PER_LOG = 32  # counts multiplied before one logarithm is taken; the product stays far inside float64
NEGLIGIBLE_ERROR = 1e-17  # anything less would not change a count


class DMNB(Model):
    """A binary DMNB for each class against the rest, or just one for two classes.

    With `balanced`, the examples are resampled to classes of equal size.
    """

    copies = 1.3
    tunable = {"bins": (2, 255), "passes": (1, 1000), "balanced": None}

    def __init__(self, bins: int = 10, passes: int = 10, balanced: bool = True, random_state: int = 0) -> None:
        self.bins = bins
        self.passes = passes
        self.balanced = balanced
        self.random_state = random_state

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        low = X.min(axis=0).astype(np.float64)
        high = X.max(axis=0).astype(np.float64)
        self.cuts_ = low + (high - low) / self.bins * np.arange(1, self.bins)[:, None]
        self.cuts_[:, high == low] = np.inf  # a constant feature always falls into its first bin

        order = resampled(targets, self.random_state) if self.balanced else np.arange(len(X))
        models = 1 if len(self.classes_) == 2 else len(self.classes_)
        counts, totals, sizes = _train(_bin(X, self.cuts_), targets, order, models, self.bins, self.passes)
        positive = slice(None, models)
        negative = slice(models, None)
        self.weights_ = np.log(counts[:, positive] / counts[:, negative]) - np.log(totals[positive] / totals[negative])
        self.bias_ = np.log(sizes[positive] / sizes[negative])

    def _scores(self, X: np.ndarray) -> np.ndarray:
        log_odds = _sum_weights(_bin(X, self.cuts_), self.weights_) + self.bias_
        if len(self.classes_) == 2:
            return np.hstack([log_odds, np.zeros_like(log_odds)])
        return log_odds


def resampled(targets: np.ndarray, seed: int) -> np.ndarray:
    """Draw as many example numbers as there are examples, equally many of each class, in random order.

    No example is drawn again before all of its class have been drawn.
    """
    random = np.random.default_rng(seed)
    class_count = targets.max() + 1
    equal_sizes = np.bincount(np.arange(len(targets)) % class_count)
    drawn = []
    for target, size in enumerate(equal_sizes):
        members = random.permutation(np.flatnonzero(targets == target))
        drawn.append(np.resize(members, size))
    return random.permutation(np.concatenate(drawn))


@kernel()
def _bin(X: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """Return each value's bin, which is the number of its feature's cuts that lie below it."""
    binned = np.zeros(X.shape, np.uint8)
    for example in range(len(X)):
        values = X[example]
        bins = binned[example]
        for cut in cuts:
            for feature in range(len(values)):
                bins[feature] += values[feature] > cut[feature]  # without a branch, the loop is vectorised
    return binned


@kernel()
def _sum_weights(binned: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Sum the weights of each example's words, for each binary model."""
    examples, features = binned.shape
    bins = len(weights) // features
    sums = np.zeros((examples, weights.shape[1]))
    for example in range(examples):
        for feature in range(features):
            word = feature * bins + binned[example, feature]
            for model in range(weights.shape[1]):
                sums[example, model] += weights[word, model]
    return sums


@kernel()
def _train(
    binned: np.ndarray, targets: np.ndarray, order: np.ndarray, models: int, bins: int, passes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Train all binary models at once. Return each side's count of each word, of all words, and of examples.

    The models' positive sides come first, then their negative ones.
    """
    features = binned.shape[1]
    sides = 2 * models
    words = features * bins
    prior = np.log(words + 1)
    counts = np.full((words, sides), prior)
    totals = np.full(sides, prior * (words + 1))
    sizes = np.ones(sides)
    products = np.empty(sides)
    log_odds = np.empty(models)
    for _ in range(passes):
        for example in order:
            row = binned[example]

            # Classify the example with the counts so far.
            for model in range(models):
                negative = models + model
                log_prior_odds = np.log(sizes[model] / sizes[negative])
                log_odds[model] = log_prior_odds - features * np.log(totals[model] / totals[negative])
            for start in range(0, features, FACTORS_PER_LOG):
                products[:] = 1.0
                for feature in range(start, min(start + FACTORS_PER_LOG, features)):
                    word = np.uint64(feature * bins + row[feature])  # unsigned indices spare numba a check
                    for side in range(sides):
                        products[side] *= counts[word, side]
                for model in range(models):
                    log_odds[model] += np.log(products[model] / products[models + model])

            # Count it on each model's true side, by as much as the model was wrong.
            for model in range(models):
                if targets[example] == model:
                    true_side = np.uint64(model)
                    error = 1 / (1 + np.exp(log_odds[model]))
                else:
                    true_side = np.uint64(models + model)
                    error = 1 / (1 + np.exp(-log_odds[model]))
                if error > NEGLIGIBLE_ERROR:
                    for feature in range(features):
                        counts[np.uint64(feature * bins + row[feature]), true_side] += error
                    totals[true_side] += error * features
                    sizes[true_side] += error
    return counts, totals, sizes
