"""Tables of raters: how well they agree, how one does against the others, and how a system follows their agreement."""

import math

import numpy as np
import pandas as pd

from ememe.evaluation import agreement, metrics
from ememe.evaluation.concordance import ccc
from ememe.evaluation.raters import Raters
from ememe.evaluation.results import Result
from ememe.evaluation.tables.cells import marked_system, percent, unit_of
from ememe.evaluation.tables.numbers import best_dimensions
from ememe.evaluation.tables.records import Section, Table, grouped
from ememe.evaluation.tables.scores import rankings
from ememe.formats.annotations import UNLABELLED

MAX_NAMED = 12  # more raters than this are only shown together
MAX_SYSTEMS = 5
AGREEMENT_EDGES = (0.5, 0.65, 0.8, 0.999)  # each belongs to the range below it


def rater_tables(section: Section) -> list[Table]:
    """Make all tables of raters. Without several raters of the same speech there are none."""
    raters = Raters(section.folder, section.about["classes"], has_numbers=bool(section.dimensions))
    made = [_agreement(raters)]
    if not made[0].rows:
        return []
    if len(raters.votes):
        leaders = [ranking[0] for ranking in rankings(section) if ranking[0].level == "unit"]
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
            measures = agreement.fleiss_kappa(counts), agreement.nominal_alpha(counts)
            rows.append(
                ["classes", str(len(counts)), f"{counts.sum() / len(counts):.1f}", *map(_coefficient, measures)]
            )
    for target in raters.ratings:
        ratings = raters.ratings_against_others(raters.utterances, target)
        if items := ratings["span"].nunique():
            alpha = agreement.interval_alpha(ratings["span"].to_numpy(), ratings["value"].to_numpy())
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
        f"Percent. A rater and the model, {marked_system(result)}, are both scored against the class that most of the"
        " other raters gave, on the n votes where there is one."
    )
    header = ["Rater", "Rater's UAR", "Model's UAR", "Rater's WA", "Model's WA", "n"]
    return Table(f"One rater against the others: classes, {unit_of(result)}", note, header, rows)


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
    systems = " ".join(f"System{number}: {marked_system(result)}." for number, result in zip(numbers, results))
    note = f"Percent, on the n test units whose class had this share of the votes. {systems}"
    header = ["Agreement", "n", *(f"UAR{number}" for number in numbers), *(f"WA{number}" for number in numbers)]
    return Table(f"Accuracy against the raters' agreement: {unit_of(results[0])}", note, header, rows, shades=shades)


def _range_name(shares: pd.Series) -> str:
    lowest, highest = f"{100 * shares.min():.0f}", f"{100 * shares.max():.0f}"
    return f"{lowest} %" if lowest == highest else f"{lowest}-{highest} %"


def _ratings_against_others(raters: Raters, section: Section) -> list[Table]:
    made = []
    for result in best_dimensions(section):
        if result.level != "unit":
            continue
        decisions = raters.decisions(result)
        rows = []
        for target in raters.ratings:
            ratings = raters.ratings_against_others(decisions, target)
            ratings = ratings.assign(hyp=ratings["span"].map(decisions[f"value({target})"]).astype(float))
            for rater, own in _by_rater(ratings).items():
                scores = ccc(own["ref"], own["value"]), ccc(own["ref"], own["hyp"])
                rows.append([target, rater, str(len(own)), *map(_coefficient, scores)])
        note = f"A rater and the model, {marked_system(result)}, are both scored against the mean of the other raters."
        header = ["Target", "Rater", "n", "Rater's CCC", "Model's CCC"]
        made.append(Table(f"One rater against the others: numbers, {unit_of(result)}", note, header, rows, 2))
    return made
