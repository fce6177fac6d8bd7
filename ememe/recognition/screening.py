"""What is no speech gets no label."""

from dataclasses import replace

import numpy as np

from ememe.decoders.base import Decisions
from ememe.segmentation.spans import Spans

UNIT_MARGINS = 3.0  # seconds around its speech that a unit's label may cover
EPISODE_MARGINS = 0.4


def units_with_speech(spans: Spans) -> Spans:
    cores, has_speech = _spoken_cores(spans, UNIT_MARGINS)
    return replace(spans, cores=cores).take(has_speech)


def episodes_with_speech(episodes: Decisions) -> Decisions:
    """Take back what the energy detector found in noise or in pauses."""
    cores, has_speech = _spoken_cores(episodes.spans, EPISODE_MARGINS)
    return episodes._replace(spans=replace(episodes.spans, cores=cores)).take(has_speech)


def _spoken_cores(spans: Spans, longest_margins: float) -> tuple[np.ndarray, np.ndarray]:
    """Tell which spans hold speech, and narrow each that has longer margins to its first and last speech."""
    cores = spans.cores.copy()
    has_speech = np.zeros(len(spans), bool)
    for recording, rows in spans.by_recording():
        speech = recording.speech
        has_speech[rows] = speech.is_in(cores[rows])
        spoken = rows[has_speech[rows]]
        narrowed = speech.to_recorded(speech.to_spoken(cores[spoken]))
        is_wide = (np.diff(cores[spoken]) - np.diff(narrowed))[:, 0] > longest_margins
        cores[spoken[is_wide]] = narrowed[is_wide]
    return cores, has_speech
