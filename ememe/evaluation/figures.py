"""Figures as SVG, which the report shows and which also stand alone as files."""

import math
from functools import cache
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np

from ememe.evaluation import tables
from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.tables import Section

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
    environment.globals["tables"] = tables
    return environment


def _draw(macro: str, *arguments: object) -> str:
    return getattr(templates().get_template("figures.svg.jinja").module, macro)(*arguments)


def scatter_plots(result: Dimensions) -> list[Figure]:
    """Draw each target's predictions against its ratings."""
    figures = []
    for target, each in result.targets.items():
        title = f"{target}: CCC {each['scores']['ccc']:.2f}"
        svg = _draw("scatter", title, Axis.around(np.array(each["points"])), each["points"])
        figures.append(Figure(f"{target} {tables.unit_of(result)}", svg))
    return figures


def all_figures(section: Section) -> list[Figure]:
    return [figure for result in tables.best_dimensions(section) for figure in scatter_plots(result)]
