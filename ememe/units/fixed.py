"""Units of one length (Vogt and André 2011)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE
from ememe.segmentation.detector import SpeechDetector
from ememe.segmentation.fixed import FixedCutter
from ememe.segmentation.live import Cutter
from ememe.segmentation.spans import Recording
from ememe.settings import Setting, Settings
from ememe.units.base import LiveUnit
from ememe.units.timeline import starts_turn
from ememe.units.voting import Extent, Voting

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller

SLIVER = 0.5  # seconds; less than this at the end of a stream is no unit


class Fixed(LiveUnit):
    settings = {"fixed.remainder": Setting("join", choices=("join", "drop"))}

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds

    @property
    def length(self) -> float:
        return self.seconds

    @property
    def voting(self) -> Voting:
        if self.seconds <= 0.5:
            extent = Extent.SHORT
        elif self.seconds < 2:
            extent = Extent.MEDIUM
        else:
            extent = Extent.LONG
        return Voting(extent, by_overlap=True, may_be_silent=True)

    def cutter(self, settings: Settings, can_wait: bool, detector: SpeechDetector) -> Cutter:
        return FixedCutter(self.seconds, join=can_wait, shortest=min(SLIVER, self.seconds / 2))

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        cutter = FixedCutter(self.seconds, join=settings["fixed.remainder"] == "join")
        return start + cutter.advance(round((end - start) * RATE), last=True)

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        spans = super().cut(corpus, settings, labeller)
        is_remainder = (spans["end"] - spans["start"] < self.seconds - 1e-6) & ~starts_turn(spans)
        return spans.assign(left_out=np.where(is_remainder, "remainder", ""))
