"""A benchmark for episodes: each speaker's utterances joined in random order, with no pause to give a change away."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import RATE, write_wav
from ememe.corpora.corpus import Corpus, table
from ememe.evaluation import conversation
from ememe.segmenters.energy import detect_speech

NOTE = "Spliced acted speech is easier than spontaneous speech: its emotions are full-blown and change abruptly."


def splice(corpus: Corpus, folder: Path, as_conversation: bool = False) -> Corpus:
    """Join each speaker's turns into one recording of one turn, which is written into `folder`."""
    labels = corpus.votes.groupby("turn")["label"].first()
    recordings = []
    moves = []
    for speaker, turns in _trimmed_turns(corpus).groupby("speaker"):
        random = np.random.default_rng(zlib.crc32(speaker.encode()))
        if as_conversation:
            turns = conversation.arrange(turns, labels, random)
            samples = conversation.render(corpus, turns, random)
            gaps = turns["music"] + turns["pause"]
        else:
            turns = turns.iloc[random.permutation(len(turns))]
            samples = _turn_samples(corpus, turns)
            gaps = 0.0
        name = f"{speaker}-spliced"
        path = folder / f"{speaker}.wav"
        write_wav(path, samples)
        new_ends = (gaps + turns["end"] - turns["start"]).cumsum().round(2)
        moves.append(turns.assign(shift=new_ends - turns["end"], new_turn=name))
        recordings.append({"id": name, "path": str(path), "duration": new_ends.iloc[-1]})
    moved_turns = pd.concat(moves)
    utterances = _moved(corpus.utterances, moved_turns)
    notes = [*corpus.info.notes, conversation.NOTE if as_conversation else NOTE]
    return Corpus(
        replace(corpus.info, utterances_need="labels", turns_need="audio", complete=False, notes=notes),
        table("recordings", recordings),
        utterances.assign(recording=utterances["turn"], feats=""),
        _moved(corpus.votes, moved_turns),
        _moved(corpus.words, moved_turns),
        corpus.speakers,
        ratings=_moved(corpus.ratings, moved_turns),
    )


def _turn_samples(corpus: Corpus, turns: pd.DataFrame) -> Iterator[np.ndarray]:
    for turn in turns.itertuples():
        yield corpus.audio(turn.recording).read(round(turn.start * RATE), round(turn.end * RATE))


def _moved(rows: pd.DataFrame, moved_turns: pd.DataFrame) -> pd.DataFrame:
    """Move utterances, votes, ratings or words with their turns, and drop those that trimming has cut off."""
    turns = moved_turns.loc[rows["turn"]].set_index(rows.index)
    rows = rows.assign(turn=turns["new_turn"])
    for edge in ("start", "end"):
        rows[edge] = (rows[edge].clip(turns["start"], turns["end"]) + turns["shift"]).round(7)
    return rows[rows["start"] < rows["end"]].reset_index(drop=True)


def _trimmed_turns(corpus: Corpus) -> pd.DataFrame:
    """Trim each turn to its words, or without words to its speech, on the 10 ms grid."""
    turns = corpus.turns.copy()
    word_spans = corpus.words.groupby("turn").agg({"start": "min", "end": "max"})
    for turn in turns.drop(word_spans.index).itertuples():
        speech = detect_speech(corpus.audio(turn.recording), turn.start, turn.end, 1.0, 600)
        if len(speech):
            turns.loc[turn.Index, ["start", "end"]] = speech[0, 0], speech[-1, 1]
    turns.update(word_spans)
    turns["start"] = turns["start"].round(2)
    turns["end"] = np.floor(turns["end"] * 100 + 1e-6) / 100
    return turns
