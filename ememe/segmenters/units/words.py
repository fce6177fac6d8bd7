"""Units that are cut from timed words."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

import numpy as np

from ememe.corpora.labels.rules import Extent, Voting
from ememe.corpora.labels.timeline import label_runs, pauses_before, runs, singles, starts_turn
from ememe.errors import EmemeError
from ememe.formats.transcripts import AFTER_PAUSE, ALWAYS
from ememe.segmenters.units.base import Unit
from ememe.segmenters.units.signal import Utterance
from ememe.settings import Setting, Settings

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpora.corpus import Corpus
    from ememe.corpora.labels.labeller import Labeller


class WordUnit(Unit, ABC):
    needs_words = True
    follows_pauses = True

    @abstractmethod
    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        """Do as `cut`, on a corpus that has words."""

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        if not len(corpus.words):
            raise EmemeError(
                f"{type(self).__name__.lower()} units need timed words, and {corpus.info.name} has none. Give them"
                " (docs/predict.md), or have them found with --set words.source=align (from transcripts) or"
                " --set words.source=transcribe"
            )
        return self.cut_words(corpus, settings, labeller)


class Word(WordUnit):
    settings = {"word.min_length": Setting(0.0, (0, 10))}

    @property
    def voting(self) -> Voting:
        return Voting(Extent.WORD)

    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        spans = singles(corpus.words)
        is_short = spans["end"] - spans["start"] < settings["word.min_length"] - 1e-6
        return spans.assign(left_out=np.where(is_short, "too short", ""))


class Word3(Word):
    """A word whose features include both of its neighbours. It is labelled and scored by itself."""

    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        words = corpus.words
        spans = super().cut_words(corpus, settings, labeller)
        is_first = starts_turn(words)
        is_last = np.roll(is_first, -1)
        return spans.assign(
            feature_start=words["start"].where(is_first, words["start"].shift()),
            feature_end=words["end"].where(is_last, words["end"].shift(-1)),
            feature_first=np.where(is_first, spans["first"], spans["first"] - 1),
            feature_stop=np.where(is_last, spans["stop"], spans["stop"] + 1),
        )


class Pause(WordUnit):
    """The words between two pauses."""

    settings = {"pause.min_pause": Setting(0.5, (0, 10))}
    groups_words = True

    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        return runs(corpus.words, pauses_before(corpus.words) > settings["pause.min_pause"])


class Ememe(WordUnit):
    """A run of words of one class (Batliner et al. 2010, section 3.3)."""

    needs_labels = True
    groups_words = True

    @property
    def voting(self) -> Voting:
        return Voting(words_agree=True)

    def cut_words(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        assert labeller, "a unit that needs labels is cut only in recipes"
        return label_runs(corpus.words.assign(label=labeller.word_labels())).drop(columns="label")


class Chunk(WordUnit):
    """The corpus's own chunks, or the words up to a syntactic boundary (Batliner et al. 2010, section 3.2)."""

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
