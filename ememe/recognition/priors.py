"""The user's own class priors, in place of those that a model assumes."""

from collections.abc import Mapping

import numpy as np

from ememe.errors import EmemeError, unknown

SLACK = 0.01  # by which rounded shares may miss 1


def prior_bias(given: Mapping[str, float], classes: list[str], assumed: np.ndarray) -> np.ndarray:
    """Return what to add to each class's log probability. Classes that are not named share what is left of 1."""
    for name in given:
        if name not in classes:
            raise unknown("class", name, classes)
    is_open = np.array([name not in given for name in classes])
    rest = 1 - sum(given.values())
    are_shares = all(0 <= share <= 1 for share in given.values())
    if not are_shares or rest < -SLACK or (rest > SLACK and not is_open.any()):
        raise EmemeError(f"priors are shares that add up to 1, such as neutral=0.8; got {dict(given)}")
    priors = np.array([given.get(name, 0.0) for name in classes], float)
    priors[is_open] = max(rest, 0) * assumed[is_open] / max(assumed[is_open].sum(), 1e-12)
    return np.log(np.maximum(priors, 1e-300) / assumed)
