"""What a unit says of itself, and what it must do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from ememe.audio import RATE
from ememe.corpora.labels.rules import Voting
from ememe.segmenters.live import Cutter, LiveSegmenter
from ememe.segmenters.neural import SpeechTracker
from ememe.segmenters.spans import Recording, Spans
from ememe.settings import Setting, Settings, section_of

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpora.corpus import Corpus
    from ememe.corpora.labels.labeller import Labeller

# What a stored span is for, as `utt2role` gives it.
UNIT = "unit"  # learned from, and tested
WINDOW = "window"  # learned from, and decoded into other spans
REFERENCE = "whole"  # cut with the labels: learned from, and never tested

CONTEXT = ["piece_start", "piece_end"]  # the stored columns of `Spans.context_times`
SCORED = ["core_start", "core_end"]  # and of `Spans.scored_times`

_RECORDINGS: WeakKeyDictionary[Corpus, dict[str, Recording]] = WeakKeyDictionary()


class Unit:
    """A way of cutting speech into spans. One that needs only the signal gives `find_spans`, and nothing else.

    Plans import every unit, so import slow libraries where they are used.
    """

    version: ClassVar[int] = (
        2  # raise it whenever the spans or the detected speech change: stage 2 then cuts them again
    )
    settings: ClassVar[dict[str, Setting]] = {}
    main_level: ClassVar[str] = "unit"  # the level of scores at which systems are compared on it
    needs_words: ClassVar[bool] = False
    has_text: ClassVar[bool] = True  # its spans can be given their words, and so suit a model that takes words
    gains_from_words: ClassVar[bool] = False  # its boundaries move to timed words, if there are any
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

    def segment(self, recording: Recording, settings: Settings) -> Iterator[Spans]:
        """Yield a new recording's spans in the order of time, some at a time."""
        yield Spans.of(recording, self.find_spans(recording, 0.0, len(recording.audio) / RATE, settings))

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        """Cut a corpus into a table with the columns turn, start and end. `cutting` lists the optional ones."""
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
    def cutter(self, settings: Settings, can_wait: bool, tracker: SpeechTracker) -> Cutter:
        """Make a cutter for one stream, whose speech `tracker` finds. A file `can_wait` for what follows a unit."""

    def live_segmenter(self, settings: Settings, can_wait: bool) -> LiveSegmenter:
        return LiveSegmenter(partial(self.cutter, settings, can_wait))

    def segment(self, recording: Recording, settings: Settings) -> Iterator[Spans]:
        return self.live_segmenter(settings, can_wait=True).segment(recording)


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
