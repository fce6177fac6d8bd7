"""Late fusion of one `cfs-nb` per feature type, weighted per class. Vogt and André propose it in section 5.2."""

from typing import Self

import numpy as np

from ememe.models.base import Model, example_weights, inner_folds
from ememe.models.naive_bayes import SelectiveNaiveBayes


class LateFusion(Model):
    """`widths` gives each type's number of columns. A type's weight for a class is its F1 on unseen speakers."""

    copies = 3.0
    needs_feature_types = True
    tunable = {"balanced": None}

    def __init__(self, widths: tuple[int, ...] = (), balanced: bool = True) -> None:
        self.widths, self.balanced = widths, balanced

    def _fit(self, X: np.ndarray, targets: np.ndarray, groups: np.ndarray) -> None:
        self.edges_ = np.cumsum(self.widths[:-1], dtype=np.int64)
        types, folds = np.hsplit(X, self.edges_), inner_folds(groups)
        skill = np.array([self._skill(columns, targets, folds) for columns in types]) + 1e-6
        self.weights_ = skill / skill.sum(0)
        self._members = [SelectiveNaiveBayes(self.balanced).fit(columns, targets) for columns in types]

    def _skill(self, X: np.ndarray, targets: np.ndarray, folds: np.ndarray) -> np.ndarray:
        confusion, weights = np.zeros((len(self.classes_),) * 2), example_weights(targets, True)
        for held in (folds == fold for fold in np.unique(folds)):
            if len(np.unique(targets[~held])) > 1:
                guesses = SelectiveNaiveBayes(self.balanced).fit(X[~held], targets[~held]).predict(X[held])
                np.add.at(confusion, (targets[held], guesses), weights[held])
        return 2 * confusion.diagonal() / np.maximum(confusion.sum(0) + confusion.sum(1), 1e-9)

    def _scores(self, X: np.ndarray) -> np.ndarray:
        votes = np.stack([m.predict_proba(columns) for m, columns in zip(self._members, np.hsplit(X, self.edges_))])
        return np.log((votes * self.weights_[:, None]).sum(0) + 1e-12)

    def get_state(self) -> dict[str, np.ndarray]:
        inner = {f"{i}.{k}": v for i, member in enumerate(self._members) for k, v in member.get_state().items()}
        return super().get_state() | inner

    def set_state(self, state: dict[str, np.ndarray]) -> Self:
        def owned_by(owner: str) -> dict[str, np.ndarray]:
            return {key.rpartition(".")[2]: value for key, value in state.items() if key.rpartition(".")[0] == owner}

        self._members = [SelectiveNaiveBayes().set_state(owned_by(str(i))) for i in range(len(state["weights_"]))]
        return super().set_state(owned_by(""))
