"""The ridge classifier `Linear`, and its variants: cautious, on a tuned encoder, and started from another model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ememe.models.arrays import inner_folds, log_softmax
from ememe.models.estimator import Model
from ememe.models.ridge import ridge_solver

ALPHAS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # times the number of features, which are standardised
SHARPNESS = np.geomspace(0.5, 50, 41)  # candidates for the factor that turns outputs into log probabilities
CALIBRATION_EXAMPLES = 20_000

FAMILIAR_SHARE = 0.9  # of the training examples lie within the distance that costs no confidence
USUAL_SHARPNESS = 8.0  # about what `Linear` finds for new speakers of the corpus that it learns from

SCORES_SHARE = 0.7  # the general model's few scores together count this much beside all the features
MAPPED_SHARE = 0.8  # the share of a class that the score that it is mapped to is assumed to explain
TRANSFER_ALPHAS = (0.1, 0.3, 1.0)  # few examples cannot choose among more


class _Fit(NamedTuple):
    loss: float  # on the inner folds
    alpha: float
    coef: np.ndarray
    intercept: np.ndarray


class Linear(Model):
    """A ridge classifier with calibrated probabilities.

    The penalty is `alpha` times the number of features. An `alpha` of 0 is chosen from `ALPHAS` by the log loss of
    the inner folds.
    """

    learns_numbers = True
    learns_shares = True
    tunable = {"alpha": (0, 1e6), "balanced": None}

    def __init__(self, alpha: float = 0.0, balanced: bool = True) -> None:
        self.alpha = alpha
        self.balanced = balanced

    @classmethod
    def bytes_needed(cls, rows: int, columns: int) -> float:
        gram_matrices = 6 * 8 * min(rows, columns) ** 2
        return super().bytes_needed(rows, columns) + gram_matrices

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self._fit_shares(X, np.eye(len(self.classes_))[targets], groups)

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        _, self.alpha_, coef, self.intercept_ = self._ridge_fit(X, shares, groups, ALPHAS)
        self.coef_ = coef.astype(np.float32)

    def _ridge_fit(
        self,
        X: np.ndarray,
        shares: np.ndarray,
        groups: np.ndarray,
        candidates: Sequence[float],
        guess: np.ndarray | None = None,
    ) -> _Fit:
        """Choose among the `candidates` for alpha. The coefficients shrink towards a `guess`, or else towards zero."""
        features = X.shape[1]
        guessed_outputs = 0.0 if guess is None else X @ guess
        wanted, weights = _weighted(shares, self.balanced)
        ridge = ridge_solver(X, wanted - guessed_outputs, weights, inner_folds(groups))

        alphas = [self.alpha] if self.alpha else candidates
        held_out = ridge.held_out_outputs([alpha * features for alpha in alphas])
        held_out += guessed_outputs
        sample = self._calibration_rows(groups)
        losses = np.array([_log_losses(outputs[sample], wanted[sample], weights[sample]) for outputs in held_out])
        best_alpha, best_sharpness = map(int, np.unravel_index(losses.argmin(), losses.shape))

        coef, intercept = ridge.solve(alphas[best_alpha] * features)
        if guess is not None:
            coef = coef + guess
        sharpness = SHARPNESS[best_sharpness]
        return _Fit(losses.min(), alphas[best_alpha], coef * sharpness, intercept * sharpness)

    def _calibration_rows(self, groups: np.ndarray) -> np.ndarray:
        return np.arange(0, len(groups), len(groups) // CALIBRATION_EXAMPLES + 1)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return X @ self.coef_.astype(np.float64) + self.intercept_  # in float64, so that batching changes no digit


def _weighted(shares: np.ndarray, balanced: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return each example's wanted outputs and its weight. This is the same as making each vote an example."""
    if balanced:
        totals = shares.sum(axis=0)
        shares = shares * (len(shares) / (len(totals) * totals))
    weights = shares.sum(axis=1)
    return shares / weights[:, None], weights


