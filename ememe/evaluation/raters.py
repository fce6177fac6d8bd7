"""The raters of a protocol's corpus, set against each other and against a system's decisions."""

from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpora.corpus import NUMBERS, table
from ememe.corpora.labels.labeller import Labeller
from ememe.corpora.labels.timeline import Timeline
from ememe.corpora.labels.votes import count_votes, has_raters, is_tied, ratings_of, votes_on
from ememe.evaluation.results import Scored
from ememe.evaluation.scoring import read_decisions
from ememe.formats.annotations import UNLABELLED
from ememe.formats.tables import read_csv, write_csv

VOTES_FILE = "raters.csv"  # the votes as the protocol's classes; there is none without several raters


def write_raters_votes(labeller: Labeller, folder: Path) -> None:
    if labeller.has_raters:
        write_csv(folder / VOTES_FILE, labeller.votes)


class Raters:
    """Reads the votes and ratings of several raters from a protocol's corpus. Either may be empty."""

    def __init__(self, folder: Path, classes: list[str], has_numbers: bool) -> None:
        self.classes = [*classes, UNLABELLED]  # the last stands for any label that is no class
        self.votes = read_csv(folder / VOTES_FILE, NUMBERS) if (folder / VOTES_FILE).is_file() else table("votes")
        ratings = read_csv(folder / "ratings.csv", NUMBERS) if has_numbers else table("ratings")
        self.ratings = {target: rows for target, rows in ratings.groupby("target", sort=False) if has_raters(rows)}
        if len(self.votes) or self.ratings:
            self.utterances = read_csv(folder / "utterances.csv", NUMBERS)
            self.timeline = Timeline(self.utterances.groupby("turn").agg({"start": "min", "end": "max"}))
        self._decisions: dict[Path, pd.DataFrame] = {}

    def decisions(self, result: Scored) -> pd.DataFrame:
        """Read what a system decided of every test unit, also of those on which the raters were tied."""
        folder = result.folder.with_name(result.folder.name.replace("score", "decode", 1))
        if folder not in self._decisions:
            self._decisions[folder] = read_decisions(folder)
        return self._decisions[folder]

    def counts(self, spans: pd.DataFrame) -> np.ndarray:
        """Count the votes, with a row for each span and a column for each of `classes`."""
        return count_votes(votes_on(spans, self.votes, self.timeline), len(spans), self.classes)

    def votes_against_others(self, spans: pd.DataFrame) -> pd.DataFrame:
        """List each vote with `ref`, the class that most other raters gave its span, if one class leads."""
        votes = votes_on(spans, self.votes, self.timeline)
        own = np.eye(len(self.classes))[pd.Index(self.classes).get_indexer(votes["label"])]
        others = count_votes(votes, len(spans), self.classes)[votes["span"]] - own
        votes["ref"] = np.array(self.classes, object)[others.argmax(axis=1)]
        return votes[~is_tied(others) & (votes["ref"] != UNLABELLED)]

    def ratings_against_others(self, spans: pd.DataFrame, target: str) -> pd.DataFrame:
        """List each rating of a span that has several, with `ref`, the mean of the other raters."""
        ratings = ratings_of(spans, self.ratings[target], self.timeline)
        by_span = ratings.groupby("span")["value"]
        others = by_span.transform("size") - 1
        return ratings.assign(ref=(by_span.transform("sum") - ratings["value"]) / others)[others > 0]
