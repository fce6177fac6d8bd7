"""The tables of a section, which RESULTS and the report share. A table with nothing to show has no rows.

Those of the raters are in `raters`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from ememe.evaluation import metrics
from ememe.evaluation.census import MAX_WORDS, ClassCounts
from ememe.evaluation.importance import FeatureImportance
from ememe.evaluation.metrics import Confidence, Threshold
from ememe.evaluation.published import PublishedScores
from ememe.evaluation.scores import Result, grouped
from ememe.evaluation.sections import Section
from ememe.evaluation.timing import BOUNDARY_TOLERANCE
from ememe.evaluation.typesetting import Table, percent
from ememe.features.registry import EMOVOICE_TYPES
from ememe.formats.text import read_text
from ememe.segmenters.units.registry import unit_named

NUMBER_MEASURES = {"ccc": "CCC [95 %]", "correlation": "Correlation [95 %]", "mean_error": "Mean error [95 %]"}
EMOVOICE_SETS = (*EMOVOICE_TYPES, "emovoice")  # each type alone, then all together
MIN_COMPARED_SETS = 3  # of those, for a table of their own
MAX_SPEAKERS = 60
MAX_FEATURES = 30


# Systems side by side.


def leaders(section: Section) -> Table:
    """Tabulate each unit's best system, and its lead over the next."""
    rows = []
    for best, *others in section.rankings():
        if others:
            second = others[0]
            lead = f"{best.uar - second.uar:.1f} over {second.marked_system}: {best.significance(second)}"
        else:
            lead = "the only system"
        rows.append([best.tested_on, with_interval(best), best.marked_system, lead])
    note = "The lead is tested in pairs over speakers. Each unit has its own test items, so the rows are no ranking."
    return Table("What leads for each unit", note, ["Unit", "UAR [95 %]", "Best system", "Lead"], rows, text_columns=4)


def all_scores(section: Section) -> Table:
    """Tabulate every result, with columns for the published scores where there are any."""
    header = ["Unit", "Tested on", "Features", "Model", "Norm", "Needs", "Level", "n", "UAR [95 %]", "WA"]
    rows = [_score_row(result) for result in section.results]
    note = "Percent. Intervals resample speakers. A norm other than train uses the test side's own statistics."

    papers = [section.published.scores(result) for result in section.results]
    published_columns = {
        "Published UAR": [paper.uar for paper in papers],
        "Published WA": [paper.wa for paper in papers],
    }
    for name, values in published_columns.items():
        if any(value is not None for value in values):
            header.append(name)
            for row, value in zip(rows, values):
                row.append(percent(value))
    sources = sorted({paper.source for paper in papers if paper.uar is not None})
    if sources:
        note += f" Published: {'; '.join(sources)}."
    return Table("All scores", note, header, rows, text_columns=7)


def _score_row(result: Result) -> list[str]:
    return [
        result.unit,
        result.tested_on,
        result.feats,
        result.model + result.variant,
        result.norm,
        result.needs + result.oracle_mark,
        result.level,
        str(round(result.pooled.sum())),
        with_interval(result),
        percent(result.wa),
    ]


def unit_grids(section: Section) -> Iterator[Table]:
    """Tabulate the UAR with a row for each system and a column for each unit, at each level but `time`."""
    for level, results in grouped(section.results, lambda result: result.level).items():
        if level != "time":
            yield _unit_grid(level, [result for result in results if result.feats not in EMOVOICE_TYPES])


def _unit_grid(level: str, results: list[Result]) -> Table:
    unit_names = {result.items: result.tested_on + result.oracle_mark for result in results}
    rows = []
    for system, system_results in grouped(results, lambda result: result.system + result.norm_mark).items():
        cells = {result.items: with_interval(result) for result in system_results}
        rows.append([system, *(cells.get(items, "") for items in unit_names)])
    header = ["System", *unit_names.values()]
    return Table(f"Units and systems, scored per {level}", "UAR [95 % interval].", header, rows)


def time_ranking(section: Section) -> Table:
    """Tabulate all results over time, from the least wrong time to the most."""
    rows = [_time_row(result) for result in sorted(section.at("time"), key=lambda result: -result.wa)]
    header = ["Unit", "System", "Needs", "Time wrong", "UAR [95 %]", "EDER", "Boundary precision", "Boundary recall"]
    note = (
        "Percent of all labelled time; time that no unit covers is an error. EDER averages the error over recordings."
        f" A boundary counts within {BOUNDARY_TOLERANCE} s."
    )
    if any("false_seconds" in result.details for result in section.at("time")):
        note += " A label on what is no speech is an error too, except in the UAR."
    return Table("All units over time", note, header, rows, text_columns=3)