def _log_losses(outputs: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> list[float]:
    """Return the weighted log loss of the outputs at each `SHARPNESS`."""
    return [-weights @ np.einsum("ij,ij->i", log_softmax(outputs * factor), wanted) for factor in SHARPNESS]


class Cautious(Linear):
    """`Linear`, whose scores fade to the priors beyond the distance at which its training examples lie.

    A linear model's scores grow with that distance, so it is surest of what it knows least.
    """

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        super()._fit_shares(X, shares, groups)
        self.familiar_ = familiar_distance(X)
        self.log_priors_ = np.zeros(len(self.classes_))  # beyond those that the intercept holds

    def softening(self) -> float:
        sharpness = float(self.intercept_.sum())  # a ridge's outputs for the classes add up to 1
        return max(1.0, USUAL_SHARPNESS / sharpness)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return super()._scores(X) * trust(X, self.familiar_)[:, None] + self.log_priors_


def familiar_distance(X: np.ndarray) -> float:
    """Return the distance from the mean within which `FAMILIAR_SHARE` of the standardised examples lie."""
    return float(np.quantile(_distances(X), FAMILIAR_SHARE))


def trust(X: np.ndarray, familiar: float) -> np.ndarray:
    """Return a factor for each example's scores: 1 up to the `familiar` distance, and then falling to 0."""
    return familiar / np.maximum(_distances(X), familiar)


def _distances(X: np.ndarray) -> np.ndarray:
    """Return the mean square of each row of standardised features."""
    return np.einsum("ij,ij->i", X, X, dtype=np.float64) / X.shape[1] + 1e-12


class FineTuned(Linear):
    """`Linear` on the pooled layers of a Whisper that the recipe first tunes on the training units.

    The tuned Whisper is `student`, or else the experiment's own encoder. With a `teacher_share`, that much of each
    target is what `Linear` says of the experiment's frozen features.
    """

    tunes_encoder = True
    learns_numbers = False
    learns_shares = False
    tunable = {
        "steps": (1, 1e8),
        "batch": (2, 4096),
        "learning_rate": (1e-7, 0.1),
        "student": None,
        "teacher_share": (0, 1),
    }

    def __init__(
        self,
        steps: int = 500,
        batch: int = 32,
        learning_rate: float = 1e-4,
        student: str = "",
        teacher_share: float = 0.0,
        alpha: float = 0.0,
        balanced: bool = True,
        random_state: int = 0,
    ) -> None:
        super().__init__(alpha, balanced)
        self.steps = steps
        self.batch = batch
        self.learning_rate = learning_rate
        self.student = student
        self.teacher_share = teacher_share
        self.random_state = random_state

    def is_held_out(self, groups: np.ndarray) -> np.ndarray:
        """Tell which examples take no part in tuning. The encoder is too sure of the others to calibrate on them."""
        return inner_folds(groups) == 0

    def _calibration_rows(self, groups: np.ndarray) -> np.ndarray:
        return np.flatnonzero(self.is_held_out(groups))


class Transfer(Linear):
    """A ridge classifier for few labels, which learns only what a general model's scores leave unexplained.

    The last `score_count` columns of its examples are those scores, standardised. `class_mapping` gives the number of
    the score that a class starts from. Which scores tell the other classes is learned from the examples, and so is
    everything if inner folds show that the names mislead. What it learns is the state of a `Linear`, and is loaded
    as one.
    """

    def __init__(
        self,
        alpha: float = 0.0,
        balanced: bool = True,
        score_count: int = 0,
        class_mapping: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__(alpha, balanced)
        self.score_count = score_count
        self.class_mapping = class_mapping

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        features = X.shape[1] - self.score_count
        emphasis = np.ones(X.shape[1], X.dtype)  # a larger column is penalised less
        emphasis[features:] = np.sqrt(SCORES_SHARE * features / self.score_count)
        by_name = np.zeros((X.shape[1], len(self.classes_)), X.dtype)
        for column, name in enumerate(self.classes_):
            if self.class_mapping and name in self.class_mapping:
                by_name[features + self.class_mapping[name], column] = (
                    MAPPED_SHARE / np.sqrt(self.score_count) / emphasis[-1]
                )
        guesses = [by_name, np.zeros_like(by_name)] if by_name.any() else [by_name]

        # That a few examples are all told apart is no ground for certainty.
        doubt = 1 / (len(shares) + 2)
        shares = (1 - doubt) * shares + doubt * shares.mean(axis=0)
        emphasised = X * emphasis
        fits = [self._ridge_fit(emphasised, shares, groups, TRANSFER_ALPHAS, guess) for guess in guesses]
        best = min(fits, key=lambda fit: fit.loss)
        self.alpha_ = best.alpha
        self.coef_ = (best.coef * emphasis[:, None]).astype(np.float32)
        self.intercept_ = best.intercept
