"""Tables that compare systems and units by their overall scores."""

from collections.abc import Iterator

from ememe.evaluation.results import Result
from ememe.evaluation.tables.cells import (
    marked_if_oracle,
    marked_system,
    percent,
    significance,
    system_across_units,
    unit_of,
    with_interval,
)
from ememe.evaluation.tables.records import Section, Table, grouped
from ememe.evaluation.timing import BOUNDARY_TOLERANCE
from ememe.features.registry import EMOVOICE_TYPES


def rankings(section: Section) -> list[list[Result]]:
    """Rank the systems on each set of test items from best to worst.

    Test-normalised systems are ranked only where there are no others.
    """
    results = [result for result in section.results if result.is_main_level]
    ranked = []
    for same_items in grouped(results, lambda result: result.items).values():
        train_normalised = [result for result in same_items if result.norm == "train"]
        ranked.append(sorted(train_normalised or same_items, key=lambda result: -result.uar))
    return ranked


def leaders(section: Section) -> Table:
    """Tabulate each unit's best system, and its lead over the next."""
    rows = []
    for best, *others in rankings(section):
        if others:
            second = others[0]
            lead = f"{best.uar - second.uar:.1f} over {second.system}: {significance(best, second)}"
        else:
            lead = "the only system"
        rows.append([unit_of(best), with_interval(best), marked_system(best), lead])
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
        unit_of(result),
        result.feats,
        result.model + result.changes,
        result.norm,
        marked_if_oracle(result.needs, result),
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
    unit_names = {result.items: marked_if_oracle(unit_of(result), result) for result in results}
    rows = []
    for system, system_results in grouped(results, system_across_units).items():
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
    system = "always the commonest class" if result.is_baseline else marked_system(result)
    boundaries = result.details["boundaries"]
    return [
        unit_of(result),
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
