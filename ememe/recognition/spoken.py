"""Units of one recording that need its words. They are cut by the recipes' own code, from a corpus of one."""

import pandas as pd

from ememe.audio import RATE, Audio
from ememe.corpus import Corpus, Info, table, with_turns
from ememe.formats.textgrid import Interval
from ememe.recognition.judge import Judge, Result
from ememe.units import names
from ememe.units.table import make_units
from ememe.words.placing import place_words, spoken_words


def spoken_units(judge: Judge, audio: Audio, unit: str, words: list[Interval], text: str | None) -> list[Result]:
    duration = len(audio) / RATE
    spans = pd.DataFrame(spoken_words(words), columns=["start", "end"])
    if unit not in ("turn", *names.WORD_UNITS):
        spans = pd.DataFrame({"start": [0.0], "end": [duration], "text": text or ""})
    if not len(spans):
        return []
    ids = [f"{number:09d}" for number in range(len(spans))]
    utterances = table("utterances", with_turns(spans.assign(id=ids, recording="audio", speaker="speaker")))
    recordings = table("recordings", [{"id": "audio", "path": "", "duration": duration}])
    corpus = Corpus(Info(audio.name, words_need="audio"), recordings, utterances, table("votes"))
    corpus.words, corpus.opened = place_words({"audio": words}, corpus.turns), {"audio": audio}
    units = make_units(unit, corpus, judge.recognizer.settings | {"fixed.remainder": "join"})
    units = units[units["left_out"] == ""]
    heard, texts = units[["start", "end"]].to_numpy(), units["text"].tolist()
    shown = units[["core_start", "core_end"]].to_numpy() if "core_start" in units else heard
    results = judge.results(shown, judge.log_probabilities(audio, heard, texts, units["offset"].to_numpy()))
    return [Result({**result, "text": own}) for result, own in zip(results, texts)]
