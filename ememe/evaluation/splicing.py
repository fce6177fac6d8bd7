"""The benchmarks for episodes, which join each speaker's utterances into one recording.

`spliced` joins them in random order, with no pause to give a change away. `conversation` is harder: it has pauses,
a changing level, noise and music.
"""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import RATE, write_wav
from ememe.audio.samples import at_level
from ememe.corpora.corpus import Corpus, table
from ememe.corpora.merging import people
from ememe.segmenters.energy import detect_speech

SPLICED_NOTE = (
    "Spliced acted speech is easier than spontaneous speech: its emotions are full-blown and change abruptly."
)
CONVERSATION_NOTE = "A made-up conversation of acted speech is easier than a real one: its emotions are full-blown."

# Of a conversation.
LONGEST_PAUSE = 2.0  # seconds
LONGEST_RUN = 4  # turns of one emotion
SPEECH_DB = (-38.0, -20.0)  # each run's level lies between these
NOISE_DB = -52.0  # so speech lies 14 to 32 dB above it
MUSIC_DB = -26.0
MUSIC_SECONDS = 15.0
BEAT = 0.25  # seconds
SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])  # semitones


def splice(corpus: Corpus, folder: Path, as_conversation: bool = False) -> Corpus:
    """Join each speaker's turns into one recording of one turn, which is written into `folder`."""
    labels = corpus.votes.groupby("turn")["label"].first()
    recordings = []
    moves = []
    for speaker, turns in _trimmed_turns(corpus).groupby("speaker"):
        random = np.random.default_rng(zlib.crc32(speaker.encode()))
        if as_conversation:
            turns = _arrange_conversation(turns, labels, random)
            samples = _conversation_samples(corpus, turns, random)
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
    notes = [*corpus.info.notes, CONVERSATION_NOTE if as_conversation else SPLICED_NOTE]
    return Corpus(
        replace(corpus.info, utterances_need="labels", turns_need="audio", complete=False, notes=notes),
        table("recordings", recordings),
        utterances.assign(recording=utterances["turn"], feats=""),
        _moved(corpus.votes, moved_turns),
        _moved(corpus.words, moved_turns),
        corpus.speakers.assign(person=people(corpus)),
        ratings=_moved(corpus.ratings, moved_turns),
    )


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


def _arrange_conversation(turns: pd.DataFrame, labels: pd.Series, random: np.random.Generator) -> pd.DataFrame:
    """Order one speaker's turns in runs of one label. Give each a `level`, and the `pause` and `music` before it."""
    runs = []
    for _, same in turns.groupby(labels.reindex(turns.index).fillna("")):
        edges = np.cumsum(random.integers(1, LONGEST_RUN + 1, len(same)))
        runs += np.split(random.permutation(same.index), edges[edges < len(same)])
    runs = [runs[number] for number in random.permutation(len(runs))]
    arranged = turns.loc[np.concatenate(runs)]
    return arranged.assign(
        level=np.repeat(random.uniform(*SPEECH_DB, len(runs)), list(map(len, runs))),
        pause=random.uniform(0, LONGEST_PAUSE, len(turns)).round(2),
        music=np.where(np.arange(len(turns)) == len(turns) // 2, MUSIC_SECONDS, 0.0),
    )


def _conversation_samples(corpus: Corpus, turns: pd.DataFrame, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the samples of turns that `_arrange_conversation` gave."""
    for turn, speech in zip(turns.itertuples(), _turn_samples(corpus, turns)):
        parts = [np.zeros(round(turn.pause * RATE)), at_level(speech, turn.level)]
        if turn.music:
            parts.insert(0, at_level(_music(turn.music, random), MUSIC_DB))
        samples = np.concatenate(parts)
        yield (samples + at_level(_pink_noise(len(samples), random), NOISE_DB)).astype(np.float32)


def _pink_noise(length: int, random: np.random.Generator) -> np.ndarray:
    frequencies = np.maximum(np.fft.rfftfreq(length, 1 / RATE), 50)
    return np.fft.irfft(np.fft.rfft(random.standard_normal(length)) / np.sqrt(frequencies), length)


def _music(seconds: float, random: np.random.Generator) -> np.ndarray:
    """Play a melody in the range of a voice, over a bass and a drum."""
    time = np.arange(round(BEAT * RATE)) / RATE
    beats = []
    for number in range(round(seconds / BEAT)):
        bass = 110 * 2 ** (SCALE[number // 4 * 3 % 7] / 12)
        melody = 220 * 2 ** (random.choice(SCALE) / 12)
        drum = random.standard_normal(len(time)) * np.exp(-40 * time)
        beats.append(_note(bass, time) + _note(melody, time) + drum)
    return np.concatenate(beats)


def _note(pitch: float, time: np.ndarray) -> np.ndarray:
    partials = np.arange(1, 9)[:, None]
    return (np.sin(2 * np.pi * pitch * partials * time) / partials).sum(axis=0) * np.exp(-6 * time)
