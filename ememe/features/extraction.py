"""`ememe.extract`: named features as a table."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import HOP, RATE, Audio, AudioLike, is_batch, open_audio
from ememe.errors import EmemeError
from ememe.features import names, sets
from ememe.frontend.clips import Spans, batches

if TYPE_CHECKING:
    import pandas as pd

WINDOWS_AT_ONCE = 1024


@cache
def columns(feats: str) -> list[str]:
    for part in {"bow", "given"} & set(names.parts(feats)):
        raise EmemeError(f"{part} features come from a corpus and not from audio, so only a recipe can make them")
    return sets.columns(feats)


@cache
def _header(feats: str) -> "pd.Index":
    import pandas as pd

    return pd.Index(columns(feats))


def span_vectors(feats: str, recordings: Iterable[tuple[Audio, Spans]]) -> np.ndarray:
    """A row for each span of each recording, in the order given."""
    found = [(numbers, sets.fused_vectors(feats, clips)) for numbers, clips in batches(recordings)]
    vectors = np.empty((sum(len(numbers) for numbers, _ in found), len(columns(feats))), np.float32)
    for numbers, rows in found:
        vectors[numbers] = rows
    return vectors


def check_windows(window: float | None, hop: float | None) -> None:
    if hop is not None and window is None:
        raise EmemeError("a hop needs a window")
    if any(seconds is not None and not HOP / RATE <= seconds < math.inf for seconds in (window, hop)):
        raise EmemeError(f"window ({window}) and hop ({hop or window}) are seconds, at least {HOP / RATE}")


def window_vectors(
    audio: Audio, feats: str, window: float, hop: float | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Spans and their rows, in blocks of bounded size. Audio shorter than a window gives one row."""
    hop, duration = hop or window, len(audio) / RATE
    count = max(1, int((duration - window) / hop + 1e-6) + 1)
    for first in range(0, count, WINDOWS_AT_ONCE):
        starts = (np.arange(first, min(count, first + WINDOWS_AT_ONCE)) * hop).round(2)
        spans = np.column_stack([starts, np.minimum(starts + window, duration).round(7)])
        yield spans, span_vectors(feats, [(audio, spans)])


def extract(
    audio: AudioLike | Sequence[AudioLike],
    feats: str = "batliner",
    rate: float | None = None,
    window: float | None = None,
    hop: float | None = None,
) -> "pd.DataFrame":
    """Features of a path, an array (give its `rate`) or a list of them: a row each, or a row per `window` seconds."""
    import pandas as pd  # the command line does without it

    header = _header(feats)
    check_windows(window, hop)
    items: Sequence = audio if is_batch(audio) else [audio]  # type: ignore[assignment]
    opened = (open_audio(item, rate, f"audio[{number}]") for number, item in enumerate(items))
    if window is None or not items:
        return pd.DataFrame(span_vectors(feats, ((item, None) for item in opened)), columns=header.copy(), copy=False)
    blocks = [(item.name, *block) for item in opened for block in window_vectors(item, feats, window, hop)]
    places = [(name, *span) for name, spans, _ in blocks for span in spans.tolist()]
    index = pd.MultiIndex.from_tuples(places, names=["file", "start", "end"])
    return pd.DataFrame(np.vstack([rows for _, _, rows in blocks]), index, header.copy(), copy=False)
