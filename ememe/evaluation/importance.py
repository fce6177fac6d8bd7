"""Feature importance: the features that set each class apart, and the types of features that a system depends on."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.evaluation.scores import Result

SHOWN_TYPES = 4  # for each class
LEAST_UNITS = 3


class Contrast(NamedTuple):
    """How one feature differs between a class and the other classes."""

    label: str
    feature: str
    type: str
    size: float  # Cohen's d, positive if the class has more
    agreeing: int  # the speakers who differ in that direction
    speakers: int  # those who have both the class and others


class Dependence(NamedTuple):
    """How a system scores without one type of features."""

    type: str
    features: int
    uar: float  # with the type's features shuffled among the test units


@dataclass
class FeatureImportance:
    """What was found out about one system's features."""

    result: Result
    units: int  # the test units that were drawn
    uar: float  # on those
    contrasts: list[Contrast]
    dependences: list[Dependence]


def contrasts(
    X: np.ndarray, labels: np.ndarray, speakers: np.ndarray, names: list[str], types: list[str]
) -> list[Contrast]:
    """Find each class's most distinctive features among the columns of X, which have `names` and `types`.

    A type gives only its best one, since the next best mostly repeat it.
    """
    X = (X - X.mean(axis=0)) / np.maximum(X.std(axis=0), 1e-12)
    speaker_numbers = np.unique(speakers, return_inverse=True)[1]
    found = []
    for label in np.unique(labels):
        is_member = labels == label
        if min(is_member.sum(), (~is_member).sum()) < LEAST_UNITS:
            continue
        sizes = _cohens_d(X, is_member)
        best_of_type: dict[str, int] = {}
        for column in np.argsort(-np.abs(sizes), kind="stable"):
            best_of_type.setdefault(types[column], column)
        for column in list(best_of_type.values())[:SHOWN_TYPES]:
            differences = _speaker_differences(X[:, column], is_member, speaker_numbers)
            agreeing = int(np.sum(differences * sizes[column] > 0))
            found.append(Contrast(label, names[column], types[column], sizes[column], agreeing, len(differences)))
    return found


def _cohens_d(X: np.ndarray, is_member: np.ndarray) -> np.ndarray:
    """Divide the difference of the two groups' means by their pooled deviation. X must be standardised."""
    share = is_member.mean()
    difference = X[is_member].mean(axis=0) / (1 - share)
    within = np.maximum(1 - share * (1 - share) * difference**2, 1e-4) * len(X) / (len(X) - 2)
    return difference / np.sqrt(within)


def _speaker_differences(values: np.ndarray, is_member: np.ndarray, speakers: np.ndarray) -> np.ndarray:
    """Return the class's mean less the others' mean, for each speaker who has both."""
    members, others = np.bincount(speakers, is_member), np.bincount(speakers, ~is_member)
    has_both = (members > 0) & (others > 0)
    member_sums, other_sums = np.bincount(speakers, values * is_member), np.bincount(speakers, values * ~is_member)
    return member_sums[has_both] / members[has_both] - other_sums[has_both] / others[has_both]
