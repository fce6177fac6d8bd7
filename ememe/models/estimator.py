"""scikit-learn's classifier protocol, on top of a model's `train` and `log_scores`.

Importing scikit-learn takes a second, and every command imports the models. So nothing here inherits from its classes,
and each method imports what it needs when it is called. Recognisers call no method that does.
"""

import inspect
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from ememe.models.arrays import log_softmax

if TYPE_CHECKING:
    from sklearn.utils import Tags
    from sklearn.utils.metadata_routing import MetadataRequest

FLOAT_TYPES = (np.float64, np.float32)  # other numbers are converted to the first

# Whether a meta-estimator passes a piece of metadata on, or the name under which it gets it. None makes it an error.
Request = bool | str | None


class Estimator(ABC):
    """A classifier whose constructor only stores its parameters, each under its own name."""

    takes_frames: ClassVar[bool]
    classes_: np.ndarray

    # Speakers are asked for by default, since inner folds that mix them would choose badly, and in silence.
    _groups_request: Request = True
    _sample_weight_request: Request = None

    @abstractmethod
    def train(self, X: Any, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Fit without scikit-learn."""

    @abstractmethod
    def log_scores(self, X: Any) -> np.ndarray:
        """Return each class's log probability, up to a constant in each row."""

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

    def get_metadata_routing(self) -> "MetadataRequest":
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

    def __sklearn_tags__(self) -> "Tags":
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
