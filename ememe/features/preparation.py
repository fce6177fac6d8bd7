"""What is done to a unit's samples before any features are computed, in recipes and in prediction alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ememe.audio import Audio
from ememe.audio.level import SPEECH_DB
from ememe.frontend.clips import Clips, batches
from ememe.segmentation.conditions import is_neural
from ememe.segmentation.spans import Recording
from ememe.segmentation.speech import SpokenAudio
from ememe.settings import Settings


@dataclass(frozen=True)
class Preparation:
    """By default nothing is done."""

    skips_pauses: bool = False
    level: float | None = None  # in dB

    @classmethod
    def of(cls, settings: Settings) -> Self:
        return cls(is_neural(settings), SPEECH_DB if settings["speech.level"] else None)

    def batches(self, recordings: Sequence[tuple[Recording, np.ndarray]]) -> Iterator[tuple[np.ndarray, Clips]]:
        """Yield clips for the times of each recording, with each span's running number over all recordings."""
        parts = list(self._parts(recordings))
        order = np.concatenate([numbers for _, _, numbers in parts])
        for numbers, clips in batches((audio, times) for audio, times, _ in parts):
            yield order[numbers], clips if self.level is None else clips.at_level(self.level)

    def _parts(
        self, recordings: Sequence[tuple[Recording, np.ndarray]]
    ) -> Iterator[tuple[Audio, np.ndarray, np.ndarray]]:
        """Yield the audio to hear, the times in it, and their numbers. A span without speech is heard whole."""
        first = 0
        for recording, times in recordings:
            numbers = first + np.arange(len(times))
            first += len(times)
            if not self.skips_pauses:
                yield recording.audio, times, numbers
                continue
            speech = recording.speech
            has_speech = speech.is_in(times)
            yield SpokenAudio(recording.audio, speech), speech.to_spoken(times[has_speech]), numbers[has_speech]
            yield recording.audio, times[~has_speech], numbers[~has_speech]
