"""A ridge classifier for few labels, which learns only what a general model's scores leave unexplained."""

from collections.abc import Mapping

import numpy as np

from ememe.models.linear import Linear

SCORES_SHARE = 0.7  # the general model's few scores together count this much beside all the features
TRUST = 0.8  # the share of a class that the score of its namesake is assumed to explain
ALPHAS = (0.1, 0.3, 1.0)  # few examples cannot choose among more


class Transfer(Linear):
    """The last `score_count` columns of its examples are the general model's standardised scores.

    `namesakes` gives the number of the score that a class starts from. Which scores tell the other classes is learned
    from the examples, and so is everything if inner folds show that the names mislead. What it learns is the state
    of a `Linear`, and is loaded as one.
    """

    def __init__(
        self,
        alpha: float = 0.0,
        balanced: bool = True,
        score_count: int = 0,
        namesakes: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(alpha, balanced)
        self.score_count = score_count
        self.namesakes = namesakes

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        features = X.shape[1] - self.score_count
        emphasis = np.ones(X.shape[1], X.dtype)  # a larger column is penalised less
        emphasis[features:] = np.sqrt(SCORES_SHARE * features / self.score_count)
        by_name = np.zeros((X.shape[1], len(self.classes_)), X.dtype)
        for column, name in enumerate(self.classes_):
            if self.namesakes and name in self.namesakes:
                by_name[features + self.namesakes[name], column] = TRUST / np.sqrt(self.score_count) / emphasis[-1]
        guesses = [by_name, np.zeros_like(by_name)] if by_name.any() else [by_name]

        # That a few examples are all told apart is no ground for certainty.
        doubt = 1 / (len(shares) + 2)
        shares = (1 - doubt) * shares + doubt * shares.mean(axis=0)
        emphasised = X * emphasis
        fits = [self._ridge_fit(emphasised, shares, groups, ALPHAS, guess) for guess in guesses]
        best = min(fits, key=lambda fit: fit.loss)
        self.alpha_ = best.alpha
        self.coef_ = (best.coef * emphasis[:, None]).astype(np.float32)
        self.intercept_ = best.intercept
