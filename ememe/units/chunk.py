"""Syntactic-prosodic chunks (Batliner et al. 2010, section 3.2)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ememe.errors import EmemeError
from ememe.settings import Setting, Settings
from ememe.units.timeline import pauses_before, runs
from ememe.units.utterance import Utterance
from ememe.units.words import WordUnit

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller

ALWAYS = ("eot", "s3", "p3", "v2v1")
# The paper's text omits s1, but only with it do the counts of its Table 3 give its 18,216 chunks.
AFTER_PAUSE = ("s1", "s2", "d2", "v1", "v2")


class Chunk(WordUnit):
    """The corpus's own chunks, or the words up to a syntactic boundary."""

    settings = {"chunk.pause": Setting(0.5, (0, 10))}
    groups_words = True

    def is_possible(self, has_words: bool, has_chunks: bool) -> bool:
        return has_words or has_chunks

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        if corpus.info.utterances_are_chunks and (settings["labels.rule"] == "given" or not _has_boundaries(corpus)):
            return Utterance().cut(corpus, settings, labeller)
        return super().cut(corpus, settings, labeller)

    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        if not _has_boundaries(corpus) and corpus.info.words_need != "audio":
            raise EmemeError(
                f"chunk units need syntactic boundary labels or punctuation, and {corpus.info.name} has neither;"
                " `pause` units need only the words"
            )
        return chunks(corpus.words, settings["chunk.pause"])


def _has_boundaries(corpus: Corpus) -> bool:
    return bool((corpus.words["boundary"] != "").any())


def chunks(words: pd.DataFrame, min_pause: float) -> pd.DataFrame:
    """Join words into chunks. A word's `boundary` is the one that follows it."""
    before = words["boundary"].shift()
    paused = pauses_before(words) >= min_pause
    return runs(words, np.asarray(before.isin(ALWAYS) | (before.isin(AFTER_PAUSE) & paused)))
