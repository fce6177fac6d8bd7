"""The two ways of finding speech. A recogniser has one of them, which its setting `speech.detector` names."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ememe.audio import RATE
from ememe.formats.annotations import TURN_PAUSE
from ememe.segmenters.energy import EnergyCutter, detect_speech
from ememe.segmenters.live import Cutter
from ememe.segmenters.neural import PauseCutter, SpeechTracker, speech_units
from ememe.segmenters.spans import Recording
from ememe.segmenters.speech import SPEECH_TABLE, Speech
from ememe.segmenters.windows import PHRASE_PAUSE, sliding_windows, windows_in_contexts
from ememe.settings import Setting, Settings

LONGEST_STRETCH = 60  # seconds that the energy detector follows at once; longer speech is joined again


class Detector(ABC):
    """Finds speech. Times are seconds from the recording's start, and spans are rows of start and end."""

    tables: ClassVar[tuple[str, ...]]  # of a data directory, which keep what it found for later stages
    phrase_pause: ClassVar[float]  # the seconds of pause that end a true episode

    @abstractmethod
    def analysed(self, recording: Recording) -> Speech:
        """Return the parts of a recording that features are computed from."""

    @abstractmethod
    def turns(self, recording: Recording, start: float, end: float, pause: float) -> np.ndarray:
        """Find the speech between pauses of at least `pause`."""

    @abstractmethod
    def units(self, recording: Recording, start: float, end: float, min_pause: float, max_length: float) -> np.ndarray:
        """Cut speech at each pause of `min_pause`, and where it has gone on for `max_length`."""

    @abstractmethod
    def cutter(self, tracker: SpeechTracker, min_pause: float, max_length: float) -> Cutter:
        """Make a cutter that gives a stream the spans of `units`."""

    @abstractmethod
    def windows(
        self, recording: Recording, start: float, end: float, window: float, hop: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Cover a turn with sliding windows. Return their `Spans.feature_times` and `Spans.context_times`."""


class NeuralDetector(Detector):
    """Silero VAD finds speech, and pauses are left out of all features."""

    tables = (SPEECH_TABLE,)
    phrase_pause = PHRASE_PAUSE

    def analysed(self, recording: Recording) -> Speech:
        return recording.speech

    def turns(self, recording: Recording, start: float, end: float, pause: float) -> np.ndarray:
        return recording.speech.within(start, end).between_pauses(pause)

    def units(self, recording: Recording, start: float, end: float, min_pause: float, max_length: float) -> np.ndarray:
        return speech_units(recording.speech.within(start, end), min_pause, max_length)

    def cutter(self, tracker: SpeechTracker, min_pause: float, max_length: float) -> Cutter:
        return PauseCutter(tracker, min_pause, max_length)

    def windows(
        self, recording: Recording, start: float, end: float, window: float, hop: float
    ) -> tuple[np.ndarray, np.ndarray]:
        return windows_in_contexts(recording.speech.within(start, end), window, hop)


class EnergyDetector(Detector):
    """The papers' conditions: the level finds speech, and a unit's features include its pauses."""

    tables = ()
    phrase_pause = math.inf

    def analysed(self, recording: Recording) -> Speech:
        return Speech([0, len(recording.audio) / RATE])

    def turns(self, recording: Recording, start: float, end: float, pause: float) -> np.ndarray:
        return Speech(self.units(recording, start, end, TURN_PAUSE, LONGEST_STRETCH)).between_pauses(pause)

    def units(self, recording: Recording, start: float, end: float, min_pause: float, max_length: float) -> np.ndarray:
        return detect_speech(recording.audio, start, end, min_pause, max_length)

    def cutter(self, tracker: SpeechTracker, min_pause: float, max_length: float) -> Cutter:
        return EnergyCutter(min_pause, max_length)

    def windows(
        self, recording: Recording, start: float, end: float, window: float, hop: float
    ) -> tuple[np.ndarray, np.ndarray]:
        windows = (start + sliding_windows(end - start, window, hop)).round(7)
        return windows, windows


DETECTORS: dict[str, Detector] = {"neural": NeuralDetector(), "energy": EnergyDetector()}
SETTINGS = {"speech.detector": Setting("neural", choices=tuple(DETECTORS)), "speech.level": Setting(True)}


def detector_of(settings: Settings) -> Detector:
    return DETECTORS[settings["speech.detector"]]
