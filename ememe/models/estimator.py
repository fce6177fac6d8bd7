"""The base class of all classifiers, which also makes each a scikit-learn estimator.

Importing scikit-learn takes a second, and every command imports the models. So nothing here inherits from its classes,
and each method imports what it needs when it is called. Recognisers call no method that does.
"""

import inspect
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ememe.errors import EmemeError
from ememe.models.arrays import finite_matrix, log_softmax, row_blocks

if TYPE_CHECKING:
    from sklearn.utils import Tags
    from sklearn.utils.metadata_routing import MetadataRequest

VARIANCE_FLOOR = 0.01  # as a share of a feature's variance over all training data
FLOAT_TYPES = (np.float64, np.float32)  # other numbers are converted to the first

# Whether a meta-estimator passes a piece of metadata on, or the name under which it gets it. None makes it an error.
Request = bool | str | None


class TooFewClassesError(EmemeError, ValueError):
    """Training data with fewer than two classes. It is also a ValueError, as scikit-learn expects."""


class Model(ABC):
    """A classifier. Its constructor only stores its parameters, each under its own name.

    A subclass gives `_fit` and `_scores`, and keeps what it learns in arrays whose names end in `_`.
    """

    version: ClassVar[int] = 1  # raise it when the same examples give another model, so that recipes train again
    takes_frames: ClassVar[bool] = False  # a matrix of frames for each unit, not one vector
    needs_feature_types: ClassVar[bool] = False  # it tells types of features apart, and so needs several
    learns_numbers: ClassVar[bool] = False  # it is a ridge like the regressor, so --models may name it for numbers
    learns_shares: ClassVar[bool] = False  # it has `_fit_shares`
    tunes_encoder: ClassVar[bool] = False  # its features come from an encoder that is tuned in each fold
    copies: ClassVar[float] = 1.1  # of the float32 training data that fitting holds, the data itself included
    # The constructor's parameters that are also settings, each with its limits if it is a number.
    tunable: ClassVar[dict[str, tuple[float, float] | None]] = {}

    classes_: np.ndarray
    # Each class's mean scores under equal priors, if speech of a class also moves the scores of others. For adaptation.
    class_scores_: np.ndarray | None = None

    # Speakers are asked for by default, since inner folds that mix them would choose badly, and in silence.
    _groups_request: Request = True
    _sample_weight_request: Request = None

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

    # scikit-learn's protocol, on top of `train` and `log_scores`.

    def fit(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit the model. `groups` are the speakers, which inner folds keep apart."""
        from sklearn.utils.multiclass import check_classification_targets
        from sklearn.utils.validation import column_or_1d, validate_data

        if self.takes_frames:  # scikit-learn has no check for a list of matrices, so `train` does it
            y = column_or_1d(y, warn=True)
        else:
            X, y = validate_data(self, X, y, dtype=FLOAT_TYPES)
        check_classification_targets(y)
        return self.train(X, y, groups)

    def predict(self, X: Any) -> np.ndarray:
        """Return each example's most probable class."""
        scores = self._validated_scores(X)
        return self.classes_[scores.argmax(axis=1)]

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each example's probabilities, in the order of `classes_`."""
        return np.exp(log_softmax(self._validated_scores(X)))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Return the accuracy, from 0 to 1."""
        from sklearn.metrics import accuracy_score

        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))

    def _validated_scores(self, X: Any) -> np.ndarray:
        from sklearn.utils.validation import check_is_fitted, validate_data

        check_is_fitted(self, "classes_")
        if not self.takes_frames:
            X = validate_data(self, X, dtype=FLOAT_TYPES, reset=False)
        return self.log_scores(X)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters. None is an estimator itself, so `deep` changes nothing."""
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        """Change some of the constructor's parameters."""
        known = self.get_params()
        for name, value in params.items():
            if name not in known:
                raise ValueError(f"{type(self).__name__} has no parameter {name!r}. Choose from: {', '.join(known)}")
            setattr(self, name, value)
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        """Tell meta-estimators which metadata to pass on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.fit.add_request(param="groups", alias=self._groups_request)
        request.score.add_request(param="sample_weight", alias=self._sample_weight_request)
        return request

    def set_fit_request(self, *, groups: Request) -> Self:
        """Say whether meta-estimators pass `groups` to `fit`, or under which name they get them."""
        _require_metadata_routing()
        self._groups_request = groups
        return self

    def set_score_request(self, *, sample_weight: Request) -> Self:
        """Say whether meta-estimators pass `sample_weight` to `score`, or under which name they get it."""
        _require_metadata_routing()
        self._sample_weight_request = sample_weight
        return self

    def __sklearn_clone__(self) -> Self:
        """Return an unfitted copy, with the same parameters and requests."""
        from sklearn.base import clone

        copy = type(self)(**clone(self.get_params(), safe=False))
        for name in ("_groups_request", "_sample_weight_request"):
            if name in vars(self):
                setattr(copy, name, getattr(self, name))
        return copy

    def __sklearn_tags__(self) -> Tags:
        from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

        return Tags(
            estimator_type="classifier",
            target_tags=TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(two_d_array=not self.takes_frames, three_d_array=self.takes_frames),
        )

    def __repr__(self) -> str:
        """Show the parameters that differ from their defaults."""
        changed = []
        for name, parameter in inspect.signature(type(self)).parameters.items():
            value = repr(getattr(self, name))
            if value != repr(parameter.default):
                changed.append(f"{name}={value}")
        return f"{type(self).__name__}({', '.join(changed)})"


def _require_metadata_routing() -> None:
    from sklearn import get_config

    if not get_config()["enable_metadata_routing"]:
        raise RuntimeError("a request has no effect until sklearn.set_config(enable_metadata_routing=True) is called")
