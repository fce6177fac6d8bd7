"""Which of the spans that raters judged become utterances."""

import numpy as np
import pandas as pd


def distinct_spans(judged: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each value of the column `span`, with the first text, gender and fold that anyone gave it."""
    spans = judged.drop_duplicates("span").set_index("span")
    for column in ("text", "gender", "fold"):
        given = judged[judged[column] != ""].drop_duplicates("span").set_index("span")[column]
        spans[column] = given.reindex(spans.index, fill_value="")
    return spans


def without_rival_spans(spans: pd.DataFrame, judged: pd.DataFrame) -> pd.DataFrame:
    """Where raters drew different edges around the same speech, keep one rater's, so that it is tested once.

    Spans that more raters gave come first, and then those of the rater who marked most.
    """
    judges = judged.groupby(["rater", "target"]).ngroup()  # the tiers of two targets may differ as two raters do
    if judges.max() == 0:
        return spans
    ordered = spans.sort_values(["turn", "start"])
    earlier_end = ordered["end"].groupby(ordered["turn"]).cummax().groupby(ordered["turn"]).shift()
    clusters = (~(ordered["start"] < earlier_end)).cumsum()
    overlapping = ordered[clusters.duplicated(keep=False)]
    if overlapping.empty:
        return spans
    marked = (judged["end"] - judged["start"]).groupby(judges).transform("sum")
    overlapping = overlapping.assign(
        judges=judges.groupby(judged["span"]).agg(frozenset),
        count=judges.groupby(judged["span"]).nunique(),
        marked=marked.groupby(judged["span"]).max(),
    )
    rivals = []
    for _, cluster in overlapping.groupby(clusters):
        rivals += _rivals(cluster)
    return spans.drop(rivals)


def _rivals(cluster: pd.DataFrame) -> list[int]:
    """List the spans of which a quarter or more lies in kept spans of other raters. They come in the order of time."""
    starts = cluster["start"].tolist()
    ends = cluster["end"].tolist()
    judges = cluster["judges"].tolist()
    first_neighbours = np.searchsorted(np.maximum.accumulate(ends), starts, side="right")
    last_neighbours = np.searchsorted(starts, ends)
    is_kept = np.zeros(len(cluster), bool)
    for row in np.lexsort([-cluster["marked"], -cluster["count"]]):
        taken = 0.0
        for other in range(first_neighbours[row], last_neighbours[row]):
            if is_kept[other] and not judges[other] & judges[row]:
                taken += max(min(ends[row], ends[other]) - max(starts[row], starts[other]), 0)
        is_kept[row] = taken < (ends[row] - starts[row]) / 4
    return cluster.index[~is_kept].tolist()
