"""Tables of how far a system's confidence holds, and of what it hears."""

from ememe.evaluation.confidence import Confidence, Threshold
from ememe.evaluation.hearing import Hearing
from ememe.evaluation.results import Result
from ememe.evaluation.tables.cells import marked_system, percent, unit_of
from ememe.evaluation.tables.records import Section, Table
from ememe.evaluation.tables.scores import rankings


def with_confidence(section: Section) -> list[Result]:
    """Return each unit's best system, if its scores tell of its confidence. Those of an older ememe do not."""
    return [best for best, *_ in rankings(section) if "confidence" in best.details]


def confidence(result: Result) -> Table:
    """Tabulate what abstaining below each threshold gives, and say how far confidence and accuracy are apart."""
    assessed: Confidence = result.details["confidence"]
    stated = sum(each["confidence"] * each["share"] for each in assessed["bins"]) / 100
    right = sum(each["accuracy"] * each["share"] for each in assessed["bins"]) / 100
    table = thresholds(assessed["thresholds"], result.level)
    table.title = f"Confidence: {unit_of(result)}, {marked_system(result)}"
    table.note = f"Its answers are {stated:.0f} % sure on average, and {right:.0f} % are right. {table.note}"
    return table


def thresholds(records: list[Threshold], level: str) -> Table:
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


def contrasts(hearing: Hearing) -> Table:
    """Tabulate the features that set each class apart."""
    rows: list[list[str]] = []
    labels = set()
    for each in hearing.contrasts:
        label = "" if each.label in labels else each.label  # only the first of a class's rows names it
        labels.add(each.label)
        size = f"{abs(each.size):.2f} {'higher' if each.size > 0 else 'lower'}"
        agreeing = f"{each.agreeing} of {each.speakers}" if each.speakers else "-"
        rows.append([label, each.type, size, each.feature, agreeing])
    note = (
        f"Each class against the others, on {hearing.units} units, by the strongest feature of the strongest types. The"
        " size is Cohen's d, in standard deviations: 0.8 is large. The last column counts the speakers who differ in"
        " that direction."
    )
    title = f"What sets each class apart: {unit_of(hearing.result)}, {hearing.result.feats}"
    return Table(title, note, ["Class", "Type", "Size", "Feature", "Speakers"], rows, text_columns=4)


def dependences(hearing: Hearing) -> Table:
    """Tabulate what the system loses without each type of feature. With one type only there is nothing to compare."""
    ranked = sorted(hearing.dependences, key=lambda each: each.uar) if len(hearing.dependences) > 1 else []
    losses = [hearing.uar - each.uar for each in ranked]
    rows = [[each.type, str(each.features), percent(loss)] for each, loss in zip(ranked, losses)]
    shades = [[0, max(loss, 0) / max(*losses, 1)] for loss in losses]
    note = (
        f"Points lost from a UAR of {hearing.uar:.1f} on unseen speakers, when one type's features are shuffled among"
        " the test units. A type that others repeat loses little, however much it holds."
    )
    title = f"What it depends on: {unit_of(hearing.result)}, {marked_system(hearing.result)}"
    return Table(title, note, ["Type", "Features", "UAR lost"], rows, shades=shades)
