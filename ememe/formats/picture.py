"""A recording's results drawn over its waveform."""

import math
from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from ememe.audio import RATE, Audio
from ememe.files import replacing
from ememe.formats.timelines import PICTURE_TITLE, Results

COLUMNS = 2000
BLOCK_SECONDS = 60  # of audio read at once


@rc_context({"text.parse_math": False})  # labels are text, whatever signs they hold
def draw(audio: Audio, results: Results, classes: list[str], path: Path) -> None:
    """Save a picture of the waveform with a coloured bar for each result. The path's suffix gives the format."""
    figure = Figure((12, 3), layout="constrained")
    axes = figure.add_subplot(
        xlim=(0, len(audio) / RATE), ylim=(-1, 1), xlabel="seconds", yticks=[], title=Path(audio.name).name
    )

    column_samples = math.ceil(len(audio) / COLUMNS)
    peaks = _peaks(audio, column_samples)
    heights = 0.95 * peaks / max(peaks.max(), 1e-9)
    times = np.arange(len(peaks)) * column_samples / RATE
    axes.fill_between(times, -heights, heights, color="#222", linewidth=0, zorder=2)

    colours = colormaps["tab10" if len(classes) <= 10 else "tab20"]
    bars = {}
    for number, name in enumerate(classes):
        spans = [(result["start"], result["end"] - result["start"]) for result in results if result["label"] == name]
        if spans:
            colour = colours(number % colours.N)
            bars[name] = axes.broken_barh(spans, (-1, 2), facecolor=colour, alpha=0.5, edgecolor="white")
    figure.legend(bars.values(), bars.keys(), loc="outside right upper", frameon=False)

    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower(), metadata={"Title": PICTURE_TITLE})


def _peaks(audio: Audio, column_samples: int) -> np.ndarray:
    """Return the largest magnitude in each column of the picture."""
    columns_per_block = max(1, BLOCK_SECONDS * RATE // column_samples)
    block_samples = columns_per_block * column_samples
    peaks = []
    for start in range(0, len(audio), block_samples):
        magnitudes = np.abs(audio.read(start, start + block_samples))
        peaks.append(np.maximum.reduceat(magnitudes, np.arange(0, len(magnitudes), column_samples)))
    return np.concatenate(peaks)
