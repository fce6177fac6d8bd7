"""Utterances and turns, as a corpus gives them."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ememe.segmentation.conditions import is_neural
from ememe.segmentation.spans import Recording
from ememe.segmentation.windows import find_turns
from ememe.settings import Settings
from ememe.units.base import Unit
from ememe.units.voting import Extent, Voting

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller


class Utterance(Unit):
    """A new recording is one utterance."""

    is_utterance = True

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        return np.array([[start, end]])

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        return corpus.utterances[["id", "turn", "start", "end", "text", "feats"]]


class Turn(Unit):
    """In a new recording, a turn ends at a pause of a second."""

    follows_pauses = True

    @property
    def voting(self) -> Voting:
        return Voting(Extent.LONG)

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        return find_turns(recording, start, end, is_neural(settings))

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        texts = corpus.utterances.groupby("turn")["text"].agg(" ".join).str.strip()
        return corpus.turns[["start", "end"]].assign(id=corpus.turns.index, text=texts).reset_index()
