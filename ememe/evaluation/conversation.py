"""A harder benchmark for episodes: each speaker's utterances with pauses, changing level, noise and music."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ememe.audio import RATE
from ememe.audio.samples import at_level
from ememe.corpora.corpus import Corpus

NOTE = "A made-up conversation of acted speech is easier than a real one: its emotions are full-blown."
LONGEST_PAUSE = 2.0  # seconds
LONGEST_RUN = 4  # turns of one emotion
SPEECH_DB = (-38.0, -20.0)  # each run's level lies between these
NOISE_DB = -52.0  # so speech lies 14 to 32 dB above it
MUSIC_DB = -26.0
MUSIC_SECONDS = 15.0
BEAT = 0.25  # seconds
SCALE = np.array([0, 2, 4, 5, 7, 9, 11, 12, 14, 16])  # semitones


def arrange(turns: pd.DataFrame, labels: pd.Series, random: np.random.Generator) -> pd.DataFrame:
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


def render(corpus: Corpus, turns: pd.DataFrame, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Yield the samples of turns that `arrange` gave."""
    for turn in turns.itertuples():
        speech = corpus.audio(turn.recording).read(round(turn.start * RATE), round(turn.end * RATE))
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
