"""What each of several raters said of a span, and each class's share of their votes.

A unit's shares are stored in `utt2shares`, as JSON.
"""

import json

import numpy as np
import pandas as pd

from ememe.corpora.labels.rules import EPSILON
from ememe.corpora.labels.timeline import Timeline
from ememe.errors import EmemeError
from ememe.formats.annotations import UNLABELLED

NO_SHARES = "{}"


def has_raters(judged: pd.DataFrame) -> bool:
    """Tell whether votes or ratings name several raters, or count them."""
    return judged["rater"].nunique() > 1 or ("weight" in judged and bool((judged["weight"] > 1).any()))


def votes_on(spans: pd.DataFrame, votes: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """Return the columns span (a position), rater, label and weight. A rater votes for a label on over half a span."""
    shared = _shared_time(spans, votes, timeline)
    shared["weighted"] = shared["weight"] * shared["share"]
    sums = shared.groupby(["span", "rater", "label"], as_index=False)[["share", "weighted"]].sum()
    sums["weight"] = (sums["weighted"] / sums["share"]).round()
    return sums[sums["share"] > 0.5].reset_index(drop=True)[["span", "rater", "label", "weight"]]


def count_votes(votes: pd.DataFrame, spans: int, labels: list[str]) -> np.ndarray:
    """Sum what `votes_on` gave, with a row for each span and a column for each of the labels."""
    counts = np.zeros((spans, len(labels)))
    np.add.at(counts, (votes["span"], pd.Index(labels).get_indexer(votes["label"])), votes["weight"])
    return counts


def is_tied(votes: np.ndarray) -> np.ndarray:
    """Tell for each row of votes whether several labels lead, or there is no vote."""
    return (votes >= votes.max(1, keepdims=True) * (1 - 1e-5)).sum(1) > 1


def ratings_of(spans: pd.DataFrame, ratings: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """Return the columns span (a position), rater and value: the mean of each rater who rated over half a span."""
    shared = _shared_time(spans, ratings, timeline)
    shared["weighted"] = shared["value"] * shared["share"]
    sums = shared.groupby(["span", "rater"], as_index=False)[["share", "weighted"]].sum()
    sums["value"] = sums["weighted"] / sums["share"]
    return sums[sums["share"] > 0.5].reset_index(drop=True)[["span", "rater", "value"]]


def _shared_time(spans: pd.DataFrame, judged: pd.DataFrame, timeline: Timeline) -> pd.DataFrame:
    """Repeat each row of `judged` for each `span` that it overlaps, with the `share` of that span that it covers."""
    starts, ends = timeline.place(spans)
    judged_starts, judged_ends = timeline.place(judged)
    order = np.argsort(starts, kind="stable")
    firsts = np.searchsorted(np.maximum.accumulate(ends[order]), judged_starts, side="right")
    counts = (np.searchsorted(starts[order], judged_ends) - firsts).clip(0)
    rows = np.repeat(np.arange(len(judged)), counts)
    steps = np.arange(len(rows)) - np.repeat(counts.cumsum() - counts, counts)
    positions = order[firsts[rows] + steps]
    overlap = np.minimum(ends[positions], judged_ends[rows]) - np.maximum(starts[positions], judged_starts[rows])
    shares = overlap / np.maximum(ends - starts, 1)[positions]
    return judged.iloc[rows].assign(span=positions, share=shares)[overlap > 0]


def shares_as_text(votes: np.ndarray, classes: list[str]) -> list[str]:
    """Write the shares of each row of votes."""
    shares = (votes / np.maximum(votes.sum(1, keepdims=True), EPSILON)).round(4).tolist()
    return [json.dumps({name: share for name, share in zip(classes, row) if share}) for row in shares]


def with_ties_labelled(units: pd.DataFrame) -> pd.DataFrame:
    """Label each unit on which the raters were tied with one of its leading classes, so that it is learned from."""
    has_shares = units["shares"] != NO_SHARES
    if not has_shares.any():
        raise EmemeError(
            "train.shares needs the votes of several raters, which this corpus lacks; see docs/own-data.md"
        )
    ties = units["shares"][has_shares & (units["label"] == UNLABELLED)].map(json.loads)
    leaders = ties.map(lambda shares: max(shares, key=shares.get))
    return units.assign(label=leaders.reindex(units.index).fillna(units["label"]))


def share_matrix(units: pd.DataFrame) -> np.ndarray:
    """Return a row for each unit, and a column for each of their labels in order. Votes for other classes are lost."""
    shares = pd.DataFrame(map(json.loads, units["shares"])).reindex(columns=sorted(set(units["label"])))
    matrix = shares.fillna(0).to_numpy(float)
    return matrix / matrix.sum(axis=1, keepdims=True)
