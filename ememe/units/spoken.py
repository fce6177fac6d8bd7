"""Spans of a new recording that need its words. They are cut by the recipes' own code, from a corpus of one."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from ememe.audio import RATE
from ememe.corpus import Corpus, Info, table, with_turns
from ememe.segmentation.base import Segmenter
from ememe.segmentation.spans import Recording, Spans
from ememe.settings import Settings
from ememe.units.base import Unit
from ememe.units.table import CORE, make_units
from ememe.words.placing import place_words

RECORDING = "audio"


@dataclass
class WordSegmenter(Segmenter):
    """Gives each span its text."""

    unit: Unit
    settings: Settings

    def segment(self, recording: Recording) -> Iterator[Spans]:
        if self.unit.follows_pauses and not recording.words:
            return
        # No audio may go without a label, so a remainder always joins the last unit.
        units = make_units(self.unit, self._corpus(recording), self.settings | {"fixed.remainder": "join"})
        units = units[units["left_out"] == ""]
        spans = Spans.of(recording, units[["start", "end"]].to_numpy())
        yield replace(
            spans,
            cores=units[CORE].to_numpy() if CORE[0] in units else spans.times,
            offsets=units["offset"].to_numpy(),
            texts=units["text"].to_numpy(object),
        )

    def _corpus(self, recording: Recording) -> Corpus:
        duration = len(recording.audio) / RATE
        if self.unit.follows_pauses:
            spans = pd.DataFrame(recording.words)[["start", "end"]]
        else:
            spans = pd.DataFrame({"start": [0.0], "end": [duration], "text": recording.text or ""})
        ids = [f"{number:09d}" for number in range(len(spans))]
        utterances = table("utterances", with_turns(spans.assign(id=ids, recording=RECORDING, speaker="speaker")))
        recordings = table("recordings", [{"id": RECORDING, "path": "", "duration": duration}])
        corpus = Corpus(Info(recording.audio.name, words_need="audio"), recordings, utterances, table("votes"))
        corpus.words = place_words({RECORDING: {-1: recording.words}}, corpus, {RECORDING: RECORDING})
        corpus.opened = {RECORDING: recording.audio}
        return corpus
