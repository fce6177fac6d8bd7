"""What is no speech gets no label."""

from dataclasses import replace

import numpy as np

from ememe.decoders.base import Decisions
from ememe.segmentation.spans import Spans

LONGEST_MARGINS = 3.0  # seconds around a unit's speech that its label may cover
EPISODE_SHARE = 0.5  # of speech, at least


def with_speech(spans: Spans) -> Spans:
    """Keep the spans that hold speech. One with wide margins is labelled only from its first speech to its last."""
    has_speech = np.zeros(len(spans), bool)
    cores = spans.cores.copy()
    for recording, rows in spans.by_recording():
        speech = recording.speech
        has_speech[rows] = speech.is_in(cores[rows])
        spoken = rows[has_speech[rows]]
        narrowed = speech.to_recorded(speech.to_spoken(cores[spoken]))
        is_wide = (np.diff(cores[spoken]) - np.diff(narrowed))[:, 0] > LONGEST_MARGINS
        cores[spoken[is_wide]] = narrowed[is_wide]
    return replace(spans, cores=cores).take(has_speech)


def mostly_speech(episodes: Decisions) -> Decisions:
    """Drop the episodes that the energy detector found in noise or in pauses."""
    spans = episodes.spans
    seconds = np.zeros(len(spans))
    for recording, rows in spans.by_recording():
        seconds[rows] = recording.speech.seconds_in(spans.times[rows])
    return episodes.take(seconds >= EPISODE_SHARE * spans.durations)
