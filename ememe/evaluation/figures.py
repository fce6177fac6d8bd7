"""Figures as SVG, which the report shows and which also stand alone as files."""

import math
import textwrap
from collections.abc import Iterator
from itertools import cycle
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ememe.evaluation.census import QUANTILES
from ememe.evaluation.scorer import LabelledSpan
from ememe.evaluation.scores import Dimensions, Result, grouped
from ememe.evaluation.sections import Section
from ememe.formats.drawing import GREY, as_bytes, new_axes, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#c9b800", "#5d3a9b", "#7a4b2a")
MAX_LINES = 6
SIDE, WIDTH = 230, 400  # in points, of a square plot and of the others. A phone has to show them too
LINE_LETTERS = 52  # that fit that width


class Figure(NamedTuple):
    name: str  # for its file
    title: str
    svg: str


class SectionFigures(NamedTuple):
    """The figures of one section of the report."""

    scatter_plots: dict[Dimensions, list[Figure]]
    reliability_plots: dict[Result, Figure]
    length_chart: Figure | None
    timelines: list[Figure]

    def all(self) -> list[Figure]:
        scatter_plots = [figure for figures in self.scatter_plots.values() for figure in figures]
        charts = [self.length_chart] if self.length_chart else []
        return [*scatter_plots, *self.reliability_plots.values(), *charts, *self.timelines]


def draw(section: Section) -> SectionFigures:
    """Draw every figure of a section."""
    return SectionFigures(
        {best: [_scatter_plot(best, target) for target in best.targets] for best in section.best_dimensions()},
        {best: _reliability_plot(best) for best in section.with_confidence()},
        _length_chart(section),
        list(_timelines(section)),
    )


def _as_svg(axes: Axes) -> str:
    return as_bytes(axes, "svg", transparent=True).decode()


def _draw_diagonal(axes: Axes) -> None:
    """Draw a grid, and the line on which a perfect system lies."""
    axes.grid()
    axes.plot((0, 1), (0, 1), transform=axes.transAxes, color=GREY, linestyle="dashed", linewidth=1)


def _draw_legend(axes: Axes, names: list[str], columns: int) -> None:
    """Name the colours below the plot."""
    from matplotlib.patches import Patch

    swatches = [Patch(color=colour) for _, colour in zip(names, cycle(COLOURS))]
    texts = [textwrap.fill(printable(name, 4 * LINE_LETTERS), LINE_LETTERS) for name in names]
    axes.legend(swatches, texts, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=2, ncols=columns)


def _scatter_plot(result: Dimensions, target: str) -> Figure:
    """Draw a target's predictions against its ratings."""
    title = f"{printable(target, 20)}: CCC {result.targets[target]['scores']['ccc']:.2f}"
    points = np.array(result.targets[target]["points"])
    margin = np.ptp(points) / 20 or 0.5
    limits = points.min() - margin, points.max() + margin
    with new_axes(title, SIDE, SIDE, xlim=limits, ylim=limits, xlabel="Rated", ylabel="Predicted") as axes:
        _draw_diagonal(axes)
        axes.locator_params(nbins=5, steps=(1, 2, 5, 10))
        opacity = 0.3 if len(points) > 150 else 0.7
        axes.plot(*points.T, "o", color=COLOURS[0], alpha=opacity, markersize=5, markeredgewidth=0)
        return Figure(f"predictions {target} {result.tested_on}", title, _as_svg(axes))


def _reliability_plot(result: Result) -> Figure:
    """Draw how often answers are right against how sure they are."""
    bins = result.details["confidence"]["bins"]
    sure, right, shares = (np.array([each[key] for each in bins]) for key in ("confidence", "accuracy", "share"))
    limits = 0, 100
    with new_axes("Reliability", SIDE, SIDE, xlim=limits, ylim=limits) as axes:
        axes.set(xlabel="Confidence (%)", ylabel="Right (%)")
        _draw_diagonal(axes)
        axes.plot(sure, right, color=COLOURS[0], alpha=0.5, linewidth=1)
        axes.scatter(sure, right, s=9 + 5 * shares, color=COLOURS[0], clip_on=False, gid="bins")
        return Figure(f"reliability {result.tested_on}", "Reliability", _as_svg(axes))


