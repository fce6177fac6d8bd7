"""Tables with a column for each class: recalls and confusions, beside the published ones."""

from collections.abc import Iterator

from ememe.evaluation.published import PublishedScores
from ememe.evaluation.results import Result
from ememe.evaluation.tables.cells import citing, marked, marked_system, percent, significance, unit_of
from ememe.evaluation.tables.records import Section, Table, grouped
from ememe.features.registry import EMOVOICE_TYPES

EMOVOICE_SETS = (*EMOVOICE_TYPES, "emovoice")  # each type alone, then all together
MIN_COMPARED_SETS = 3


def class_recalls(section: Section) -> Table:
    """Tabulate each result's recall per class. Single feature types have a table of their own."""
    rows = []
    shades = []
    sources = []
    for result in section.results:
        if result.feats in EMOVOICE_TYPES:
            continue
        paper = section.published.scores(result)
        rows.append([unit_of(result), marked_system(result), result.level, *_recall_cells(result, paper)])
        shades.append([recall / 100 for recall in result.recalls.values()])
        sources.append(paper.recalls_source)
    classes = section.results[0].classes if section.results else []
    header = ["Unit", "System", "Level", *classes]
    return Table("Recall per class", citing("Percent.", sources), header, rows, text_columns=3, shades=shades)


def _recall_cells(result: Result, paper: PublishedScores) -> list[str]:
    return [percent(recall, paper.recalls.get(name)) for name, recall in result.recalls.items()]


def feature_types(section: Section) -> Iterator[Table]:
    """Tabulate the recall per class of EmoVoice's feature types, wherever several were tried alike."""
    results = [result for result in section.at("unit") if result.feats in EMOVOICE_SETS]
    for alike in grouped(results, lambda result: (result.items, result.unit, result.norm, result.changes)).values():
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
        rows.append([f"{feature_type}, {result.model}", *_recall_cells(result, paper), uar])
        shades.append([recall / 100 for recall in (*result.recalls.values(), result.uar)])
        sources.append(paper.recalls_source)
    first = results[0]
    title = marked(f"Feature types and classes, on {unit_of(first)} units", first.marks)
    note = citing("Recall in percent.", sources) + _late_fusion_note(results)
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
    return f" Late fusion {outcome} all types together: {gain:+.1f} points, {significance(late, early)}."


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
        note = citing(note, [paper.confusion_source])
    title = f"Confusion per {result.level}: {unit_of(result)}, {marked_system(result)}"
    return Table(title, note, ["True", *columns, "n"], rows, shades=shares)
