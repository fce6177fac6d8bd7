"""Speech between pauses, found by its energy (Vogt and André 2011)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import Audio
from ememe.segmentation.live import Cutter
from ememe.segmentation.vad import VoiceDetector, detect_speech
from ememe.settings import Setting, Settings
from ememe.units.base import LiveUnit, with_silent_turns

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller


class VoiceActivity(LiveUnit):
    settings = {"vad.min_pause": Setting(0.3, (0.2, 1)), "vad.max_length": Setting(15.0, (1, 600))}

    def cutter(self, settings: Settings, can_wait: bool) -> Cutter:
        return VoiceDetector(settings["vad.min_pause"], settings["vad.max_length"])

    def find_spans(self, audio: Audio, start: float, end: float, settings: Settings) -> np.ndarray:
        return detect_speech(audio, start, end, settings["vad.min_pause"], settings["vad.max_length"])

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        return with_silent_turns(super().cut(corpus, settings, labeller), corpus)