def _length_chart(section: Section) -> Figure | None:
    """Draw the UAR against each unit's median length, on a logarithmic axis, with a line for each system."""

    def median_length(result: Result) -> float:
        return max(section.unit_counts[result.tested_on]["seconds"][QUANTILES.index(0.5)], 0.01)

    systems = [sorted(results, key=median_length) for results in _systems_on_several_units(section)]
    if not systems:
        return None
    title = "UAR against each unit's median length"
    octaves = [math.log2(median_length(result)) for results in systems for result in results]
    limits = 2.0 ** math.floor(min(octaves) - 0.1), 2.0 ** math.ceil(max(octaves) + 0.1)  # no point lies on an edge
    with new_axes(title, WIDTH, SIDE, xlim=limits, ylim=(0, 100)) as axes:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:.3g} s")
        axes.minorticks_off()
        axes.grid()
        for number, (results, colour) in enumerate(zip(systems, COLOURS)):
            lengths, scores = list(map(median_length, results)), [result.uar for result in results]
            axes.vlines(lengths, *zip(*(result.interval for result in results)), color=colour)
            axes.plot(lengths, scores, "o-", color=colour, linewidth=0.7, clip_on=False, gid=f"system{number}")
        for result, height in zip(systems[0], cycle((3, 9, 15))):  # in turn, so that the names do not collide
            name = result.tested_on + result.oracle_mark
            axes.text(median_length(result), height, printable(name), ha="center")
        _draw_legend(axes, [first.system + first.norm_mark for first, *_ in systems], columns=1)
        return Figure("unit length", title, _as_svg(axes))


def _systems_on_several_units(section: Section) -> list[list[Result]]:
    """Return the results of each system to draw. Those normalised in training and with most units come first."""
    tested_as_trained = [result for result in section.at("unit") if result.unit == result.test_unit]
    by_system = grouped(tested_as_trained, lambda result: (result.system, result.norm))
    systems = [results for results in by_system.values() if len(results) > 1]
    systems.sort(key=lambda results: (results[0].norm != "train", -len(results)))
    return systems[:MAX_LINES]


def _timelines(section: Section) -> Iterator[Figure]:
    """Draw some turns, with the reference above each unit's best system."""
    results = [result for result in section.at("time") if not result.is_baseline]
    if not results:
        return
    results.sort(key=lambda result: -result.wa)
    best_systems = [ranking[0] for ranking in grouped(results, lambda result: result.items).values()]
    for number, (turn, timeline) in enumerate(best_systems[0].details["timelines"].items(), 1):
        rows = [("reference", timeline["ref"])]
        for result in best_systems:
            rows.append((result.tested_on + result.marks, result.details["timelines"][turn]["hyp"]))
        yield _timeline(f"timeline {number}", turn, rows, section.results[0].classes)


def _timeline(name: str, turn: str, rows: list[tuple[str, list[LabelledSpan]]], classes: list[str]) -> Figure:
    _, reference = rows[0]
    _, seconds, _ = reference[-1]
    title = f"{printable(turn, 40)}, {seconds:.1f} s"
    colours = dict(zip(classes, cycle(COLOURS)))
    with new_axes(title, WIDTH, 36 * len(rows), xlim=(0, seconds), ylim=(len(rows), 0), yticks=[]) as axes:
        axes.xaxis.set_major_formatter("{x:g} s")
        for row, (system, spans) in enumerate(rows):
            axes.text(0, row + 0.4, printable(system))
            bars = [(start, end - start) for start, end, _ in spans]
            fills = [colours[label] for _, _, label in spans]
            axes.broken_barh(bars, (row + 0.5, 0.5), facecolors=fills, linewidth=0, gid=f"spans{row}")
        columns = max(1, LINE_LETTERS // (max(map(len, classes)) + 6))  # a swatch and a gap are six letters wide
        _draw_legend(axes, classes, columns=columns)
        return Figure(name, title, _as_svg(axes))
