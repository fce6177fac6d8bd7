"""`ememe.extract`: named features as a table."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import cache

import numpy as np
import pandas as pd

from ememe.audio import HOP, RATE, Audio, AudioLike, is_batch, open_audio
from ememe.errors import EmemeError
from ememe.features import names, sets
from ememe.features.clips import Spans, batches

WINDOWS_AT_ONCE = 4096


@cache
def _header(feats: str) -> pd.Index:
    for part in {"bow", "given"} & set(names.parts(feats)):
        raise EmemeError(f"{part} features come from a corpus and not from audio, so only a recipe can make them")
    return pd.Index(sets.columns(feats))


def span_vectors(feats: str, recordings: Iterable[tuple[Audio, Spans]]) -> np.ndarray:
    """A row for each span of each recording, in the order given."""
    found = [(numbers, sets.fused_vectors(feats, clips)) for numbers, clips in batches(recordings)]
    vectors = np.empty((sum(len(numbers) for numbers, _ in found), len(_header(feats))), np.float32)
    for numbers, rows in found:
        vectors[numbers] = rows
    return vectors


def extract_windows(audio: Audio, feats: str, window: float, hop: float | None) -> Iterator[pd.DataFrame]:
    """Tables of bounded size, indexed by file, start and end. Audio shorter than a window gives one row."""
    hop = window if hop is None else hop
    if not (math.isfinite(window + hop) and min(window, hop) >= HOP / RATE):
        raise EmemeError(f"window ({window}) and hop ({hop}) are seconds, at least {HOP / RATE}")
    duration = len(audio) / RATE
    count = max(1, int((duration - window) / hop + 1e-6) + 1)
    for first in range(0, count, WINDOWS_AT_ONCE):
        starts = (np.arange(first, min(count, first + WINDOWS_AT_ONCE)) * hop).round(2)
        spans = np.column_stack([starts, np.minimum(starts + window, duration).round(7)])
        index = pd.MultiIndex.from_arrays([[audio.name] * len(spans), *spans.T], names=["file", "start", "end"])
        yield pd.DataFrame(span_vectors(feats, [(audio, spans)]), index, _header(feats), copy=False)


def extract(
    audio: AudioLike | Sequence[AudioLike],
    feats: str = "batliner",
    rate: float | None = None,
    window: float | None = None,
    hop: float | None = None,
) -> pd.DataFrame:
    """Features of a path, an array (give its `rate`) or a list of them: a row each, or a row per `window` seconds."""
    header = _header(feats)
    items: Sequence = audio if is_batch(audio) else [audio]  # type: ignore[assignment]
    opened = (open_audio(item, rate, f"audio[{number}]") for number, item in enumerate(items))
    if window is not None and items:
        return pd.concat([table for item in opened for table in extract_windows(item, feats, window, hop)])
    if hop is not None and window is None:
        raise EmemeError("a hop needs a window")
    return pd.DataFrame(span_vectors(feats, ((item, None) for item in opened)), columns=header.copy(), copy=False)
