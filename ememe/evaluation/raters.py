"""The tables of raters: how well they agree, how one does against the others, and how a system follows them."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.corpora.corpus import NUMBERS, table
from ememe.corpora.labels.timeline import Timeline
from ememe.corpora.labels.votes import count_votes, has_raters, is_tied, ratings_of, votes_on
from ememe.evaluation import metrics
from ememe.evaluation.protocol_info import VOTES_FILE
from ememe.evaluation.scorer import read_decisions
from ememe.evaluation.scores import Result, Scored, grouped
from ememe.evaluation.sections import Section
from ememe.evaluation.typesetting import Table, percent
from ememe.formats.annotations import UNLABELLED
from ememe.formats.tables import read_csv

MAX_NAMED = 12  # more raters than this are only shown together
MAX_SYSTEMS = 5
AGREEMENT_EDGES = (0.5, 0.65, 0.8, 0.999)  # each belongs to the range below it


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


def rater_tables(section: Section) -> list[Table]:
    """Make all tables of raters. Without several raters of the same speech there are none."""
    raters = Raters(section.folder, section.about["classes"], has_numbers=bool(section.dimensions))
    made = [_agreement(raters)]
    if not made[0].rows:
        return []
    if len(raters.votes):
        leaders = [ranking[0] for ranking in section.rankings() if ranking[0].level == "unit"]
        made += [_votes_against_others(raters, result) for result in leaders]
        same_items = grouped(section.at("unit"), lambda result: result.items).values()
        made += [_accuracy_by_agreement(raters, results) for results in same_items]
    return made + _ratings_against_others(raters, section)


def _coefficient(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.3f}"


def _agreement(raters: Raters) -> Table:
    rows = []
    if len(raters.votes):
        counts = raters.counts(raters.utterances)
        counts = counts[counts.sum(axis=1) > 1]
        if len(counts):
            measures = metrics.fleiss_kappa(counts), metrics.nominal_alpha(counts)
            rows.append(
                ["classes", str(len(counts)), f"{counts.sum() / len(counts):.1f}", *map(_coefficient, measures)]
            )
    for target in raters.ratings:
        ratings = raters.ratings_against_others(raters.utterances, target)
        if items := ratings["span"].nunique():
            alpha = metrics.interval_alpha(ratings["span"].to_numpy(), ratings["value"].to_numpy())
            rows.append([target, str(items), f"{len(ratings) / items:.1f}", "-", _coefficient(alpha)])
    note = (
        "On the n utterances that have two raters or more. 1 is full agreement, and 0 that of chance."
        " Alpha is nominal for classes, and interval for numbers."
    )
    return Table("Agreement of the raters", note, ["On", "n", "Raters", "Fleiss' kappa", "Krippendorff's alpha"], rows)


def _by_rater(judged: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Group rows by their rater, where there are few enough to name, and then take them all together."""
    groups = {}
    if 1 < judged["rater"].nunique() <= MAX_NAMED:
        groups = {rater or "unnamed": rows for rater, rows in judged.groupby("rater")}
    return groups | {"any one": judged} if len(judged) else {}


def _uar_and_wa(refs: pd.Series, hyps: pd.Series, weights: np.ndarray, raters: Raters) -> tuple[float, float]:
    amounts = np.eye(len(raters.classes))[pd.Index(raters.classes).get_indexer(hyps)] * weights[:, None]
    _, matrices = metrics.confusions(pd.Series(0, refs.index), refs, amounts, raters.classes[:-1])
    return float(metrics.uar(matrices[0])), metrics.accuracy(matrices[0])


def _votes_against_others(raters: Raters, result: Result) -> Table:
    decisions = raters.decisions(result)
    votes = raters.votes_against_others(decisions)
    votes = votes.assign(hyp=votes["span"].map(decisions["hyp"]))
    rows = []
    for rater, own in _by_rater(votes).items():
        weights = own["weight"].to_numpy()
        raters_uar, raters_wa = _uar_and_wa(own["ref"], own["label"], weights, raters)
        models_uar, models_wa = _uar_and_wa(own["ref"], own["hyp"], weights, raters)
        rows.append([rater, *map(percent, (raters_uar, models_uar, raters_wa, models_wa)), f"{weights.sum():.0f}"])
    note = (
        f"Percent. A rater and the model, {result.marked_system}, are both scored against the class that most of the"
        " other raters gave, on the n votes where there is one."
    )
    header = ["Rater", "Rater's UAR", "Model's UAR", "Rater's WA", "Model's WA", "n"]
    return Table(f"One rater against the others: classes, {result.tested_on}", note, header, rows)


def _accuracy_by_agreement(raters: Raters, results: list[Result]) -> Table:
    """Tabulate the scores of systems with the same test items, on the items of each range of agreement."""
    results = sorted(results, key=lambda result: -result.uar)[:MAX_SYSTEMS]
    items = raters.decisions(results[0])
    counts = raters.counts(items)
    for_class = counts[np.arange(len(items)), pd.Index(raters.classes).get_indexer(items["ref"])]
    shares = pd.Series(for_class / counts.sum(axis=1).clip(1))
    shares = shares[(items["ref"] != UNLABELLED) & (counts.sum(axis=1) > 1)]
    all_hyps = [items["id"].map(raters.decisions(result).set_index("id")["hyp"]) for result in results]
    rows = []
    shades = []
    for _, own in shares.groupby(np.digitize(shares, AGREEMENT_EDGES, right=True)):
        refs = items["ref"][own.index]
        uars, was = zip(*(_uar_and_wa(refs, hyps[own.index], np.ones(len(own)), raters) for hyps in all_hyps))
        rows.append([_range_name(own), str(len(own)), *map(percent, (*uars, *was))])
        shades.append([0, *(score / 100 for score in (*uars, *was))])
    numbers = [f" {number}" for number in range(1, len(results) + 1)] if len(results) > 1 else [""]
    systems = " ".join(f"System{number}: {result.marked_system}." for number, result in zip(numbers, results))
    note = f"Percent, on the n test units whose class had this share of the votes. {systems}"
    header = ["Agreement", "n", *(f"UAR{number}" for number in numbers), *(f"WA{number}" for number in numbers)]
    return Table(f"Accuracy against the raters' agreement: {results[0].tested_on}", note, header, rows, shades=shades)


def _range_name(shares: pd.Series) -> str:
    lowest, highest = f"{100 * shares.min():.0f}", f"{100 * shares.max():.0f}"
    return f"{lowest} %" if lowest == highest else f"{lowest}-{highest} %"


def _ratings_against_others(raters: Raters, section: Section) -> list[Table]:
    made = []
    for result in section.best_dimensions():
        if result.level != "unit":
            continue
        decisions = raters.decisions(result)
        rows = []
        for target in raters.ratings:
            ratings = raters.ratings_against_others(decisions, target)
            ratings = ratings.assign(hyp=ratings["span"].map(decisions[f"value({target})"]).astype(float))
            for rater, own in _by_rater(ratings).items():
                scores = metrics.ccc(own["ref"], own["value"]), metrics.ccc(own["ref"], own["hyp"])
                rows.append([target, rater, str(len(own)), *map(_coefficient, scores)])
        note = f"A rater and the model, {result.marked_system}, are both scored against the mean of the other raters."
        header = ["Target", "Rater", "n", "Rater's CCC", "Model's CCC"]
        made.append(Table(f"One rater against the others: numbers, {result.tested_on}", note, header, rows, 2))
    return made
