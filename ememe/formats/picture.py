"""A recording's results drawn over its waveform."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from ememe.audio import RATE, Audio
from ememe.files import replacing
from ememe.formats.timelines import Results

COLUMNS = 2000


@rc_context({"text.parse_math": False})  # labels are text, whatever signs they hold
def draw(audio: Audio, results: Results, classes: list[str], path: Path) -> None:
    step, duration = -(-len(audio) // COLUMNS), len(audio) / RATE
    stride = step * max(1, 60 * RATE // step)
    blocks = (np.abs(audio.read(start, start + stride)) for start in range(0, len(audio), stride))
    peaks = np.concatenate([np.maximum.reduceat(block, np.arange(0, len(block), step)) for block in blocks])
    figure = Figure((12, 3), layout="constrained")
    axes = figure.add_subplot(
        xlim=(0, duration), ylim=(-1, 1), xlabel="seconds", yticks=[], title=Path(audio.name).name
    )
    heights = 0.95 * peaks / max(peaks.max(), 1e-9)
    axes.fill_between(np.arange(len(peaks)) * step / RATE, -heights, heights, color="#222", linewidth=0, zorder=2)
    colours, bars = colormaps["tab10" if len(classes) <= 10 else "tab20"], {}
    for number, name in enumerate(classes):
        if spans := [(r["start"], r["end"] - r["start"]) for r in results if r["label"] == name]:
            bars[name] = axes.broken_barh(spans, (-1, 2), facecolor=colours(number % 20), alpha=0.5, edgecolor="white")
    figure.legend(bars.values(), bars, loc="outside right upper", frameon=False)
    with replacing(path) as temporary:
        figure.savefig(temporary, format=path.suffix[1:].lower())
