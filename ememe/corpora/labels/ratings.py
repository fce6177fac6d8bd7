"""From the ratings inside a span to its numbers: their mean over raters and time."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpora.corpus import Corpus, table
from ememe.corpora.labels.timeline import Timeline, union
from ememe.errors import EmemeError, unknown
from ememe.formats.annotations import RATED
from ememe.formats.tables import read_csv, write_csv

FILE = "values.csv"
PLACE = ["id", "speaker", "fold", "turn", "start", "end"]
RATED_SHARE = 0.5  # of a span that ratings must cover


def check_targets(corpus: Corpus, targets: list[str]) -> None:
    """Refuse a target that the corpus does not rate, or rates the same everywhere."""
    known = corpus.ratings.groupby("target")["value"].nunique()
    for target in targets:
        if known.empty:
            raise EmemeError(f"{corpus.info.name} has no numbers for --target {target}; leave the option out")
        if target not in known:
            raise unknown("target", target, known.index)
        if known[target] < 2:
            raise EmemeError(f"{corpus.info.name}: {target} is the same everywhere, so there is nothing to learn")


def with_rated_class(corpus: Corpus) -> Corpus:
    """Give a corpus that has numbers only the one class `RATED`, by which its folds are made and its units counted."""
    return replace(corpus, votes=table("votes", union(corpus.ratings).assign(label=RATED)))


def mean_values(spans: pd.DataFrame, rated: pd.DataFrame, timeline: Timeline, least_share: float) -> np.ndarray:
    """Average the column `value` of `rated` over each span. One that it covers too little of gets NaN."""
    lengths = (spans["end"] - spans["start"]).to_numpy()
    covered = timeline.covered(spans, union(rated))
    is_covered = (covered > 0) & (covered >= least_share * lengths - 1e-6)
    seconds = np.where(is_covered, timeline.covered(spans, rated), np.nan)
    return (timeline.covered(spans, rated.assign(weight=rated["value"])) / seconds).round(5)


def values_of(spans: pd.DataFrame, corpus: Corpus, targets: list[str]) -> pd.DataFrame:
    """Return a row for each span and each target that it is rated on, with the columns `PLACE`, target and value."""
    places = spans[PLACE]
    if "core_start" in spans:
        places = places.assign(start=spans["core_start"], end=spans["core_end"])
    timeline = Timeline(corpus.turns)
    parts = []
    for target in targets:
        ratings = corpus.ratings[corpus.ratings["target"] == target]
        parts.append(places.assign(target=target, value=mean_values(places, ratings, timeline, RATED_SHARE)))
    return pd.concat(parts, ignore_index=True).dropna(subset="value")


def write_values(folder: Path, values: pd.DataFrame) -> None:
    write_csv(folder / FILE, values)


def read_values(folder: Path) -> dict[str, pd.DataFrame]:
    """Read the rated spans of a folder of units or utterances, for each target. Without targets there are none."""
    if not (folder / FILE).is_file():
        return {}
    values = read_csv(folder / FILE, ("start", "end", "value"))
    return dict(iter(values.groupby("target", sort=False)))
