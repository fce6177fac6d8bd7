"""A recording's results drawn with its waveform: a lane for each speaker, and a strip for each of their numbers."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ememe.audio import RATE, Audio
from ememe.files import replacing
from ememe.formats.canvas import LETTER_WIDTH, Canvas, PixelCanvas, SvgCanvas
from ememe.formats.colours import class_colours, ink_on, short_names
from ememe.formats.timelines import Results, by_speaker
from ememe.formats.waveform import peaks

PLOT_WIDTH = 1000
MARGIN = 32  # above the lanes for the title, and below them for the times
LINE = 20  # the height of a label's bar, and of a line of the legend
WAVE_HEIGHT = 80
STRIP_HEIGHT = 44
GAP = 10
LONGEST_NAME = 24  # letters
PAPER, PANEL, FAINT, INK = "#ffffff", "#f3f4f6", "#c4c8ce", "#222222"


@dataclass
class TimeAxis:
    left: float
    duration: float

    @property
    def right(self) -> float:
        return self.left + PLOT_WIDTH

    def x(self, seconds: float) -> float:
        return self.left + PLOT_WIDTH * seconds / self.duration


def draw(audio: Audio, results: Results, classes: list[str], path: Path) -> None:
    """Save the picture. The path's suffix gives the format."""
    speakers = by_speaker(results) or {"": []}
    targets = list(results[0].get("values", {})) if results else []
    labels = {result["label"] for result in results}
    legend = {name: colour for name, colour in class_colours(classes).items() if name in labels}
    axis = TimeAxis(_width_of([*speakers, *targets]) + GAP, len(audio) / RATE)
    lane_height = LINE + WAVE_HEIGHT + len(targets) * (STRIP_HEIGHT + 2) + GAP
    width = round(axis.right + 2 * LINE + _width_of(list(legend)))
    height = 2 * MARGIN + max(len(speakers) * lane_height, len(legend) * LINE)
    kind = path.suffix.lower().removeprefix(".")
    canvas: Canvas = SvgCanvas(width, height) if kind == "svg" else PixelCanvas(width, height, kind)

    canvas.rectangle(0, 0, width, height, PAPER)
    canvas.text(axis.left, MARGIN / 2, Path(audio.name).name, INK, "start")
    outline = peaks(audio, math.ceil(len(audio) / (2 * PLOT_WIDTH)))
    for number, (speaker, own) in enumerate(speakers.items()):
        top = MARGIN + number * lane_height
        canvas.text(axis.left - GAP, top + LINE + WAVE_HEIGHT / 2, speaker[:LONGEST_NAME], INK, "end")
        _draw_labels(canvas, axis, top, own, classes)
        _draw_waveform(canvas, axis, top + LINE, outline, own)
        for strip, target in enumerate(targets):
            strip_top = top + LINE + WAVE_HEIGHT + 2 + strip * (STRIP_HEIGHT + 2)
            _draw_values(canvas, axis, strip_top, target, own, [result["values"][target] for result in results])
    _draw_times(canvas, axis, MARGIN + len(speakers) * lane_height - GAP)
    for number, (name, colour) in enumerate(legend.items()):
        top = MARGIN + number * LINE
        canvas.rectangle(axis.right + GAP, top + 3, axis.right + GAP + 14, top + 17, colour)
        canvas.text(axis.right + GAP + LINE, top + LINE / 2, name[:LONGEST_NAME], INK, "start")
    with replacing(path) as temporary:
        canvas.save(temporary)


def _width_of(names: list[str]) -> int:
    return GAP + LETTER_WIDTH * min(LONGEST_NAME, max(map(len, names), default=0))


def _draw_labels(canvas: Canvas, axis: TimeAxis, top: float, results: Results, classes: list[str]) -> None:
    """Draw a bar for each label, with its name or an abbreviation where that fits."""
    colours, abbreviations = class_colours(classes), short_names(classes)
    for result in results:
        if not (label := result["label"]):
            continue
        left, right = axis.x(result["start"]), axis.x(result["end"])
        canvas.rectangle(left, top, max(left + 0.5, right - 0.5), top + LINE, colours[label])
        fitting = [name for name in (label, abbreviations[label]) if LETTER_WIDTH * len(name) < right - left]
        if fitting:
            canvas.text((left + right) / 2, top + LINE / 2, fitting[0], ink_on(colours[label]), "middle")


def _draw_waveform(canvas: Canvas, axis: TimeAxis, top: float, outline: np.ndarray, results: Results) -> None:
    """Draw the waveform faintly, and darkly where this lane has a result."""
    canvas.rectangle(axis.left, top, axis.right, top + WAVE_HEIGHT, PANEL)
    times = np.linspace(0, axis.duration, len(outline))
    heights = 0.47 * WAVE_HEIGHT * outline / max(outline.max(), 1e-9)
    is_own = np.zeros(len(times), bool)
    for result in results:
        first, stop = np.searchsorted(times, [result["start"], result["end"]])
        is_own[first:stop] = True
    xs = np.linspace(axis.left, axis.right, len(outline))
    middle = top + WAVE_HEIGHT / 2
    for shown, colour in ((heights, FAINT), (np.where(is_own, heights, 0), INK)):
        upper, lower = np.column_stack([xs, middle - shown]), np.column_stack([xs, middle + shown])
        canvas.polygon(np.vstack([upper, lower[::-1]]), colour)


def _draw_values(
    canvas: Canvas, axis: TimeAxis, top: float, target: str, results: Results, all_values: list[float]
) -> None:
    """Draw one target as level lines, on a scale that all lanes share."""
    low, high = min(all_values), max(all_values)
    canvas.rectangle(axis.left, top, axis.right, top + STRIP_HEIGHT, PANEL)
    canvas.text(axis.left - GAP, top + STRIP_HEIGHT / 2, target[:LONGEST_NAME], INK, "end")
    canvas.text(axis.right - 2, top + 8, f"{high:.2f}", "#666666", "end")
    canvas.text(axis.right - 2, top + STRIP_HEIGHT - 8, f"{low:.2f}", "#666666", "end")
    for result in results:
        share = (result["values"][target] - low) / (high - low) if high > low else 0.5
        y = top + 4 + (STRIP_HEIGHT - 8) * (1 - share)
        canvas.rectangle(axis.x(result["start"]), y - 1.5, axis.x(result["end"]), y + 1.5, INK)


def _draw_times(canvas: Canvas, axis: TimeAxis, top: float) -> None:
    """Mark at most ten round times."""
    power = 10.0 ** math.floor(math.log10(axis.duration / 10))
    step = next(factor * power for factor in (1, 2, 5, 10) if axis.duration / (factor * power) <= 10.001)
    for seconds in np.arange(0, axis.duration, step):
        x = axis.x(seconds)
        canvas.rectangle(x - 0.5, top, x + 0.5, top + 5, INK)
        canvas.text(x, top + 16, f"{seconds:g} s", INK, "middle")
