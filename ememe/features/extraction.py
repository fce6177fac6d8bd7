"""`ememe.extract`: named features as a table, with a row for each recording or window."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import HOP, RATE, Audio, AudioLike, open_audio
from ememe.audio.inputs import as_batch
from ememe.errors import EmemeError
from ememe.features.clips import SpanTimes, batches
from ememe.features.featurizer import Featurizer
from ememe.features.registry import anchored, feature_set, feature_sets
from ememe.features.sets import FeatureSet
from ememe.files import read_json
from ememe.keywords import checks_types
from ememe.pretrained import READY_MODELS

if TYPE_CHECKING:
    import pandas as pd

WINDOWS_AT_ONCE = 1024


@checks_types
def extract(
    audio: AudioLike | Iterable[AudioLike],
    feats: str = "batliner",
    rate: float | None = None,
    window: float | None = None,
    hop: float | None = None,
) -> "pd.DataFrame":  # noqa: UP037 (`inspect.signature` would look for pd, which is imported late)
    """Compute named features, with a row for each recording.

    Args:
        audio: A file, an array, or a list of them.
        feats: A feature set such as "emovoice", "whisper-base" or "ready", or several as "a+b".
        rate: The sample rate of arrays.
        window: Give a row for each window of so many seconds, indexed by file, start and end.
        hop: The seconds from one window to the next. By default, the window.
    """
    import pandas as pd  # the command line does without it

    featurizer = acoustic_featurizer(feats)
    check_windows(window, hop)
    header = _header(featurizer.name).copy()
    items = as_batch(audio)
    recordings = (open_audio(item, rate, f"audio[{number}]") for number, item in enumerate(items))
    if window is None or not items:
        vectors = _span_vectors(featurizer, ((recording, None) for recording in recordings))
        return pd.DataFrame(vectors, columns=header, copy=False)
    places, blocks = [], []
    for recording in recordings:
        for times, rows in window_vectors(recording, featurizer, window, hop):
            places += [(recording.name, start, end) for start, end in times.tolist()]
            blocks.append(rows)
    index = pd.MultiIndex.from_tuples(places, names=["file", "start", "end"])
    return pd.DataFrame(np.vstack(blocks), index, header, copy=False)


def acoustic_featurizer(feats: str) -> Featurizer:
    """Return the featurizer of a name such as `a+b`, and refuse features that audio alone does not give."""
    ready = {name: _ready_encoder(name) for name in feats.split("+") if name in READY_MODELS}
    featurizer = Featurizer(feature_sets(anchored(feats, ready), ready))
    if featurizer.needs_words or not featurizer.from_audio:
        raise EmemeError(f"{feats} features come from a corpus and not from audio, so only a recipe can make them")
    return featurizer


@cache
def _ready_encoder(name: str) -> FeatureSet:
    """Return a ready model's encoder. No recipe may name it so, since it has learned from corpora that they test on."""
    description = read_json(READY_MODELS[name] / "model.json")
    return feature_set(description["feats"]).restored(description["specs"][0], READY_MODELS[name])


def check_windows(window: float | None, hop: float | None) -> None:
    """Refuse a window or a hop that is no usable number of seconds."""
    if hop is not None and window is None:
        raise EmemeError("a hop needs a window")
    if any(seconds is not None and not HOP / RATE <= seconds < math.inf for seconds in (window, hop)):
        raise EmemeError(f"window ({window}) and hop ({hop or window}) are seconds, at least {HOP / RATE}")


def window_vectors(
    audio: Audio, featurizer: Featurizer, window: float, hop: float | None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield windows and their rows, in blocks of bounded size. Audio shorter than a window gives one row."""
    hop = hop or window
    duration = len(audio) / RATE
    count = max(1, int((duration - window) / hop + 1e-6) + 1)
    for first in range(0, count, WINDOWS_AT_ONCE):
        starts = (np.arange(first, min(count, first + WINDOWS_AT_ONCE)) * hop).round(2)
        times = np.column_stack([starts, np.minimum(starts + window, duration).round(7)])
        yield times, _span_vectors(featurizer, [(audio, times)])


def _span_vectors(featurizer: Featurizer, recordings: Iterable[tuple[Audio, SpanTimes]]) -> np.ndarray:
    """Compute a row for each span of each recording, in the order given."""
    computed = [(numbers, featurizer.vectors(clips)) for numbers, clips in batches(recordings)]
    width = computed[0][1].shape[1] if computed else len(featurizer.columns())
    vectors = np.empty((sum(len(numbers) for numbers, _ in computed), width), np.float32)
    for numbers, rows in computed:
        vectors[numbers] = rows
    return vectors


@cache
def _header(feats: str) -> pd.Index:
    """Name the columns, once: for a short clip that takes longer than its features."""
    import pandas as pd

    return pd.Index(acoustic_featurizer(feats).columns())
