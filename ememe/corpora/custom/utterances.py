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
    ordered = spans.sort_values(["turn", "start"])
    earlier_end = ordered["end"].groupby(ordered["turn"]).cummax().groupby(ordered["turn"]).shift()
    clusters = (~(ordered["start"] < earlier_end)).cumsum()
    overlapping = ordered[clusters.duplicated(keep=False)]
    if judges.max() == 0 or overlapping.empty:
        return spans
    marked = (judged["end"] - judged["start"]).groupby(judges).transform("sum")
    overlapping = overlapping.assign(
        judges=judges.groupby(judged["span"]).agg(frozenset),
        count=judges.groupby(judged["span"]).nunique(),
        marked=marked.groupby(judged["span"]).max(),
    )
    rivals = []
    for _, cluster in overlapping.groupby(clusters):
        rivals += _rivals(cluster.sort_values(["count", "marked"], ascending=False, kind="stable"))
    return spans.drop(rivals)


def _rivals(cluster: pd.DataFrame) -> list[int]:
    """List the spans of which a quarter or more lies in other raters' spans that come before them and are kept."""
    starts = cluster["start"].to_numpy()
    ends = cluster["end"].to_numpy()
    judges = cluster["judges"].tolist()
    is_kept = np.zeros(len(cluster), bool)
    for row in range(len(cluster)):
        shared = (ends.clip(max=ends[row]) - starts.clip(min=starts[row])).clip(min=0) * is_kept
        taken = sum(shared[other] for other in shared.nonzero()[0] if not judges[other] & judges[row])
        is_kept[row] = taken < (ends[row] - starts[row]) / 4
    return cluster.index[~is_kept].tolist()
