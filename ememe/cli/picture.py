"""A recording's results drawn with its waveform: a lane for each speaker, and a strip for each of their numbers."""

import math
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE, Audio
from ememe.audio.recordings import peaks
from ememe.formats.drawing import as_bytes, class_colours, ink_on, new_axes, printable, short_names
from ememe.formats.timelines import Results, by_speaker

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# All lanes share one Axes, since each costs time. Its x is seconds, and its y is points from the top.
WIDTH = 1000
BAR_HEIGHT = 20
WAVE_HEIGHT = 80
STRIP_HEIGHT = 46
GAP = 10
LETTER_WIDTH = 8  # a generous average
LONGEST_NAME = 24  # letters
PANEL, FAINT, PALE_INK, INK = "#f3f4f6", "#c4c8ce", "#666666", "#222222"


def picture(audio: Audio, results: Results, classes: list[str], kind: str) -> bytes:
    """Return the picture as png, svg or pdf."""
    speakers = by_speaker(results) or {"": []}
    targets = list(results[0].get("values", {})) if results else []
    lane_height = BAR_HEIGHT + WAVE_HEIGHT + len(targets) * STRIP_HEIGHT + GAP
    height = len(speakers) * lane_height - GAP
    outline = peaks(audio, math.ceil(len(audio) / (2 * WIDTH)))
    values = {target: [result["values"][target] for result in results] for target in targets}
    with new_axes(Path(audio.name).name, WIDTH, height, xlim=(0, len(audio) / RATE), ylim=(height, 0)) as axes:
        axes.set_yticks([])
        axes.xaxis.set_major_formatter("{x:g} s")
        for number, (speaker, own) in enumerate(speakers.items()):
            top = number * lane_height
            _draw_labels(axes, top, own, classes)
            _draw_waveform(axes, top + BAR_HEIGHT, speaker, outline, own)
            for strip, target in enumerate(targets):
                strip_top = top + BAR_HEIGHT + WAVE_HEIGHT + strip * STRIP_HEIGHT
                _draw_values(axes, strip_top, target, own, min(values[target]), max(values[target]))
        _draw_legend(axes, results, classes)
        return as_bytes(axes, kind)


def _spans(axes: Axes, results: Results) -> tuple[np.ndarray, np.ndarray]:
    """Return where results are drawn: apart from each other, and wide enough to be seen where there is room."""
    point = axes.get_xlim()[1] / WIDTH  # in seconds
    starts = np.array([result["start"] for result in results], float)
    ends = np.array([result["end"] for result in results], float)
    ends = np.maximum(ends, np.minimum(starts + point, np.append(starts[1:], np.inf)))
    return starts, ends - np.minimum(point, (ends - starts) / 10)


def _draw_levels(
    axes: Axes, starts: np.ndarray, ends: np.ndarray, ys: np.ndarray | float, colour: str, thickness: float
) -> None:
    """Draw level lines as one line with gaps, which is quick and small even for many thousands."""
    xs = np.column_stack([starts, ends, np.full(len(starts), np.nan)]).ravel()
    ys = np.broadcast_to(ys, len(starts)).repeat(3)
    axes.plot(xs, ys, color=colour, linewidth=thickness, solid_capstyle="butt", snap=False)


def _draw_panel(axes: Axes, top: float, height: float, name: str) -> None:
    axes.axhspan(top + 2, top + height, color=PANEL, linewidth=0, zorder=0)
    left_margin = -GAP * axes.get_xlim()[1] / WIDTH
    axes.text(left_margin, top + height / 2, printable(name, LONGEST_NAME), ha="right", va="center")


def _draw_labels(axes: Axes, top: float, results: Results, classes: list[str]) -> None:
    """Draw a bar for each label, with its name or an abbreviation where that fits."""
    colours, abbreviations = class_colours(classes), short_names(classes)
    starts, ends = _spans(axes, results)
    middle = top + BAR_HEIGHT / 2
    letter = LETTER_WIDTH * axes.get_xlim()[1] / WIDTH  # in seconds
    for label, colour in colours.items():
        has_label = np.array([result["label"] == label for result in results], bool)
        _draw_levels(axes, starts[has_label], ends[has_label], middle, colour, BAR_HEIGHT)
        for start, end in zip(starts[has_label], ends[has_label]):
            if fitting := [name for name in (label, abbreviations[label]) if letter * len(name) < end - start]:
                text = printable(fitting[0])
                axes.text((start + end) / 2, middle, text, color=ink_on(colour), ha="center", va="center_baseline")


def _draw_waveform(axes: Axes, top: float, speaker: str, outline: np.ndarray, results: Results) -> None:
    """Draw the waveform faintly, and darkly where this lane has a result."""
    _draw_panel(axes, top, WAVE_HEIGHT, speaker)
    times = np.linspace(*axes.get_xlim(), len(outline))
    heights = 0.47 * WAVE_HEIGHT * outline / max(outline.max(), 1e-9)
    is_own = np.zeros(len(times), bool)
    for result in results:
        first, stop = np.searchsorted(times, [result["start"], result["end"]])
        is_own[max(first - 1, 0) : stop] = True  # with the column that it starts in, which may hold all of it
    middle = top + 1 + WAVE_HEIGHT / 2
    for shown, colour in ((heights, FAINT), (np.where(is_own, heights, 0), INK)):
        axes.fill_between(times, middle - shown, middle + shown, color=colour, linewidth=0)


def _draw_values(axes: Axes, top: float, target: str, results: Results, low: float, high: float) -> None:
    """Draw one target as level lines, on a scale from `low` to `high` that all lanes share."""
    _draw_panel(axes, top, STRIP_HEIGHT, target)
    upper, lower = top + 9, top + STRIP_HEIGHT - 7
    for y, value in ((upper, high), (lower, low)):
        axes.text(1.004 * axes.get_xlim()[1], y, f"{value:.2f}", color=PALE_INK, size="small", va="center")
    values = np.array([result["values"][target] for result in results])
    shares = (values - low) / (high - low) if high > low else 0.5
    _draw_levels(axes, *_spans(axes, results), lower + (upper - lower) * shares, INK, 3)


def _draw_legend(axes: Axes, results: Results, classes: list[str]) -> None:
    from matplotlib.patches import Patch

    labels = {result["label"] for result in results}
    shown = {name: colour for name, colour in class_colours(classes).items() if name in labels}
    if shown:
        swatches = [Patch(color=colour) for colour in shown.values()]
        names = [printable(name, LONGEST_NAME) for name in shown]
        axes.legend(swatches, names, loc="upper left", bbox_to_anchor=(1.04, 1), borderaxespad=0)
