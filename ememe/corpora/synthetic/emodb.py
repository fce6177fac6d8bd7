"""EmoDB's layout: wav/ and silb/. Size 1 is 210 files."""

from pathlib import Path

import numpy as np

from ememe.audio import RATE, write_wav
from ememe.corpora.emodb import EMOTIONS, MEN, SENTENCES, WOMEN
from ememe.corpora.synthetic.voice import Tape, Voice
from ememe.files import write_text


def generate(root: Path, size: float) -> None:
    random = np.random.default_rng(2005)
    takes = [(sentence, take) for take in "zyxwvutsrqponmlkjihgfedcba" for sentence in SENTENCES]
    for speaker in MEN + WOMEN:
        voice = Voice(random, (115 if speaker in MEN else 200) * random.uniform(0.88, 1.12))
        for letter, emotion in EMOTIONS.items():
            for choice in random.permutation(len(takes))[: max(1, round(3 * size))]:
                (sentence, take), tape, mood = takes[choice], Tape(random), voice.mood(emotion)
                tape.pause(0.03, 0.15)
                marks = []
                for word in SENTENCES[sentence].split():
                    marks += [(tape.add(voice.syllable(name, mood))[0], name) for name in word.split("-")]
                    if random.random() < 0.08:
                        marks.append((tape.pause(0.1, 0.7)[0], "("))
                marks.append((tape.pause(0.03, 0.15)[0], "."))
                name = f"{speaker}{sentence}{letter}{take}"
                write_wav(root / "wav" / f"{name}.wav", tape.with_room_noise())
                write_text(root / "silb" / f"{name}.silb", "".join(f"{at / RATE:f}\t{mark}\n" for at, mark in marks))
