"""Each class's share of the raters' votes on a unit. `utt2shares` holds them as JSON."""

import json

import numpy as np
import pandas as pd

from ememe.annotation import UNLABELLED
from ememe.errors import EmemeError
from ememe.units.rules import EPSILON

NO_SHARES = "{}"


def shares_as_text(votes: np.ndarray, classes: list[str]) -> list[str]:
    """Write the shares of each row of votes."""
    shares = (votes / np.maximum(votes.sum(1, keepdims=True), EPSILON)).round(4).tolist()
    return [json.dumps({name: share for name, share in zip(classes, row) if share}) for row in shares]


def with_ties_labelled(units: pd.DataFrame) -> pd.DataFrame:
    """Label each unit on which the raters were tied with one of its leading classes, so that it is learned from."""
    has_shares = units["shares"] != NO_SHARES
    if not has_shares.any():
        raise EmemeError("train.shares needs the votes of several raters, which this corpus lacks; see docs/raters.md")
    ties = units["shares"][has_shares & (units["label"] == UNLABELLED)].map(json.loads)
    leaders = ties.map(lambda shares: max(shares, key=shares.get))
    return units.assign(label=leaders.reindex(units.index).fillna(units["label"]))


def share_matrix(units: pd.DataFrame) -> np.ndarray:
    """Return a row for each unit, and a column for each of their labels in order. Votes for other classes are lost."""
    shares = pd.DataFrame(map(json.loads, units["shares"])).reindex(columns=sorted(set(units["label"])))
    matrix = shares.fillna(0).to_numpy(float)
    return matrix / matrix.sum(axis=1, keepdims=True)
