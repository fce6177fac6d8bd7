"""A recording's results drawn over its waveform."""

import math
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ememe.audio import RATE, Audio
from ememe.files import replacing
from ememe.formats.timelines import PICTURE_TITLE, Results, by_speaker

COLUMNS = 2000
TALLEST = 100  # inches
BLOCK_SECONDS = 60  # of audio read at once


@rc_context({"text.parse_math": False})  # labels are text, whatever signs they hold
def draw(audio: Audio, results: Results, classes: list[str], path: Path) -> None:
    """Save a picture with a lane for each speaker, which has their results over the waveform.

    The path's suffix gives the format.
    """
    speakers = by_speaker(results) or {"": []}
    figure = Figure((12, min(1.8 + 1.2 * len(speakers), TALLEST)), layout="constrained")
    lanes = figure.subplots(len(speakers), sharex=True, squeeze=False)[:, 0]
    lanes[0].set_title(Path(audio.name).name)
    lanes[-1].set_xlabel("seconds")

    column_samples = math.ceil(len(audio) / COLUMNS)
    peaks = _peaks(audio, column_samples)
    heights = 0.95 * peaks / max(peaks.max(), 1e-9)
    times = np.arange(len(peaks)) * column_samples / RATE

    legend: dict[str, Artist] = {}
    for lane, (speaker, own) in zip(lanes, speakers.items()):
        lane.set(xlim=(0, len(audio) / RATE), ylim=(-1, 1), yticks=[], ylabel=speaker)
        lane.fill_between(times, -heights, heights, color="#bbb", linewidth=0, zorder=0)
        is_own = _is_within(times, own) if speaker else None
        lane.fill_between(times, -heights, heights, is_own, color="#222", linewidth=0, zorder=2)
        legend |= _draw_labels(lane, own, classes) if classes else _draw_values(lane, own)
    figure.legend(legend.values(), legend.keys(), loc="outside right upper", frameon=False)

    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), metadata={"Title": PICTURE_TITLE})


def _draw_labels(lane: Axes, results: Results, classes: list[str]) -> dict[str, Artist]:
    """Draw a coloured bar for each result, and return the bars by class."""
    colours = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    bars: dict[str, Artist] = {}
    for number, name in enumerate(classes):
        spans = [(result["start"], result["end"] - result["start"]) for result in results if result["label"] == name]
        if spans:
            colour = colours(number % colours.N)
            bars[name] = lane.broken_barh(spans, (-1, 2), facecolor=colour, alpha=0.5, edgecolor="white")
    return bars


def _draw_values(lane: Axes, results: Results) -> dict[str, Artist]:
    """Draw each result's numbers as level lines, and return the lines by target."""
    if not results:
        return {}
    axes = lane.twinx()
    starts = [result["start"] for result in results]
    ends = [result["end"] for result in results]
    lines: dict[str, Artist] = {}
    for number, target in enumerate(results[0]["values"]):
        values = [result["values"][target] for result in results]
        lines[target] = axes.hlines(values, starts, ends, color=f"C{number}", linewidth=3)
    return lines


def _is_within(times: np.ndarray, results: Results) -> list[bool]:
    inside = np.zeros(len(times), bool)
    for result in results:
        first, stop = np.searchsorted(times, [result["start"], result["end"]])
        inside[first:stop] = True
    return inside.tolist()


def _peaks(audio: Audio, column_samples: int) -> np.ndarray:
    """Return the largest magnitude in each column of the picture."""
    columns_per_block = max(1, BLOCK_SECONDS * RATE // column_samples)
    block_samples = columns_per_block * column_samples
    peaks = []
    for start in range(0, len(audio), block_samples):
        magnitudes = np.abs(audio.read(start, start + block_samples))
        peaks.append(np.maximum.reduceat(magnitudes, np.arange(0, len(magnitudes), column_samples)))
    return np.concatenate(peaks)
