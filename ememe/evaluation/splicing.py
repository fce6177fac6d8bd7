"""A benchmark for episodes: each speaker's utterances joined in random order, with no pause to give a change away."""

import zlib
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import RATE, write_wav
from ememe.corpus import Corpus, table
from ememe.segmentation.vad import detect_speech

NOTE = "Spliced acted speech is easier than spontaneous speech: its emotions are full-blown and change abruptly."


def splice(corpus: Corpus, folder: Path) -> Corpus:
    """The new recordings are written into `folder`. Each is one turn."""
    turns = _trimmed(corpus)
    recordings, moves = [], []
    for speaker, own in turns.groupby("speaker"):
        own = own.iloc[np.random.default_rng(zlib.crc32(speaker.encode())).permutation(len(own))]
        ends = (own["end"] - own["start"]).cumsum().round(2)
        moves.append(own.assign(shift=ends - own["end"], joined=f"{speaker}-spliced"))
        path = folder / f"{speaker}.wav"
        pieces = (corpus.audio(t.recording).read(round(t.start * RATE), round(t.end * RATE)) for t in own.itertuples())
        write_wav(path, pieces)
        recordings.append({"id": f"{speaker}-spliced", "path": str(path), "duration": ends.iloc[-1]})
    moved = pd.concat(moves)

    def placed(rows: pd.DataFrame) -> pd.DataFrame:
        old = moved.loc[rows["turn"]].set_index(rows.index)
        times = {edge: (rows[edge].clip(old["start"], old["end"]) + old["shift"]).round(7) for edge in ("start", "end")}
        rows = rows.assign(**times, turn=old["joined"])
        return rows[rows["start"] < rows["end"]].reset_index(drop=True)

    utterances = placed(corpus.utterances)
    info = replace(corpus.info, utterances_need="labels", turns_need="audio", complete=False)
    info.notes = [*info.notes, NOTE]
    return Corpus(
        info,
        table("recordings", recordings),
        utterances.assign(recording=utterances["turn"], feats=""),
        placed(corpus.votes),
        placed(corpus.words),
        corpus.speakers,
    )


def _trimmed(corpus: Corpus) -> pd.DataFrame:
    """Turns from their first word to their last, or without words as far as there is speech, on the 10 ms grid."""
    turns = corpus.turns.copy()
    spoken = corpus.words.groupby("turn").agg({"start": "min", "end": "max"})
    for turn in turns.drop(spoken.index).itertuples():
        if len(speech := detect_speech(corpus.audio(turn.recording), turn.start, turn.end, 1.0, 600)):
            turns.loc[turn.Index, ["start", "end"]] = speech[0, 0], speech[-1, 1]
    turns.update(spoken)
    turns["start"], turns["end"] = turns["start"].round(2), np.floor(turns["end"] * 100 + 1e-6) / 100
    return turns