def _time_row(result: Result) -> list[str]:
    system = "always the commonest class" if result.is_baseline else result.marked_system
    boundaries = result.details["boundaries"]
    return [
        result.tested_on,
        system,
        result.needs,
        percent(100 - result.wa),
        with_interval(result),
        percent(result.details["eder"]),
        _share(boundaries["hits"], boundaries["found"]),
        _share(boundaries["hits"], boundaries["true"]),
    ]


def _share(part: int, whole: int) -> str:
    return percent(100 * part / whole if whole else None)


def dimension_scores(section: Section) -> Table:
    """Tabulate how well each system's numbers agree with the mean of the raters."""
    rows = []
    for result in section.dimensions:
        for target, each in result.targets.items():
            measures = [_measure_with_interval(each["scores"], name) for name in NUMBER_MEASURES]
            row = [target, *measures, result.tested_on, result.marked_system, str(each["scores"]["n"])]
            if row not in rows:  # experiments that differ only in their classifier
                rows.append(row)
    order = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: order.index(row[0]))
    note = (
        "CCC is 1 where predictions equal the ratings; unlike the correlation, it falls if their mean or scale is off."
        " The mean error is absolute, on the ratings' own scale. Intervals resample speakers."
    )
    return Table("Numbers", note, ["Target", *NUMBER_MEASURES.values(), "Unit", "System", "n"], rows, text_columns=6)


def _measure_with_interval(scores: dict[str, float], name: str) -> str:
    return f"{scores[name]:.3f} [{scores[f'{name}_low']:.3f}, {scores[f'{name}_high']:.3f}]"


def class_recalls(section: Section) -> Table:
    """Tabulate each result's recall per class. Single feature types have a table of their own."""
    rows = []
    shades = []
    sources = []
    for result in section.results:
        if result.feats in EMOVOICE_TYPES:
            continue
        paper = section.published.scores(result)
        rows.append([result.tested_on, result.marked_system, result.level, *_recall_cells(result, paper)])
        shades.append([recall / 100 for recall in result.recalls.values()])
        sources.append(paper.recalls_source)
    classes = section.results[0].classes if section.results else []
    header = ["Unit", "System", "Level", *classes]
    return Table("Recall per class", _citing("Percent.", sources), header, rows, text_columns=3, shades=shades)


def _recall_cells(result: Result, paper: PublishedScores) -> list[str]:
    return [percent(recall, paper.recalls.get(name)) for name, recall in result.recalls.items()]


def feature_types(section: Section) -> Iterator[Table]:
    """Tabulate the recall per class of EmoVoice's feature types, wherever several were tried alike."""
    results = [result for result in section.at("unit") if result.feats in EMOVOICE_SETS]
    for alike in grouped(results, lambda each: (each.items, each.unit, each.norm, *each.changes.items())).values():
        if len({result.feats for result in alike}) >= MIN_COMPARED_SETS:
            yield _feature_type_table(section, alike)


def _feature_type_table(section: Section, results: list[Result]) -> Table:
    results = sorted(results, key=lambda result: (EMOVOICE_SETS.index(result.feats), result.model))
    rows = []
    shades = []
    sources = []
    for result in results:
        paper = section.published.scores(result)
        feature_type = result.feats.partition(".")[2] or "all"
        uar = percent(result.uar, paper.mean_recall)
        rows.append([f"{feature_type}, {result.model}{result.variant}", *_recall_cells(result, paper), uar])
        shades.append([recall / 100 for recall in (*result.recalls.values(), result.uar)])
        sources.append(paper.recalls_source)
    first = results[0]
    title = f"Feature types and classes, on {first.tested_on} units{first.marks}"
    if first.unit != first.test_unit:
        title += f", trained on {first.unit}"
    note = _citing("Recall in percent.", sources) + _late_fusion_note(results)
    return Table(title, note, ["Type", *first.classes, "UAR"], rows, shades=shades)


def _late_fusion_note(results: list[Result]) -> str:
    """Compare late fusion with one model on all types, if both are among the results."""
    by_model = {result.model: result for result in results if result.feats == "emovoice"}
    late = by_model.get("late-fusion")
    early = by_model.get("cfs-nb")
    if late is None or early is None:
        return ""
    outcome = "beats" if late.uar > early.uar else "does not beat"
    gain = late.uar - early.uar
    return f" Late fusion {outcome} all types together: {gain:+.1f} points, {late.significance(early)}."


