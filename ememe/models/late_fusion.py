"""Late fusion of one `cfs-nb` for each type of feature."""

from typing import Self

import numpy as np

from ememe.models.arrays import example_weights, inner_folds, log_softmax
from ememe.models.estimator import Model
from ememe.models.naive_bayes import SelectiveNaiveBayes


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
