"""Tables of the scores of numbers, such as arousal."""

from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.tables.cells import marked_system, unit_of
from ememe.evaluation.tables.records import Section, Table, grouped

MEASURES = {"ccc": "CCC [95 %]", "correlation": "Correlation [95 %]", "mean_error": "Mean error [95 %]"}


def dimension_scores(section: Section) -> Table:
    """Tabulate how well each system's numbers agree with the mean of the raters."""
    rows = []
    for result in section.dimensions:
        for target, each in result.targets.items():
            measures = [measure_with_interval(each["scores"], name) for name in MEASURES]
            row = [target, *measures, unit_of(result), marked_system(result), str(each["scores"]["n"])]
            if row not in rows:  # experiments that differ only in their classifier
                rows.append(row)
    order = list(dict.fromkeys(row[0] for row in rows))
    rows.sort(key=lambda row: order.index(row[0]))
    note = (
        "CCC is 1 where predictions equal the ratings; unlike the correlation, it falls if their mean or scale is off."
        " The mean error is absolute, on the ratings' own scale. Intervals resample speakers."
    )
    return Table("Numbers", note, ["Target", *MEASURES.values(), "Unit", "System", "n"], rows, text_columns=6)


def measure_with_interval(scores: dict[str, float], name: str) -> str:
    return f"{scores[name]:.3f} [{scores[f'{name}_low']:.3f}, {scores[f'{name}_high']:.3f}]"


def best_dimensions(section: Section) -> list[Dimensions]:
    """Return the system with the highest mean CCC on each set of test items, test-normalised only if all are."""
    same_items = grouped(section.dimensions, lambda result: result.items).values()
    return [max(results, key=lambda result: (result.norm == "train", result.merit)) for results in same_items]