# One system in detail.


def confusion(section: Section, result: Result) -> Table:
    """Tabulate a result's confusion matrix in percent of each true class."""
    paper = section.published.scores(result)
    columns = list(result.classes)
    if result.pooled[:, -1].any():
        columns.append("none")
    totals = result.pooled.sum(axis=1)
    shares = (result.pooled[:, : len(columns)] / totals.clip(min=1e-9)[:, None]).tolist()
    rows = []
    for true_class, row_shares, total in zip(result.classes, shares, totals):
        published_row = paper.confusion.get(true_class, {})
        cells = [percent(100 * share, published_row.get(column)) for column, share in zip(columns, row_shares)]
        rows.append([true_class, *cells, f"{total:.0f}"])
    note = "Percent of each true class."
    if paper.confusion:
        note = _citing(note, [paper.confusion_source])
    title = f"Confusion per {result.level}: {result.tested_on}, {result.marked_system}"
    return Table(title, note, ["True", *columns, "n"], rows, shades=shares)


def speaker_recalls(result: Result) -> Table:
    """Tabulate each speaker's recall per class, from the lowest UAR up."""
    speakers = result.details["speakers"]
    uars = metrics.uar(result.confusions)
    rows = []
    shades = []
    for index in np.argsort(uars, kind="stable")[:MAX_SPEAKERS]:
        values = [*metrics.recalls(result.confusions[index]).tolist(), uars[index]]
        rows.append([speakers[index], *map(percent, values)])
        shades.append([value / 100 for value in values])
    note = "Percent, the hardest speakers first"
    if len(speakers) > MAX_SPEAKERS:
        note += f", {MAX_SPEAKERS} of them"
    return Table("Recall per speaker", f"{note}.", ["Speaker", *result.classes, "UAR"], rows, shades=shades)


def accuracy_by_length(result: Result) -> Table:
    """Tabulate the accuracy on units of each range of lengths."""
    rows = []
    for length_bin in result.details.get("by_length", []):
        if length_bin["to"] is None:
            lengths = f"{length_bin['from']:g} s or more"
        else:
            lengths = f"{length_bin['from']:g} to {length_bin['to']:g} s"
        rows.append([lengths, str(length_bin["n"]), percent(length_bin["wa"])])
    return Table("Accuracy by the unit's length", "", ["Length", "n", "WA"], rows)


def selected_features(result: Result) -> Table:
    """Tabulate the features that most folds selected."""
    paths = sorted(result.folder.parent.glob("model/fold*/selected.txt"))
    counts: Counter[str] = Counter()
    for path in paths:
        counts.update(read_text(path).splitlines())
    rows = [[name, str(count)] for name, count in counts.most_common(MAX_FEATURES)]
    per_fold = counts.total() / max(len(paths), 1)
    note = f"{per_fold:.0f} a fold; all are in {result.experiment}/model/fold*/selected.txt."
    return Table("Features selected most often", note, ["Feature", "Folds"], rows)


def confidence(result: Result) -> Table:
    """Tabulate what abstaining below each threshold gives, and say how far confidence and accuracy are apart."""
    assessed: Confidence = result.details["confidence"]
    stated = sum(each["confidence"] * each["share"] for each in assessed["bins"]) / 100
    right = sum(each["accuracy"] * each["share"] for each in assessed["bins"]) / 100
    table = thresholds(assessed["thresholds"], result.level)
    table.title = f"Confidence: {result.tested_on}, {result.marked_system}"
    table.note = f"Its answers are {stated:.0f} % sure on average, and {right:.0f} % are right. {table.note}"
    return table


def thresholds(records: list[Threshold], level: str) -> Table:
    """Tabulate the coverage and the accuracy at each threshold of confidence."""
    rows = []
    for each in records:
        accuracy = f"{each['accuracy']:.1f} [{each['accuracy_low']:.1f}, {each['accuracy_high']:.1f}]"
        rows.append([f"{each['threshold']:g}", percent(each["coverage"]), accuracy])
    items = "labelled time" if level == "time" else "test units"
    note = (
        f"With --min-score at a threshold, the coverage is the percentage of the {items} that still get a label, and"
        " the accuracy is that of those labels."
    )
    return Table("Confidence", note, ["Threshold", "Coverage", "Accuracy [95 %]"], rows)


