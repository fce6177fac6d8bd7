"""Gaussian naive Bayes: on all features, on those that CFS selects, or fused over the types of features."""

from typing import Self

import numpy as np

from ememe.models.arrays import example_weights, group_moments, inner_folds, log_softmax
from ememe.models.cfs import select_features
from ememe.models.estimator import VARIANCE_FLOOR, Model


class NaiveBayes(Model):
    """Gaussian naive Bayes. With `balanced`, all classes have the same prior."""

    tunable = {"balanced": None}

    def __init__(self, balanced: bool = True) -> None:
        self.balanced = balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        shares = np.bincount(targets) / len(targets)
        self.means_, variances = group_moments(X, targets)
        overall_mean = shares @ self.means_
        overall_variance = shares @ (variances + (self.means_ - overall_mean) ** 2)
        floored = np.maximum(variances, VARIANCE_FLOOR * overall_variance)
        # A feature that never varied in training gets the same wide density in every class.
        self.variances_ = np.where(overall_variance > 1e-20, floored, 1.0)
        self.log_priors_ = np.zeros(len(shares)) if self.balanced else np.log(shares)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        distances = [np.square(X - mean) @ (1 / variance) for mean, variance in zip(self.means_, self.variances_)]
        log_determinants = np.log(self.variances_).sum(axis=1)
        return self.log_priors_ - 0.5 * (np.column_stack(distances) + log_determinants)


class SelectiveNaiveBayes(NaiveBayes):
    """Gaussian naive Bayes after correlation-based feature selection.

    `selected_` lists the chosen columns. If there are none, the priors decide.
    """

    copies = 2.0

    def selected_columns(self) -> np.ndarray:
        return self.selected_

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self.selected_ = select_features(X, targets)
        super()._fit(X[:, self.selected_], targets, groups)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        return super()._scores(X[:, self.selected_])


class LateFusion(Model):
    """A weighted vote of one `SelectiveNaiveBayes` for each type of features (Vogt and André 2011, section 5.2).

    `widths` gives each type's number of columns. A type's weight for a class is its F1 on unseen speakers.
    """

    copies = 3.0
    needs_feature_types = True
    tunable = {"balanced": None}

    def __init__(self, widths: tuple[int, ...] = (), balanced: bool = True) -> None:
        self.widths = widths
        self.balanced = balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self.edges_ = np.cumsum(self.widths[:-1], dtype=np.int64)
        types = np.hsplit(X, self.edges_)
        folds = inner_folds(groups)
        f1 = np.array([self._held_out_f1(columns, targets, folds) for columns in types])
        f1 += 1e-6  # where no type recognises a class, all weigh the same
        self.weights_ = f1 / f1.sum(axis=0)
        self._members = [SelectiveNaiveBayes(self.balanced).train(columns, targets) for columns in types]

    def _held_out_f1(self, X: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
        """Return each class's F1 over the inner folds, as if all classes were equally frequent."""
        confusion = np.zeros((len(self.classes_), len(self.classes_)))
        weights = example_weights(targets, balanced=True)
        for fold in np.unique(folds):
            held_out = folds == fold
            if len(np.unique(targets[~held_out])) < 2:
                continue
            member = SelectiveNaiveBayes(self.balanced).train(X[~held_out], targets[~held_out])
            predicted = member.classes_[member.log_scores(X[held_out]).argmax(axis=1)]
            np.add.at(confusion, (targets[held_out], predicted), weights[held_out])
        return 2 * confusion.diagonal() / np.maximum(confusion.sum(axis=0) + confusion.sum(axis=1), 1e-9)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        types = np.hsplit(X, self.edges_)
        votes = [np.exp(log_softmax(member.log_scores(columns))) for member, columns in zip(self._members, types)]
        return np.log((np.stack(votes) * self.weights_[:, None]).sum(axis=0) + 1e-12)

    def get_state(self) -> dict[str, np.ndarray]:
        """Return its own arrays, and each member's under the member's number, as in `0.means_`."""
        state = super().get_state()
        for number, member in enumerate(self._members):
            state |= {f"{number}.{name}": array for name, array in member.get_state().items()}
        return state

    def set_state(self, state: dict[str, np.ndarray]) -> Self:
        super().set_state({name: array for name, array in state.items() if "." not in name})
        self._members = []
        for number in range(len(self.weights_)):
            prefix = f"{number}."
            own = {name.removeprefix(prefix): array for name, array in state.items() if name.startswith(prefix)}
            self._members.append(SelectiveNaiveBayes().set_state(own))
        return self
