"""What is done to a unit's samples before any features are computed, in recipes and in prediction alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from ememe.audio import HOP, RATE, Audio
from ememe.audio.level import SPEECH_DB
from ememe.frontend.clips import Clips, batches
from ememe.segmentation.conditions import is_neural
from ememe.segmentation.spans import Spans
from ememe.segmentation.speech import SpokenAudio
from ememe.settings import Settings


class _Part(NamedTuple):
    """Spans of one audio, in its own time."""

    audio: Audio
    rows: np.ndarray
    times: np.ndarray
    pieces: np.ndarray


@dataclass(frozen=True)
class Preparation:
    """By default nothing is done."""

    skips_pauses: bool = False
    level: float | None = None  # in dB

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(is_neural(settings), SPEECH_DB if settings["speech.level"] else None)

    def batches(self, spans: Spans) -> Iterator[tuple[np.ndarray, Clips]]:
        """Yield the spans' clips in batches of bounded size, each with the numbers of its spans."""
        parts = list(self._parts(spans))
        rows = np.concatenate([part.rows for part in parts])
        if np.array_equal(spans.times, spans.pieces):
            found = batches((part.audio, part.times) for part in parts)
        else:
            found = _window_batches(parts)
        for numbers, clips in found:
            if self.skips_pauses:  # the detector's edges move by a frame or two with what lies around the speech
                clips = clips.trimmed()
            yield rows[numbers], clips if self.level is None else clips.at_level(self.level)

    def _parts(self, spans: Spans) -> Iterator[_Part]:
        """Yield what is heard of each recording. A span without speech is heard whole, so that a recipe loses none."""
        for recording, rows in spans.by_recording():
            if self.skips_pauses:
                speech = recording.speech
                has_speech = speech.is_in(spans.pieces[rows])
                spoken, rows = rows[has_speech], rows[~has_speech]
                times, pieces = speech.to_spoken(spans.times[spoken]), speech.to_spoken(spans.pieces[spoken])
                yield _Part(SpokenAudio(recording.audio, speech), spoken, times, pieces)
            yield _Part(recording.audio, rows, spans.times[rows], spans.pieces[rows])


def _window_batches(parts: list[_Part]) -> Iterator[tuple[np.ndarray, Clips]]:
    """Do as `batches`, but read each distinct piece once, and give the spans as windows in them."""
    distinct = []
    members: list[np.ndarray] = []  # the running numbers of each distinct piece's spans
    first = 0
    for part in parts:
        pieces, numbers, counts = np.unique(part.pieces, axis=0, return_inverse=True, return_counts=True)
        distinct.append((part.audio, pieces))
        members += np.split(first + np.argsort(numbers.ravel(), kind="stable"), np.cumsum(counts))[:-1]
        first += len(part.rows)
    places = np.vstack([part.times - part.pieces[:, :1] for part in parts]) * RATE
    places = np.column_stack([(places[:, 0] / HOP).round() * HOP, places[:, 1].round()]).astype(np.int64)
    for piece_numbers, clips in batches(distinct):
        groups = [members[number] for number in piece_numbers]
        numbers = np.concatenate(groups)
        yield numbers, clips.windows(np.repeat(np.arange(len(groups)), list(map(len, groups))), places[numbers])
