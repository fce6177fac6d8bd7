"""Utterances and turns, as a corpus gives them.

Speech between pauses, as the neural detector finds it, or its energy (Vogt and André 2011).

Units of one length (Vogt and André 2011).

Episodes: stretches of one emotion, found from the signal (Batliner et al. 2010, sections 3.3 and 6.2).
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ememe.audio import RATE
from ememe.corpora.labels.rules import Extent, Voting
from ememe.corpora.labels.timeline import pauses_before, runs, starts_turn
from ememe.formats.annotations import TURN_PAUSE
from ememe.recognition.episodes import EpisodeDecoder
from ememe.segmenters.detectors import is_neural
from ememe.segmenters.energy import VoiceDetector, detect_speech
from ememe.segmenters.live import Cutter, FixedCutter
from ememe.segmenters.neural import PauseCutter, SpeechDetector, speech_units
from ememe.segmenters.spans import Recording
from ememe.segmenters.units.base import PIECE, REFERENCE, WINDOW, LiveUnit, Unit, cut_turns, with_silent_turns
from ememe.segmenters.windows import CLEAR_PAUSE, WindowSegmenter, find_turns
from ememe.settings import Setting, Settings

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpora.corpus import Corpus
    from ememe.corpora.labels.labeller import Labeller


SLIVER = 0.5  # seconds; less than this at the end of a stream is no unit

LONGEST_EXAMPLE = 60  # seconds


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


class Episode(Unit):
    """Its decoder finds the episodes. What is cut are the windows that it decodes, and true episodes to learn from."""

    version = 4
    settings = {
        "episode.window": Setting(0.6, (0.2, 10)),
        "episode.hop": Setting(0.2, (0.05, 10)),
        "episode.turn_pause": Setting(TURN_PAUSE, (TURN_PAUSE, 10)),
        "episode.snap": Setting(False),
    }
    decoder = EpisodeDecoder
    main_level = "time"  # its spans are not the reference's
    from_signal = True

    def segmenter(self, settings: Settings) -> WindowSegmenter:
        return WindowSegmenter(
            settings["episode.window"], settings["episode.hop"], is_neural(settings), settings["episode.turn_pause"]
        )

    def decodes_with_words(self, settings: Settings) -> bool:
        return settings["episode.snap"]

    def cut(self, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
        import pandas as pd

        assert labeller, "episodes are cut from a corpus only in recipes"
        segmenter = self.segmenter(settings)

        def windows_and_offsets(recording: Recording, start: float, end: float) -> np.ndarray:
            turns = segmenter.windows_by_turn(recording, start, end)
            rows = [np.column_stack([times, times[:, 0] - times[0, 0], pieces]) for times, pieces in turns]
            return np.vstack([np.zeros((0, 5)), *rows])

        windows = cut_turns(corpus, windows_and_offsets, ("start", "end", "offset", *PIECE))
        reference = labeller.reference()
        starts_episode = (reference["label"] != reference["label"].shift()).to_numpy()
        if is_neural(settings):
            starts_episode = starts_episode | (pauses_before(reference) >= CLEAR_PAUSE)
        true = runs(reference, starts_episode)[["turn", "start", "end"]]
        true["end"] = np.minimum(true["end"], true["start"] + LONGEST_EXAMPLE)
        return pd.concat([windows.assign(role=WINDOW), true.assign(role=REFERENCE)], ignore_index=True)

    def examples(self, units: pd.DataFrame, settings: Settings) -> np.ndarray:
        """Take the true episodes and some windows: those that overlap by more than half add cost and no knowledge."""
        stride = max(1, math.ceil(settings["episode.window"] / settings["episode.hop"] / 2))
        is_spaced = units.groupby(["turn", "role"]).cumcount() % stride == 0
        return (is_spaced | (units["role"] == REFERENCE)).to_numpy()