def contrasts(importance: FeatureImportance) -> Table:
    """Tabulate the features that set each class apart."""
    rows: list[list[str]] = []
    labels = set()
    for each in importance.contrasts:
        label = "" if each.label in labels else each.label  # only the first of a class's rows names it
        labels.add(each.label)
        size = f"{abs(each.size):.2f} {'higher' if each.size > 0 else 'lower'}"
        agreeing = f"{each.agreeing} of {each.speakers}" if each.speakers else "-"
        rows.append([label, each.type, size, each.feature, agreeing])
    note = (
        f"Each class against the others, on {importance.units} units, by the strongest feature of the strongest types."
        " The size is Cohen's d, in standard deviations: 0.8 is large. The last column counts the speakers who differ"
        " in that direction."
    )
    title = f"What sets each class apart: {importance.result.tested_on}, {importance.result.feats}"
    return Table(title, note, ["Class", "Type", "Size", "Feature", "Speakers"], rows, text_columns=4)


def dependences(importance: FeatureImportance) -> Table:
    """Tabulate what the system loses without each type of feature. With one type only there is nothing to compare."""
    ranked = sorted(importance.dependences, key=lambda each: each.uar) if len(importance.dependences) > 1 else []
    losses = [importance.uar - each.uar for each in ranked]
    rows = [[each.type, str(each.features), percent(loss)] for each, loss in zip(ranked, losses)]
    shades = [[0, max(loss, 0) / max(*losses, 1)] for loss in losses]
    note = (
        f"Points lost from a UAR of {importance.uar:.1f} on unseen speakers, when one type's features are shuffled"
        " among the test units. A type that others repeat loses little, however much it holds."
    )
    title = f"What it depends on: {importance.result.tested_on}, {importance.result.marked_system}"
    return Table(title, note, ["Type", "Features", "UAR lost"], rows, shades=shades)


# The units themselves.


def unit_counts(section: Section) -> Table:
    """Tabulate the units per class, and the spans that were left out."""
    classes = section.about["classes"]
    rows = []
    sources = []
    for unit, counts in section.unit_counts.items():
        paper = section.published.counts(section.name, unit)
        sources.append(paper.get("source", ""))
        for side, side_counts in counts["counts"].items():
            rows.append([unit, side, *_count_cells(side_counts, classes, paper.get(side))])
        for reason, left_out in counts["left_out"].items():
            rows.append([unit, f"left out: {reason}", *_count_cells(left_out, classes)])
    return Table("Units per class", _citing("", sources), ["Unit", "Part", *classes, "Total"], rows, text_columns=2)


def _count_cells(counts: ClassCounts, classes: list[str], published: ClassCounts | None = None) -> list[str]:
    """Write the count of each class, with the published one in brackets, and then the total."""
    cells = []
    for name in classes:
        cell = str(counts.get(name, 0))
        if published:
            cell += f" ({published[name]})"
        cells.append(cell)
    return [*cells, str(sum(counts.values()))]


def unit_durations(section: Section) -> Table:
    """Tabulate the quantiles of each unit's duration."""
    rows = []
    for unit, counts in section.unit_counts.items():
        rows.append([unit, *(f"{seconds:.2f}" for seconds in counts["seconds"])])
    return Table("Unit durations", "Seconds.", ["Unit", "5 %", "25 %", "Median", "75 %", "95 %"], rows)


def words_per_chunk(section: Section) -> Table:
    """Tabulate how many words the units of each class have, for units that are runs of words."""
    rows = []
    shades = []
    for unit, counts in section.unit_counts.items():
        if not unit_named(unit.partition("+")[0]).groups_words:
            continue
        for name, histogram in counts["words"].items():
            total = max(sum(histogram), 1)
            shares = [count / total for count in histogram]
            rows.append([unit, name, *(percent(100 * share) for share in shares)])
            shades.append(shares)
    header = ["Unit", "Class", *map(str, range(1, MAX_WORDS)), f"{MAX_WORDS}+"]
    return Table("Words per chunk", "Percent of each class's units.", header, rows, text_columns=2, shades=shades)


# Cells and notes that several tables have.


def with_interval(result: Result) -> str:
    """Write a result's UAR and its confidence interval."""
    low, high = result.interval
    return f"{result.uar:.1f} [{low:.1f}, {high:.1f}]"


def _citing(note: str, sources: Iterable[str]) -> str:
    """Add to a note where the figures in brackets come from. Empty sources are skipped."""
    citations = [f"In brackets: {source}." for source in sorted(set(sources)) if source]
    return " ".join([note, *citations]).strip()
