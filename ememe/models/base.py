"""What all models share. Nothing here imports scikit-learn, whose protocol is in `estimator`."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ememe.errors import EmemeError
from ememe.models.arrays import finite_matrix, group_moments, inner_folds, log_softmax, row_blocks
from ememe.models.estimator import Estimator

__all__ = ["VARIANCE_FLOOR", "Model", "group_moments", "inner_folds", "log_softmax", "row_blocks"]

VARIANCE_FLOOR = 0.01  # as a share of a feature's variance over all training data


class TooFewClassesError(EmemeError, ValueError):
    """The user's to fix, and a ValueError as scikit-learn expects."""


class Model(Estimator):
    """A subclass gives `_fit` and `_scores`, and keeps what it learns in arrays whose names end in `_`."""

    takes_frames: ClassVar[bool] = False  # a matrix of frames for each unit, not one vector
    needs_feature_types: ClassVar[bool] = False  # it tells types of features apart, and so needs several
    learns_numbers: ClassVar[bool] = False  # it is of the regressor's own kind, and so its name will do for that alone
    learns_shares: ClassVar[bool] = False  # it has `_fit_shares`
    tunes_encoder: ClassVar[bool] = False  # its features come from an encoder that is tuned in each fold
    copies: ClassVar[float] = 1.1  # of the float32 training data that fitting holds, the data itself included
    # The constructor's parameters that are also settings, each with its limits if it is a number.
    tunable: ClassVar[dict[str, tuple[float, float] | None]] = {}

    @abstractmethod
    def _fit(self, X: Any, targets: np.ndarray, groups: np.ndarray) -> None:
        """Learn from checked examples. `targets` are indices into `classes_`, and `groups` the speakers."""

    def _fit_shares(self, X: Any, shares: np.ndarray, groups: np.ndarray) -> None:
        """Learn from each example's share of each of `classes_`."""
        raise ValueError(f"{type(self).__name__} cannot learn from shares")

    @abstractmethod
    def _scores(self, X: Any) -> np.ndarray:
        """Return the log scores of a block of checked examples."""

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

    def softening(self) -> float:
        """Return the factor by which its scores were made less sure, for audio unlike its training data."""
        return 1.0

    def train(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None, shares: np.ndarray | None = None) -> Self:
        """Fit without scikit-learn's checks. `groups` are the speakers, which inner folds keep apart.

        `shares` are learned in place of the labels. They have a column for each of the sorted classes of `y`.
        """
        self._check_limits()
        X = self._checked(X)
        classes, targets = np.unique(y, return_inverse=True)
        speakers = np.zeros(len(X)) if groups is None else np.asarray(groups)
        if len(targets) != len(X):
            raise ValueError(f"{len(X)} examples but {len(targets)} labels")
        if speakers.shape != (len(X),):
            raise ValueError(f"{len(X)} examples but groups of shape {speakers.shape}")
        if len(classes) < 2:
            raise TooFewClassesError(
                f"training needs two classes or more, but has {len(classes)} class: {classes.tolist()}"
            )
        self.classes_ = np.array(classes.tolist())  # an array of objects could be stored only by pickling
        self.n_features_in_ = X[0].shape[-1]
        if shares is None:
            self._fit(X, targets, speakers)
        else:
            self._fit_shares(X, shares, speakers)
        return self

    def log_scores(self, X: Any) -> np.ndarray:
        """Return each class's log probability, up to a constant in each row."""
        if not hasattr(self, "classes_"):
            raise ValueError(f"this {type(self).__name__} is not trained yet")
        X = self._checked(X)
        if len(X) == 0:
            return np.zeros((0, len(self.classes_)))
        if X[0].shape[-1] != self.n_features_in_:
            raise ValueError(f"fitted on {self.n_features_in_} features, given {X[0].shape[-1]}")
        return np.concatenate([self._scores(X[rows]) for rows in row_blocks(len(X), self.n_features_in_)])

    def get_state(self) -> dict[str, np.ndarray]:
        """Return all that training learned, as arrays that can be stored without pickling."""
        state = {name: np.asarray(value) for name, value in vars(self).items() if name.endswith("_")}
        state.pop("feature_names_in_", None)  # scikit-learn's note of a table's columns, an array of objects
        return state

    def set_state(self, state: dict[str, np.ndarray]) -> Self:
        """Take up what `get_state` returned. Other arrays in `state` are ignored."""
        for name, array in state.items():
            if name.endswith("_"):
                setattr(self, name, array.item() if array.ndim == 0 else array)
        return self

    def _checked(self, X: Any) -> Any:
        """Return the examples in the form that `_fit` and `_scores` take, or raise a ValueError."""
        return finite_matrix(X)

    def _check_limits(self) -> None:
        for name, limits in self.tunable.items():
            value = getattr(self, name)
            if limits is not None and not limits[0] <= value <= limits[1]:
                raise ValueError(f"{type(self).__name__} needs {name} from {limits[0]:g} to {limits[1]:g}, not {value}")
