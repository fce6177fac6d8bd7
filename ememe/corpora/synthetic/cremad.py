"""CREMA-D's layout: AudioWAV/, the table of actors, and the table of votes. Size 1 is 180 clips."""

from pathlib import Path

import numpy as np

from ememe.audio import write_wav
from ememe.corpora.cremad import EMOTIONS, SENTENCES
from ememe.corpora.synthetic.voice import STYLES, Tape, Voice
from ememe.files import write_text
from ememe.formats.tables import csv_rows

ACTORS = {"Male": range(2001, 2006), "Female": range(2006, 2011)}  # no real actor's, whose faulty clips are left out
LISTENERS = 9


def generate(root: Path, size: float) -> None:
    random = np.random.default_rng(2014)
    actors: list[list[object]] = [["ActorID", "Sex"]]
    votes: list[list[object]] = [["", *(code[0] for code in EMOTIONS), "fileName"]]
    takes = [(sentence, level) for level in ("XX", "LO", "MD", "HI") for sentence in SENTENCES]
    for sex, numbers in ACTORS.items():
        for actor in numbers:
            actors.append([actor, sex])
            voice = Voice(random, (115 if sex == "Male" else 200) * random.uniform(0.88, 1.12))
            for code, emotion in EMOTIONS.items():
                for sentence, level in takes[: max(1, round(3 * size))]:
                    name = f"{actor}_{sentence}_{code}_{level}"
                    mood = voice.mood(emotion)
                    _write_clip(root / "AudioWAV" / f"{name}.wav", SENTENCES[sentence], voice, mood)
                    votes.append([100_000 + len(votes), *_votes(mood, random), name])
    write_text(root / "VideoDemographics.csv", csv_rows(actors))
    write_text(root / "processedResults" / "tabulatedVotes.csv", csv_rows(votes))


def _write_clip(path: Path, sentence: str, voice: Voice, mood: np.ndarray) -> None:
    tape = Tape(voice.random)
    tape.pause(0.1, 0.3)
    for word in sentence.split():
        tape.add(*voice.word(word, mood))
    tape.pause(0.1, 0.3)
    write_wav(path, tape.with_room_noise())


def _votes(mood: np.ndarray, random: np.random.Generator) -> list[int]:
    """Let each listener hear the mood a little differently, and vote for the nearest emotion."""
    styles = np.array([STYLES[emotion] for emotion in EMOTIONS.values()])
    heard = mood + random.normal(0, 0.5, (LISTENERS, len(mood)))
    nearest = np.linalg.norm(heard[:, None] - styles, axis=2).argmin(axis=1)
    return np.bincount(nearest, minlength=len(styles)).tolist()
