"""The last part of the chain: from scored spans to decisions. The decoders of `episodes` find new spans."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ememe.recognition.classifier import Outputs
from ememe.segmenters.spans import Spans

UNIT_MARGINS = 3.0  # seconds around its speech that a unit's label may cover


class Decisions(NamedTuple):
    """The final spans, with a row for each in every array."""

    spans: Spans
    log_probabilities: np.ndarray  # a column for each class
    values: np.ndarray  # a column for each target
    origins: np.ndarray  # the number of the first scored span that went into it

    def take(self, rows: np.ndarray) -> Decisions:
        """Select decisions by their numbers, or by a mask."""
        return Decisions(self.spans.take(rows), self.log_probabilities[rows], self.values[rows], self.origins[rows])


class Decoder:
    """Makes each scored span a decision.

    In new audio, what is no speech gets no label: a decoder drops it either before it is scored or after.
    """

    def decode(self, spans: Spans, outputs: Outputs) -> Decisions:
        return Decisions(spans, outputs.log_probabilities, outputs.values, np.arange(len(spans)))

    def spans_to_score(self, spans: Spans) -> Spans:
        narrowed, has_speech = narrow_to_speech(spans, UNIT_MARGINS)
        return narrowed.take(has_speech)

    def decisions_to_report(self, decisions: Decisions) -> Decisions:
        return decisions


def narrow_to_speech(spans: Spans, longest_margins: float) -> tuple[Spans, np.ndarray]:
    """Narrow each span that has longer margins to its first and last speech. Also tell which spans hold speech."""
    times = spans.scored_times.copy()
    has_speech = np.zeros(len(spans), bool)
    for recording, rows in spans.by_recording():
        speech = recording.speech
        has_speech[rows] = speech.is_in(times[rows])
        spoken = rows[has_speech[rows]]
        narrowed = speech.to_recorded(speech.to_spoken(times[spoken]))
        is_wide = (np.diff(times[spoken]) - np.diff(narrowed))[:, 0] > longest_margins
        times[spoken[is_wide]] = narrowed[is_wide]
    return replace(spans, scored_times=times), has_speech
