"""What a stored span is for, as `utt2role` gives it.

What a unit says of itself, and what it must do.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from ememe.corpora.labels.rules import Voting
from ememe.recognition.decoders import Decoder
from ememe.segmenters.live import Cutter, LiveSegmenter
from ememe.segmenters.neural import SpeechDetector
from ememe.segmenters.spans import Recording, Segmenter, WholeRecordingSegmenter
from ememe.settings import Setting, Settings, section_of

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpora.corpus import Corpus
    from ememe.corpora.labels.labeller import Labeller

UNIT = "unit"  # learned from, and tested
WINDOW = "window"  # learned from, and decoded into other spans
REFERENCE = "whole"  # cut with the labels: learned from, and never tested

PIECE = ["piece_start", "piece_end"]  # the columns of what is analysed at once, where a window pools part of that

_RECORDINGS: WeakKeyDictionary[Corpus, dict[str, Recording]] = WeakKeyDictionary()


class Unit:
    """A way of cutting speech into spans. One that needs only the signal gives `find_spans`, and nothing else.

    Plans import every unit, so import slow libraries where they are used.
    """

    version: ClassVar[int] = 1  # raise it whenever the spans change: stage 2 then cuts them again
    settings: ClassVar[dict[str, Setting]] = {}
    decoder: ClassVar[type[Decoder]] = Decoder
    main_level: ClassVar[str] = "unit"  # the level of scores at which systems are compared on it
    needs_words: ClassVar[bool] = False
    needs_labels: ClassVar[bool] = False  # it is cut with the reference, so a test on it is an oracle
    is_utterance: ClassVar[bool] = False  # its spans are the corpus's own, or whole files
    groups_words: ClassVar[bool] = False  # it runs over several words, and reports show how many
    follows_pauses: ClassVar[bool] = False  # with timed words, it is cut inside the turns that they form
    from_signal: ClassVar[bool] = False  # it is cut alike whether or not annotation gave the turns

    @property
    def voting(self) -> Voting:
        return Voting(by_overlap=self.from_signal)

    @property
    def length(self) -> float | None:
        """The seconds that each of its spans lasts, if they are all alike."""
        return None

    @property
    def sections(self) -> list[str]:
        """The sections that hold its settings."""
        return sorted({section_of(key) for key in self.settings})

    def is_possible(self, has_words: bool, has_chunks: bool) -> bool:
        """Tell whether a corpus has what it is cut from."""
        return has_words or not self.needs_words

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        """Return the start and end of each span between two times, counted from the recording's start."""
        raise NotImplementedError

    def segmenter(self, settings: Settings) -> Segmenter:
        """Make a segmenter for one new recording."""
        return WholeRecordingSegmenter(partial(self.find_spans, settings=settings))

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        """Cut a corpus into a table with the columns turn, start and end. `units.table` lists the optional ones."""
        return cut_turns(corpus, partial(self.find_spans, settings=settings))

    def decodes_with_words(self, settings: Settings) -> bool:
        """Tell whether a recipe hands its decoder the corpus's words, as `predict --words` does."""
        return False

    def examples(self, units: pd.DataFrame, settings: Settings) -> np.ndarray:
        """Tell which of its labelled spans a model should learn from."""
        return np.ones(len(units), bool)


class LiveUnit(Unit, ABC):
    """A unit that can be cut from a stream."""

    from_signal = True

    @abstractmethod
    def cutter(self, settings: Settings, can_wait: bool, detector: SpeechDetector) -> Cutter:
        """Make a cutter for one stream, which its `detector` hears. A file `can_wait` for what follows a unit."""

    def segmenter(self, settings: Settings, can_wait: bool = True) -> LiveSegmenter:
        return LiveSegmenter(partial(self.cutter, settings, can_wait))


def recording_of(corpus: Corpus, name: str) -> Recording:
    """Return one of a corpus's recordings. It is the same for all turns and units, so its speech is detected once."""
    opened = _RECORDINGS.setdefault(corpus, {})
    if name not in opened:
        opened[name] = Recording(corpus.audio(name))
    return opened[name]


def cut_turns(
    corpus: Corpus,
    find_spans: Callable[[Recording, float, float], np.ndarray],
    columns: tuple[str, ...] = ("start", "end"),
) -> pd.DataFrame:
    """Gather what `find_spans` gives for each turn's recording, start and end."""
    import pandas as pd
    from tqdm import tqdm

    turns = corpus.turns
    places = zip(turns["recording"], np.maximum(0, turns["start"].round(2)).tolist(), turns["end"])
    found = []
    for recording, start, end in tqdm(places, "cutting", total=len(turns), leave=False, delay=2, disable=None):
        found.append(find_spans(recording_of(corpus, recording), start, max(end, start + 0.01)))
    spans = pd.DataFrame(np.vstack(found).round(7), columns=columns)
    return spans.assign(turn=turns.index.repeat([len(each) for each in found]))


def with_silent_turns(spans: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """Add the turns that gave no span, so that they are counted as left out."""
    import pandas as pd

    silent = corpus.turns[~corpus.turns.index.isin(spans["turn"])][["start", "end"]].reset_index()
    return pd.concat([spans.assign(left_out=""), silent.assign(left_out="no speech found")], ignore_index=True)
