"""EmoDB's layout: wav/ and silb/. Size 1 is 210 files."""

from itertools import product
from pathlib import Path
from string import ascii_lowercase

import numpy as np

from ememe.audio import RATE, write_wav
from ememe.corpora.emodb import EMOTIONS, MEN, SENTENCES, WOMEN
from ememe.corpora.synthetic.voice import Tape, Voice
from ememe.files import write_text


def generate(root: Path, size: float) -> None:
    random = np.random.default_rng(2005)
    takes = list(product(reversed(ascii_lowercase), SENTENCES))
    for speaker in MEN + WOMEN:
        pitch = 115 if speaker in MEN else 200
        voice = Voice(random, pitch * random.uniform(0.88, 1.12))
        for letter, emotion in EMOTIONS.items():
            for choice in random.permutation(len(takes))[: max(1, round(3 * size))]:
                take, sentence = takes[choice]
                _write_take(root, f"{speaker}{sentence}{letter}{take}", SENTENCES[sentence], voice, emotion)


def _write_take(root: Path, name: str, sentence: str, voice: Voice, emotion: str) -> None:
    tape = Tape(voice.random)
    mood = voice.mood(emotion)
    tape.pause(0.03, 0.15)
    marks = []
    for word in sentence.split():
        for syllable in word.split("-"):
            marks.append((tape.now, syllable))
            tape.add(voice.syllable(syllable, mood))
        if voice.random.random() < 0.08:
            marks.append((tape.now, "("))
            tape.pause(0.1, 0.7)
    marks.append((tape.now, "."))
    tape.pause(0.03, 0.15)
    write_wav(root / "wav" / f"{name}.wav", tape.with_room_noise())
    write_text(root / "silb" / f"{name}.silb", "".join(f"{start / RATE:f}\t{mark}\n" for start, mark in marks))
