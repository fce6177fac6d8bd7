"""Episodes: stretches of one emotion, found from the signal (Batliner et al. 2010, sections 3.3 and 6.2)."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from ememe.annotation import TURN_PAUSE
from ememe.decoders.episodes import EpisodeDecoder
from ememe.segmentation.conditions import is_neural
from ememe.segmentation.spans import Recording
from ememe.segmentation.windows import CLEAR_PAUSE, WindowSegmenter
from ememe.settings import Setting, Settings
from ememe.units.base import Unit, cut_turns
from ememe.units.roles import PIECE, REFERENCE, WINDOW
from ememe.units.timeline import pauses_before, runs

if TYPE_CHECKING:
    import pandas as pd

    from ememe.corpus import Corpus
    from ememe.units.labels import Labeller

LONGEST_EXAMPLE = 60  # seconds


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
