"""Sums and runs over tables of spans, with the columns turn, start and end."""

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


class Timeline:
    """All turns laid end to end on one axis, so that sums over spans need no loop."""

    def __init__(self, turns: pd.DataFrame) -> None:
        self._index = turns.index
        self._starts = turns["start"].to_numpy()
        self._ends = turns["end"].to_numpy()
        self._offsets = np.concatenate([[0], np.cumsum(np.ceil(self._ends - self._starts) + 1)[:-1]])

    def place(self, spans: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return starts and ends on the axis, in whole microseconds so that ties are exact. Turns' edges clip them."""
        turn = self._index.get_indexer(spans["turn"])
        first, last = self._starts[turn], self._ends[turn]
        start, end = (spans[edge].to_numpy(float).clip(first, last) - first for edge in ("start", "end"))
        return np.rint((start + self._offsets[turn]) * 1e6), np.rint((end + self._offsets[turn]) * 1e6)

    def covered(self, spans: pd.DataFrame, by: pd.DataFrame) -> np.ndarray:
        """Sum the seconds that each span shares with the rows of `by`, times their weight if they have one."""
        if not len(by):
            return np.zeros(len(spans))
        weights = by["weight"].to_numpy() if "weight" in by else np.ones(len(by))
        edges, edge_numbers = np.unique(np.concatenate(self.place(by)), return_inverse=True)
        height = np.cumsum(np.bincount(edge_numbers, np.concatenate([weights, -weights]))).round(9)
        area = np.concatenate([[0], np.cumsum(height[:-1] * np.diff(edges))])
        start, end = self.place(spans)
        return np.rint(np.interp(end, edges, area) - np.interp(start, edges, area)) / 1e6

    def tally(self, spans: pd.DataFrame, by: pd.DataFrame, column: str, values: list[str]) -> np.ndarray:
        """Do as `covered`, with a column for each of the `values` that `by[column]` takes."""
        return np.column_stack([self.covered(spans, by[by[column] == value]) for value in values])

    def members(self, spans: pd.DataFrame, words: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return the range of `words` whose middle lies in each span."""
        word_starts, word_ends = self.place(words)
        middles = np.maximum.accumulate((word_starts + word_ends) / 2)
        start, end = self.place(spans)
        return np.searchsorted(middles, start), np.searchsorted(middles, end)


def starts_turn(spans: pd.DataFrame) -> np.ndarray:
    return (spans["turn"] != spans["turn"].shift()).to_numpy(bool, na_value=True)


def pauses_before(spans: pd.DataFrame) -> np.ndarray:
    return (spans["start"] - spans["end"].shift()).to_numpy().round(6)


def runs(spans: pd.DataFrame, breaks: np.ndarray) -> pd.DataFrame:
    """Join neighbours. A new run starts with each turn and at each of `breaks`; `first` and `stop` are its rows."""
    edges = np.append(np.flatnonzero(breaks | starts_turn(spans)), len(spans))
    first, stop = edges[:-1], edges[1:]
    ends = np.maximum.reduceat(spans["end"].to_numpy(), first) if len(first) else np.zeros(0)
    return spans.iloc[first][["turn", "start"]].reset_index(drop=True).assign(end=ends, first=first, stop=stop)


def union(spans: pd.DataFrame) -> pd.DataFrame:
    """Join spans that overlap, as those of several raters do."""
    spans = spans.sort_values(["turn", "start"], ignore_index=True)
    reached = spans.groupby("turn")["end"].cummax().shift()
    return runs(spans, (spans["start"] >= reached).to_numpy())[["turn", "start", "end"]]


def singles(spans: pd.DataFrame) -> pd.DataFrame:
    """Make each row a run of its own."""
    return runs(spans, np.ones(len(spans), bool))


def label_runs(spans: pd.DataFrame, column: str = "label") -> pd.DataFrame:
    """Join neighbours of one label, across any gap inside their turn."""
    labels = spans[column].to_numpy()
    joined = runs(spans, labels != np.roll(labels, 1))
    return joined.assign(**{column: labels[joined["first"]]})
