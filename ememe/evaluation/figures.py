"""Figures as SVG, which the report shows and which also stand alone as files."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from ememe.evaluation import tables
from ememe.evaluation.census import QUANTILES
from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.results import Result
from ememe.evaluation.scoring import LabelledSpan
from ememe.evaluation.tables import Section

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#c9b800", "#5d3a9b", "#7a4b2a")
MAX_LINES = 6
AXIS_MARGIN = 0.1  # in powers of two, so that no point lies on the chart's edge
MOST_TICKS = 6


class Figure(NamedTuple):
    name: str  # for its file
    svg: str


class Axis(NamedTuple):
    """The scale of a square plot, which both of its axes share."""

    low: float
    high: float
    ticks: list[float]

    @classmethod
    def around(cls, values: np.ndarray) -> "Axis":
        """Make an axis with round ticks that holds all values."""
        low, high = float(values.min()), float(values.max())
        least_step = (high - low or 1) / (MOST_TICKS - 1)
        power = 10 ** math.floor(math.log10(least_step))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least_step)
        first = math.floor(low / step)
        last = max(math.ceil(high / step), first + 1)
        return cls(first * step, last * step, [number * step for number in range(first, last + 1)])

    def share(self, value: float) -> float:
        return (value - self.low) / (self.high - self.low)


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


@cache
def templates() -> jinja2.Environment:
    """Open the templates of the report and its figures. Jinja escapes every label and id."""
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.globals.update(tables=tables, colour=_colour)
    return environment


def _draw(macro: str, *arguments: object) -> str:
    return getattr(templates().get_template("figures.svg.jinja").module, macro)(*arguments)


def scatter_plots(result: Dimensions) -> list[Figure]:
    """Draw each target's predictions against its ratings."""
    figures = []
    for target, each in result.targets.items():
        title = f"{target}: CCC {each['scores']['ccc']:.2f}"
        svg = _draw("scatter", title, Axis.around(np.array(each["points"])), each["points"])
        figures.append(Figure(f"predictions {target} {tables.unit_of(result)}", svg))
    return figures


def reliability_plot(result: Result) -> Figure:
    """Draw how often answers are right against how sure they are."""
    svg = _draw("reliability", "Reliability", Axis.around(np.array([0, 100])), result.details["confidence"]["bins"])
    return Figure(f"reliability {tables.unit_of(result)}", svg)


def all_figures(section: Section) -> list[Figure]:
    """Draw every figure of a section of the report, each to stand alone."""
    figures = [figure for result in tables.best_dimensions(section) for figure in scatter_plots(result)]
    figures += map(reliability_plot, tables.with_confidence(section))
    if chart := length_chart(section):
        figures.append(Figure("unit length", _draw("lengths", "UAR against each unit's median length", chart)))
    for number, turn in enumerate(shown_turns(section), 1):
        svg = _draw("timeline", f"{turn.name}, {turn.seconds:.1f} s", turn, section.results[0].classes)
        figures.append(Figure(f"timeline {number}", svg))
    return figures


def _colour(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def length_chart(section: Section) -> LengthChart | None:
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


def shown_turns(section: Section) -> list[ShownTurn]:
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
