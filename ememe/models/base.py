"""What all models share."""

import inspect
from collections.abc import Iterator
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ememe.errors import EmemeError

VARIANCE_FLOOR = 0.01  # as a share of a feature's variance over all training data


class Model:
    """A subclass gives `_fit` and `_scores`, and keeps what it learns in arrays whose names end in `_`.

    It follows scikit-learn's protocol without its base classes, whose import would add a second to every command.
    """

    takes_frames: ClassVar[bool] = False  # a matrix of frames for each unit, not one vector
    needs_feature_types: ClassVar[bool] = False  # it tells types of features apart, and so needs several
    copies: ClassVar[float] = 1.1  # of the float32 training data that fitting holds, the data itself included
    # The constructor's parameters that are also settings, each with its limits if it is a number.
    tunable: ClassVar[dict[str, tuple[float, float] | None]] = {}

    @classmethod
    def bytes_needed(cls, rows: int, columns: int) -> float:
        """Estimate the memory that training takes."""
        return cls.copies * 4 * rows * columns

    def selected_columns(self) -> np.ndarray | None:
        """Return the columns that training chose, if it chooses any."""
        return None

    def assumed_priors(self, counts: np.ndarray) -> np.ndarray:
        """Return the class priors that its probabilities assume, given each class's training examples."""
        if getattr(self, "balanced", True):
            return np.full(len(counts), 1 / len(counts))
        return counts / counts.sum()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}")
            setattr(self, name, value)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, Tags, TargetTags

        return Tags("classifier", TargetTags(required=True), classifier_tags=ClassifierTags())

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """`groups` are the speakers, which inner folds keep apart."""
        return self.train(X, y, groups)

    def train(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit without importing scikit-learn. Recognisers call this and `log_scores`."""
        X = self._checked(X)
        classes, targets = np.unique(y, return_inverse=True)
        if len(X) != len(targets):
            raise ValueError(f"{len(X)} examples but {len(targets)} labels")
        if len(classes) < 2:
            raise EmemeError(f"training needs two classes or more, but has {classes.tolist()}")
        self.classes_, self.n_features_in_ = np.array(classes.tolist()), X[0].shape[-1]
        self._fit(X, targets, np.zeros(len(X)) if groups is None else np.asarray(groups))
        return self

    def log_scores(self, X: Any) -> np.ndarray:
        """Each class's log probability, up to a constant in each row."""
        if not hasattr(self, "classes_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError("call fit first")
        X = self._checked(X)
        if not len(X):
            return np.zeros((0, len(self.classes_)))
        if X[0].shape[-1] != self.n_features_in_:
            raise ValueError(f"fitted on {self.n_features_in_} features, given {X[0].shape[-1]}")
        return np.concatenate([self._scores(X[rows]) for rows in row_blocks(len(X), self.n_features_in_)])

    def predict_proba(self, X: Any) -> np.ndarray:
        return np.exp(log_softmax(self.log_scores(X)))

    def predict(self, X: Any) -> np.ndarray:
        best = self.log_scores(X).argmax(1)
        return self.classes_[best]

    def score(self, X: Any, y: ArrayLike) -> float:
        return float(np.mean(self.predict(X) == np.asarray(y)))

    def get_state(self) -> dict[str, np.ndarray]:
        return {name: np.asarray(value) for name, value in vars(self).items() if name.endswith("_")}

    def set_state(self, state: dict[str, np.ndarray]) -> Self:
        for name in (name for name in state if name.endswith("_")):
            setattr(self, name, state[name][()])
        return self

    def _checked(self, X: Any) -> Any:
        return finite_matrix(X)

    def _fit(self, X: Any, targets: np.ndarray, groups: np.ndarray) -> None:
        raise NotImplementedError

    def _scores(self, X: Any) -> np.ndarray:
        raise NotImplementedError


def log_softmax(scores: np.ndarray) -> np.ndarray:
    """Of each row. SciPy's is slow to import and to call."""
    shifted = scores - scores.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


def finite_matrix(X: ArrayLike) -> np.ndarray:
    matrix = np.asarray(X)
    matrix = matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)
    if matrix.ndim != 2 or (matrix.size and not np.isfinite(matrix.min() + matrix.max())):
        raise ValueError("expected a matrix of finite numbers")
    return matrix


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices small enough that temporary copies cost no memory worth counting."""
    step = max(1, 2_000_000 // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def group_moments(X: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and variance of the rows of each group, numbered from 0."""
    counts = np.bincount(groups)
    means, variances = np.zeros((2, len(counts), X.shape[1]))
    for group, members in enumerate(np.split(np.argsort(groups, kind="stable"), np.cumsum(counts)[:-1])):
        blocks = [members[rows] for rows in row_blocks(len(members), X.shape[1])]
        means[group] = sum(X[rows].sum(0, dtype=np.float64) for rows in blocks) / max(len(members), 1)
        variances[group] = sum(np.square(X[rows] - means[group]).sum(0) for rows in blocks) / max(len(members), 1)
    return means, variances


def example_weights(targets: np.ndarray, balanced: bool) -> np.ndarray:
    """With `balanced`, every class weighs the same, and the weights still sum to the number of examples."""
    counts = np.bincount(targets)
    return len(targets) / (np.count_nonzero(counts) * counts[targets]) if balanced else np.ones(len(targets))


def inner_folds(groups: np.ndarray, count: int = 4) -> np.ndarray:
    """Each example's fold. Speakers stay whole; a lone speaker's examples are cut into consecutive runs."""
    speakers, numbers = np.unique(groups, return_inverse=True)
    if len(speakers) == 1:
        return np.arange(len(groups)) * min(count, len(groups)) // len(groups)
    return numbers % count
