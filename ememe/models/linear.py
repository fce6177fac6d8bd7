"""The ridge classifier `Linear`, and its variants: cautious, on a tuned encoder, and started from another model."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from ememe.models.arrays import inner_folds, log_softmax
from ememe.models.estimator import Model
from ememe.models.ridge import ridge_solver

ALPHAS = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0)  # times the number of features, which are standardised
SHARPNESS = np.geomspace(0.5, 50, 41)  # candidates for the factor that turns outputs into log probabilities
SHARPNESS_PULL = 8.0  # towards the usual one, in log loss. A few dozen examples often find one that is far too low
CALIBRATION_EXAMPLES = 20_000

FAMILIAR_SHARE = 0.9  # of the training examples lie within the distance that costs no confidence
USUAL_SHARPNESS = 8.0  # about what `Linear` finds for new speakers of the corpus that it learns from

# The priors of `Transfer`. The spreads are standard deviations, in log odds.
TRANSFER_ALPHA = 0.25  # so that all features together have a spread of 2
MAPPED_SPREAD = 0.5  # of the weight of each of the start's scores, in a class that starts from one of them
UNMAPPED_SPREAD = 1.0  # and in any other class
INTERCEPT_SPREAD = 2.0


class Linear(Model):
    """A ridge classifier with calibrated probabilities.

    The penalty is `alpha` times the number of features. An `alpha` of 0 is chosen from `ALPHAS` by the log loss of
    the inner folds.
    """

    version = 2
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
        features = X.shape[1]
        wanted, weights = _weighted(shares, self.balanced)
        ridge = ridge_solver(X, wanted, weights, inner_folds(groups))

        alphas = [self.alpha] if self.alpha else ALPHAS
        held_out = ridge.held_out_outputs([alpha * features for alpha in alphas])
        sample = self._calibration_rows(groups)
        losses = np.array([_log_losses(outputs[sample], wanted[sample], weights[sample]) for outputs in held_out])
        best = losses.min(axis=1).argmin()
        sharpness = SHARPNESS[np.argmin(losses[best] + SHARPNESS_PULL * np.log(SHARPNESS / USUAL_SHARPNESS) ** 2)]

        self.alpha_ = alphas[best]
        coef, intercept = ridge.solve(self.alpha_ * features)
        self.coef_ = (coef * sharpness).astype(np.float32)
        self.intercept_ = intercept * sharpness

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
        if hasattr(self, "softening_"):  # a ready model, which is no ridge
            return self.softening_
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
    """A logistic regression for few labels, which corrects a general model's scores only as far as the examples ask.

    The last columns of its examples are those scores, standardised: `score_means` and `score_deviations` undo that.
    `class_mapping` gives the number of the score that a class starts from. Any other class starts from their mean.
    Each correction has a normal prior around zero, and nothing is chosen on inner folds: with few examples, those
    often find so little that any priors outweigh the model. What it learns is the state of a `Linear`, and is loaded
    as one.
    """

    def __init__(
        self,
        alpha: float = 0.0,
        balanced: bool = True,
        class_mapping: Mapping[str, int] | None = None,
        repeats: int = 1,
        score_means: ArrayLike = (),
        score_deviations: ArrayLike = (),
    ) -> None:
        super().__init__(alpha, balanced)
        self.class_mapping = class_mapping
        self.repeats = repeats  # each unit comes so often, in changed copies that are no further evidence
        self.score_means = score_means
        self.score_deviations = score_deviations

    def _fit_shares(self, X: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> None:
        means, deviations = np.asarray(self.score_means), np.asarray(self.score_deviations)
        features = X.shape[1] - len(means)
        self.alpha_ = self.alpha or TRANSFER_ALPHA
        start = np.zeros((X.shape[1] + 1, len(self.classes_)))  # the weights, and then the intercept
        spreads = np.full(start.shape, (self.alpha_ * features) ** -0.5)
        spreads[-1] = INTERCEPT_SPREAD
        spreads[features:-1] = UNMAPPED_SPREAD * deviations.clip(min=1)[:, None]
        for column, score in self._mapped_scores(X[:, features:], shares).items():
            start[features + score, column] = deviations[score]
            start[-1, column] = means[score]
            spreads[features:-1, column] = MAPPED_SPREAD * deviations.clip(min=1)
        # Classes are balanced by taking their shares out afterwards. Weights would count a rare example many times.
        log_priors = np.log(shares.mean(axis=0))
        start[-1] += log_priors
        weights = _most_probable(X, shares / self.repeats, start, spreads)
        self.coef_ = weights[:-1].astype(np.float32)
        self.intercept_ = weights[-1] - log_priors if self.balanced else weights[-1]
        self.class_scores_ = (shares / shares.sum(axis=0)).T @ (X @ self.coef_ + weights[-1] - log_priors)

    def _mapped_scores(self, scores: np.ndarray, shares: np.ndarray) -> dict[int, int]:
        """Return the score that each class starts from, or none if on the whole they speak against their classes."""
        mapping = self.class_mapping or {}
        mapped = {column: mapping[name] for column, name in enumerate(self.classes_) if name in mapping}
        covariances = (shares - shares.mean(axis=0)).T @ scores
        return mapped if sum(covariances[pair] for pair in mapped.items()) >= 0 else {}


def _most_probable(X: np.ndarray, counts: np.ndarray, means: np.ndarray, spreads: np.ndarray) -> np.ndarray:
    """Fit a logistic regression whose weights have normal priors. Their last row is the intercept.

    scikit-learn's can shrink weights only towards zero.
    """
    from scipy.optimize import minimize  # prediction does without it

    totals = counts.sum(axis=1, keepdims=True)

    def weights_at(steps: np.ndarray) -> np.ndarray:
        return means + spreads * steps.reshape(means.shape)

    def loss_and_gradient(steps: np.ndarray) -> tuple[float, np.ndarray]:
        weights = weights_at(steps)
        log_probabilities = log_softmax(X @ weights[:-1].astype(X.dtype) + weights[-1])
        errors = totals * np.exp(log_probabilities) - counts
        gradient = np.vstack([X.T @ errors.astype(X.dtype), errors.sum(axis=0)])
        return steps @ steps / 2 - np.vdot(counts, log_probabilities), steps + (spreads * gradient).ravel()

    return weights_at(minimize(loss_and_gradient, np.zeros(means.size), jac=True, method="L-BFGS-B", tol=1e-7).x)
