"""Checks of labelled spans. Each takes a table with the fields of `Span`, a recording and its duration."""

from typing import Any

import pandas as pd

from ememe.errors import EmemeError
from ememe.formats.kaldi import MAX_OVERSHOOT

MIN_TYPICAL_LENGTH = 0.02  # seconds


def check_times(spans: pd.DataFrame) -> None:
    """Refuse spans that are empty, lie outside their file, or are in another unit than seconds."""
    is_empty = spans["start"] >= spans[["end", "duration"]].min(axis=1)
    is_outside = is_empty | (spans["end"] > spans["duration"] + MAX_OVERSHOOT)
    if is_outside.any():
        span = spans[is_outside].iloc[0]
        raise EmemeError(
            f"{span.place}: {span.start:g} to {span.end:g} is no span inside the {span.duration:.2f} s of {span.file};"
            " times are seconds, the start before the end (name the columns start_ms and end_ms for milliseconds)."
            ' If each file is already cut to its span, --columns "start= end=" leaves the times unused'
        )
    is_tiny = (spans["end"] - spans["start"] < MIN_TYPICAL_LENGTH) & (spans["end"] < spans["duration"])
    if is_tiny.mean() > 0.5:  # pandas writes its times to a workbook as days
        span = spans[is_tiny].iloc[0]
        raise EmemeError(
            f"{span.place}: {span.start:g} to {span.end:g} is too short for speech, as are most spans;"
            " write times in seconds, not in days or hours"
        )


def check_repeats(spans: pd.DataFrame) -> None:
    """Refuse audio that one rater judged twice, or that is given to two speakers or two folds."""
    spans = spans[~((spans["votes"] > 0) & spans.duplicated(["place", "target"]))]  # a row of counts is one judgement
    columns = ["span", "rater", "target"]
    if (is_repeat := spans.duplicated(columns)).any():
        second = spans[is_repeat].iloc[0]
        first = spans[(spans[columns] == second[columns]).all(axis=1)].iloc[0]
        remedy = "keep one row"
        if not second.rater:
            remedy += ", name the column of raters with --columns rater=HEADING, or choose rows with corpus.rows"
        raise EmemeError(
            f"{second.place}: this audio of {second.file} is listed a second time, after {first.place}; {remedy}"
        )
    for column in ("speaker", "fold"):
        firsts = spans.groupby("span")[["place", column]].transform("first")
        if (differs := spans[column] != firsts[column]).any():
            raise EmemeError(
                f"{spans['place'][differs].iloc[0]}: this audio has another {column} at"
                f" {firsts['place'][differs].iloc[0]}; give it the same in every row"
            )


def check_overlaps(spans: pd.DataFrame) -> None:
    """Refuse a span of which half or more has another label by the same rater, since that label could outvote it."""
    votes = spans[(spans["target"] == "") & (spans["votes"] == 0)]
    ordered = votes.sort_values(["recording", "speaker", "start"])
    owners = ordered.groupby(["recording", "speaker", "rater"], sort=False).ngroup()
    earlier_end = ordered["end"].groupby(owners).cummax().groupby(owners).shift()
    has_overlap = owners.isin(owners[ordered["start"] < earlier_end])
    for _, own in ordered[has_overlap].groupby(owners):
        latest: dict[str, Any] = {}  # for each label, the span that ends last so far
        for span in own.itertuples():
            for other in latest.values():
                shared = min(span.end, other.end) - span.start
                shorter = min(span.end - span.start, other.end - other.start)
                if other.label != span.label and shared >= shorter / 2 - 1e-9:
                    raise EmemeError(
                        f"{span.place}: {span.label!r} from {span.start:g} to {span.end:g} s overlaps {other.label!r}"
                        f" from {other.start:g} to {other.end:g} s at {other.place}; a speaker has one label at a time,"
                        " so shorten or split one of them"
                    )
            if span.label not in latest or span.end > latest[span.label].end:
                latest[span.label] = span


def check_turns_have_one_fold(spans: pd.DataFrame) -> None:
    is_mixed = spans.groupby("turn")["fold"].transform("nunique") > 1
    if is_mixed.any():
        raise EmemeError(f"{spans['place'][is_mixed].iloc[0]}: this speaker is in two folds; keep each speaker in one")
