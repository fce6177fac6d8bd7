"""Units that need no words: utterances and turns, speech between pauses, fixed lengths, and episodes."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE
from ememe.corpora.labels.rules import Extent, Voting
from ememe.corpora.labels.timeline import pauses_before, runs, starts_turn
from ememe.formats.annotations import TURN_PAUSE
from ememe.segmenters.detectors import detector_of
from ememe.segmenters.live import Cutter, FixedCutter
from ememe.segmenters.neural import SpeechTracker
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.units.base import CONTEXT, REFERENCE, WINDOW, LiveUnit, Unit, cut_turns
from ememe.settings import Setting, Settings

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpora.corpus import Corpus
    from ememe.corpora.labels.labeller import Labeller


SLIVER = 0.5  # seconds; less than this at the end of a stream is no unit

LONGEST_EXAMPLE = 60  # seconds of a true episode that are learned from


class Utterance(Unit):
    """An utterance as the corpus gives it. A new recording is one utterance."""

    is_utterance = True

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        return np.array([[start, end]])

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        return corpus.utterances[["id", "turn", "start", "end", "text", "feats"]]


class Turn(Unit):
    """A turn as the corpus gives it. In a new recording, a turn ends at a pause of a second."""

    follows_pauses = True

    @property
    def voting(self) -> Voting:
        return Voting(Extent.LONG)

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        return detector_of(settings).turns(recording, start, end, TURN_PAUSE)

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        texts = corpus.utterances.groupby("turn")["text"].agg(" ".join).str.strip()
        return corpus.turns[["start", "end"]].assign(id=corpus.turns.index, text=texts).reset_index()


class VoiceActivity(LiveUnit):
    """Speech between pauses (Vogt and André 2011)."""

    settings = {"vad.min_pause": Setting(0.3, (0.2, 1)), "vad.max_length": Setting(15.0, (1, 600))}

    def cutter(self, settings: Settings, can_wait: bool, tracker: SpeechTracker) -> Cutter:
        return detector_of(settings).cutter(tracker, settings["vad.min_pause"], settings["vad.max_length"])

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        return detector_of(settings).units(recording, start, end, settings["vad.min_pause"], settings["vad.max_length"])

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        """Add the turns that gave no span, so that they are counted as left out."""
        import pandas as pd

        spans = super().cut(corpus, settings, labeller)
        silent = corpus.turns[~corpus.turns.index.isin(spans["turn"])][["start", "end"]].reset_index()
        return pd.concat([spans.assign(left_out=""), silent.assign(left_out="no speech found")], ignore_index=True)


class Fixed(LiveUnit):
    """Spans of one length (Vogt and André 2011)."""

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

    def cutter(self, settings: Settings, can_wait: bool, tracker: SpeechTracker) -> Cutter:
        return FixedCutter(self.seconds, join=can_wait, shortest=min(SLIVER, self.seconds / 2))

    def find_spans(self, recording: Recording, start: float, end: float, settings: Settings) -> np.ndarray:
        cutter = FixedCutter(self.seconds, join=settings["fixed.remainder"] == "join")
        return start + cutter.advance(round((end - start) * RATE), last=True)

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        spans = super().cut(corpus, settings, labeller)
        is_remainder = (spans["end"] - spans["start"] < self.seconds - 1e-6) & ~starts_turn(spans)
        return spans.assign(left_out=np.where(is_remainder, "remainder", ""))


class Episode(Unit):
    """A stretch of one emotion, found from the signal (Batliner et al. 2010, sections 3.3 and 6.2).

    Episodes are known only after decoding, so its spans are sliding windows. A corpus also gives its true episodes.
    """

    version = 6
    settings = {
        "episode.window": Setting(0.6, (0.2, 10)),
        "episode.hop": Setting(0.2, (0.05, 10)),
        "episode.turn_pause": Setting(TURN_PAUSE, (TURN_PAUSE, 10)),
        "episode.snap": Setting(False),
    }
    main_level = "time"  # the spans that are found are not those of the reference
    has_text = False
    gains_from_words = True
    from_signal = True

    def segment(self, recording: Recording, settings: Settings) -> Iterator[Spans]:
        for times, contexts in self._windows_by_turn(recording, 0.0, len(recording.audio) / RATE, settings):
            yield replace(Spans.of(recording, times), offsets=times[:, 0] - times[0, 0], context_times=contexts)

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        import pandas as pd

        assert labeller, "episodes are cut from a corpus only in recipes"

        def windows_and_offsets(recording: Recording, start: float, end: float) -> np.ndarray:
            turns = self._windows_by_turn(recording, start, end, settings)
            rows = [np.column_stack([times, times[:, 0] - times[0, 0], contexts]) for times, contexts in turns]
            return np.vstack([np.zeros((0, 5)), *rows])

        windows = cut_turns(corpus, windows_and_offsets, ("start", "end", "offset", *CONTEXT))
        reference = labeller.reference()
        changes_class = (reference["label"] != reference["label"].shift()).to_numpy()
        follows_pause = pauses_before(reference) >= detector_of(settings).phrase_pause
        true = runs(reference, changes_class | follows_pause)[["turn", "start", "end"]]
        true["end"] = np.minimum(true["end"], true["start"] + LONGEST_EXAMPLE)
        return pd.concat([windows.assign(role=WINDOW), true.assign(role=REFERENCE)], ignore_index=True)

    def decodes_with_words(self, settings: Settings) -> bool:
        return settings["episode.snap"]

    def examples(self, units: pd.DataFrame, settings: Settings) -> np.ndarray:
        """Take the true episodes and some windows: those that overlap by more than half add cost and no knowledge."""
        stride = max(1, math.ceil(settings["episode.window"] / settings["episode.hop"] / 2))
        is_spaced = units.groupby(["turn", "role"]).cumcount() % stride == 0
        return (is_spaced | (units["role"] == REFERENCE)).to_numpy()

    def _windows_by_turn(
        self, recording: Recording, start: float, end: float, settings: Settings
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        detector = detector_of(settings)
        for first, last in detector.turns(recording, start, end, settings["episode.turn_pause"]):
            yield detector.windows(recording, first, last, settings["episode.window"], settings["episode.hop"])
