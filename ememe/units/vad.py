"""Speech between pauses, as the neural detector finds it, or its energy (Vogt and André 2011)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ememe.segmentation.conditions import is_neural
from ememe.segmentation.detector import SpeechDetector
from ememe.segmentation.live import Cutter
from ememe.segmentation.pauses import PauseCutter, speech_units
from ememe.segmentation.spans import Recording
from ememe.segmentation.vad import VoiceDetector, detect_speech
from ememe.settings import Setting, Settings
from ememe.units.base import LiveUnit, with_silent_turns

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller


class VoiceActivity(LiveUnit):
    settings = {"vad.min_pause": Setting(0.3, (0.2, 1)), "vad.max_length": Setting(15.0, (1, 600))}

    def cutter(self, settings: Settings, can_wait: bool, detector: SpeechDetector) -> Cutter:
        if is_neural(settings):
            return PauseCutter(detector, settings["vad.min_pause"], settings["vad.max_length"])
        return VoiceDetector(settings["vad.min_pause"], settings["vad.max_length"])

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        if is_neural(settings):
            return speech_units(
                recording.speech.within(start, end), settings["vad.min_pause"], settings["vad.max_length"]
            )
        return detect_speech(recording.audio, start, end, settings["vad.min_pause"], settings["vad.max_length"])

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        return with_silent_turns(super().cut(corpus, settings, labeller), corpus)
