"""report.html: one file, with no script, no audio and nothing fetched. Jinja escapes every label and id."""

import math
from typing import NamedTuple

from ememe.evaluation import figures, tables
from ememe.evaluation.census import QUANTILES
from ememe.evaluation.results import Result
from ememe.evaluation.scoring import LabelledSpan
from ememe.evaluation.tables import Section

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#c9b800", "#5d3a9b", "#7a4b2a")
MAX_LINES = 6
AXIS_MARGIN = 0.1  # in powers of two, so that no point lies on the chart's edge


class ChartPoint(NamedTuple):
    x: float  # in percent of the chart's width
    result: Result


class LengthChart(NamedTuple):
    ticks: list[tuple[float, str]]  # x and its label
    lines: dict[str, list[ChartPoint]]  # by system


class ShownTurn(NamedTuple):
    name: str
    seconds: float
    rows: list[tuple[str, list[LabelledSpan]]]  # the reference, then each unit's best system


def report_html(sections: list[Section]) -> str:
    """Return the text of report.html."""
    environment = figures.templates()
    environment.globals.update(figures=figures, colour=_colour, length_chart=_length_chart, shown_turns=_shown_turns)
    return environment.get_template("report.html.jinja").render(sections=sections)


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def _length_chart(section: Section) -> LengthChart | None:
    """Lay out the UAR against each unit's median length, on a logarithmic axis, with a line for each system."""
    systems = _systems_on_several_units(section)
    if not systems:
        return None
    log_lengths = {}
    for results in systems:
        for result in results:
            quantiles = section.unit_counts[tables.unit_of(result)]["seconds"]
            log_lengths[result] = math.log2(max(quantiles[QUANTILES.index(0.5)], 0.01))
    left = math.floor(min(log_lengths.values()) - AXIS_MARGIN)
    right = math.ceil(max(log_lengths.values()) + AXIS_MARGIN)

    def x_of(log_length: float) -> float:
        return round(100 * (log_length - left) / (right - left), 1)

    lines = {}
    for results in systems:
        by_length = sorted(results, key=lambda result: log_lengths[result])
        points = [ChartPoint(x_of(log_lengths[result]), result) for result in by_length]
        lines[tables.system_across_units(results[0])] = points
    ticks = [(x_of(power), f"{2.0**power:.3g} s") for power in range(left, right + 1)]
    return LengthChart(ticks, lines)


def _systems_on_several_units(section: Section) -> list[list[Result]]:
    """Return the results of each system to draw. Those normalised in training and with most units come first."""
    tested_as_trained = [result for result in section.at("unit") if result.unit == result.test_unit]
    by_system = tables.grouped(tested_as_trained, lambda result: (result.system, result.norm))
    systems = [results for results in by_system.values() if len(results) > 1]
    systems.sort(key=lambda results: (results[0].norm != "train", -len(results)))
    return systems[:MAX_LINES]


def _shown_turns(section: Section) -> list[ShownTurn]:
    """Return the turns on which the reference is drawn above each unit's best system."""
    results = [result for result in section.at("time") if not result.is_baseline]
    if not results:
        return []
    results.sort(key=lambda result: -result.wa)
    best_systems = [ranking[0] for ranking in tables.grouped(results, lambda result: result.items).values()]
    turns = []
    for turn, timeline in best_systems[0].details["timelines"].items():
        rows = [("reference", timeline["ref"])]
        for result in best_systems:
            name = tables.marked(tables.unit_of(result), result.marks)
            rows.append((name, result.details["timelines"][turn]["hyp"]))
        _, last_end, _ = timeline["ref"][-1]
        turns.append(ShownTurn(turn, last_end, rows))
    return turns
