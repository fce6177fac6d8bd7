"""Tables that describe the units themselves: how many there are, and how long."""

from ememe.evaluation.census import MAX_WORDS, ClassCounts
from ememe.evaluation.tables.cells import citing, percent
from ememe.evaluation.tables.records import Section, Table
from ememe.segmenters.units.registry import unit_named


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
    return Table("Units per class", citing("", sources), ["Unit", "Part", *classes, "Total"], rows, text_columns=2)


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
