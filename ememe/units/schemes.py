"""Unit schemes: each cuts spans inside turns. A new one is a name in `names.py` and a branch in `cut`."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.annotation import UNLABELLED
from ememe.audio import RATE
from ememe.corpus import Corpus
from ememe.errors import EmemeError
from ememe.segmentation.fixed import FixedCutter, sliding_windows
from ememe.settings import Settings
from ememe.units import chunker, names
from ememe.units.labels import Labeller
from ememe.units.timeline import label_runs, pauses_before, runs, starts_turn


def cut(unit: str, corpus: Corpus, settings: Settings, labeller: Labeller | None = None) -> pd.DataFrame:
    """Columns turn, start and end. `left_out` says why a span is only counted; first and stop are its words."""
    given_chunks = corpus.info.utterances_are_chunks and (
        settings["labels.rule"] == "given" or (corpus.words["boundary"] == "").all()
    )
    if unit == "utterance" or (unit == "chunk" and given_chunks):
        return corpus.utterances[["id", "turn", "start", "end", "text", "feats"]]
    if unit == "turn":
        texts = corpus.utterances.groupby("turn")["text"].agg(" ".join).str.strip()
        return corpus.turns[["start", "end"]].assign(id=corpus.turns.index, text=texts).reset_index()
    if unit == "vad":
        return _voiced(corpus, settings)
    if length := names.fixed_length(unit):
        return _fixed(corpus, length, settings["fixed.remainder"] == "join")
    if unit == "episode" and labeller:
        return _episode_material(corpus, settings, labeller)
    if not len(corpus.words):
        raise EmemeError(
            f"{unit} units need timed words, and {corpus.info.name} has none. Give them (docs/words.md), or have them"
            " found with --set words.source=align (from transcripts) or --set words.source=transcribe"
        )
    return _from_words(unit, corpus, settings, labeller)


def _from_words(unit: str, corpus: Corpus, settings: Settings, labeller: Labeller | None) -> pd.DataFrame:
    words = corpus.words
    if unit == "pause":
        return runs(words, pauses_before(words) > settings["pause.min_pause"])
    if unit == "chunk":
        if (words["boundary"] == "").all() and corpus.info.words_need != "audio":
            raise EmemeError(
                f"chunk units need syntactic boundary labels or punctuation, and {corpus.info.name} has neither;"
                " `pause` units need only the words"
            )
        return chunker.chunks(words, settings["chunk.pause"])
    if unit == "ememe":
        if not labeller:
            raise EmemeError("ememe units are cut with reference labels; `episode` finds them from the audio")
        return label_runs(words.assign(label=labeller.word_labels())).drop(columns="label")
    spans = runs(words, True)
    spans["left_out"] = np.where(spans["end"] - spans["start"] < settings["word.min_length"] - 1e-6, "too short", "")
    if unit == "word3":  # it is labelled and scored as its centre word, and heard with both neighbours
        is_first = starts_turn(words)
        is_last = np.roll(is_first, -1)
        spans["heard_start"] = words["start"].where(is_first, words["start"].shift())
        spans["heard_end"] = words["end"].where(is_last, words["end"].shift(-1))
        spans["heard_first"], spans["heard_stop"] = spans["first"] - ~is_first, spans["stop"] + ~is_last
    return spans


def _in_turns(corpus: Corpus, find: Callable[[str, float, float], np.ndarray]) -> pd.DataFrame:
    """`find` takes a turn's recording, start and end, and gives spans that count from that start."""
    turns = corpus.turns
    starts = np.maximum(0, turns["start"].round(2)).tolist()
    places = tqdm(zip(turns["recording"], starts, turns["end"]), "cutting", len(turns), False, delay=2, disable=None)
    found = [find(recording, start, max(end, start + 0.01)) + start for recording, start, end in places]
    spans = pd.DataFrame(np.vstack(found).round(7), columns=["start", "end"])
    return spans.assign(turn=turns.index.repeat([len(each) for each in found]))


def _voiced(corpus: Corpus, settings: Settings) -> pd.DataFrame:
    from ememe.segmentation.vad import detect_speech  # numba takes time to import

    def find(recording: str, start: float, end: float) -> np.ndarray:
        limits = settings["vad.min_pause"], settings["vad.max_length"]
        return detect_speech(corpus.audio(recording), start, end, *limits) - start

    spans = _in_turns(corpus, find).assign(left_out="")
    silent = corpus.turns[~corpus.turns.index.isin(spans["turn"])][["start", "end"]].reset_index()
    return pd.concat([spans, silent.assign(left_out="no speech found")], ignore_index=True)


def _fixed(corpus: Corpus, length: float, join: bool) -> pd.DataFrame:
    spans = _in_turns(
        corpus, lambda _, start, end: FixedCutter(length, join).advance(round((end - start) * RATE), True)
    )
    is_remainder = (spans["end"] - spans["start"] < length - 1e-6) & ~starts_turn(spans)
    return spans.assign(left_out=np.where(is_remainder, "remainder", ""))


def _episode_material(corpus: Corpus, settings: Settings, labeller: Labeller) -> pd.DataFrame:
    """Episodes are found when decoding. What is cut here are the windows it scores, and true episodes to learn from."""
    window, hop = settings["episode.window"], settings["episode.hop"]
    windows = _in_turns(corpus, lambda _, start, end: sliding_windows(end - start, window, hop))
    reference = labeller.reference()
    whole = label_runs(reference[reference["label"] != UNLABELLED])[["turn", "start", "end"]]
    whole["end"] = np.minimum(whole["end"], whole["start"] + 60)
    return pd.concat([windows.assign(role="window"), whole.assign(role="whole")], ignore_index=True)
