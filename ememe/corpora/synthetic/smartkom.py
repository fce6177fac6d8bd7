"""SmartKom's layout: a folder per dialogue, with a wav per channel and a Partitur file per speaker."""

from pathlib import Path
from string import ascii_uppercase

import numpy as np

from ememe.audio import RATE, write_wav
from ememe.corpora.synthetic.voice import Tape, Voice
from ememe.files import write_text

WORDS = 'ich m"och-te heu-te ins ki-no wie kom-me zum schloss zeig mir den stadt-plan bit-te dan-ke <"ah> ja nein'
STATES = {  # each with its share and its voice
    "Neutral": (0.55, "neutral"),
    "Freude/Erfolg": (0.12, "joy"),
    '"Uberraschung/Verwunderung': (0.04, "joy"),
    '"Arger/Mi"serfolg': (0.06, "disgust"),
    "Ratlosigkeit": (0.05, "sadness"),
    '"Uberlegen/Nachdenken': (0.15, "sadness"),
    "Restklasse": (0.03, "fear"),
}
HEADER = ["LHD: Partitur 1.3", f"SAM: {RATE}", "LBD:"]


def generate(root: Path, size: float) -> None:
    random = np.random.default_rng(2002)
    for number in range(max(8, round(14 * size))):
        # One dialogue is of another scenario, and one lacks the headset.
        scenario = "pk" if number == 0 else "mt"
        channel = "d" if number == 1 else "h"
        dialogue = f"w{number + 1:03d}_{scenario}"
        speaker = "A" + ascii_uppercase[number // 26 % 26] + ascii_uppercase[number % 26]
        pitch = 115 if number % 2 == 0 else 200
        tape = Tape(random)
        lines = _dialogue(Voice(random, pitch * random.uniform(0.88, 1.12)), tape)
        write_wav(root / dialogue / f"{dialogue}{channel}.wav", tape.with_room_noise())
        write_text(root / dialogue / f"{dialogue}_{speaker}.par", "\n".join(HEADER + lines) + "\n")
        write_text(root / dialogue / f"{dialogue}_SMA.par", "\n".join([*HEADER, "ORT: 0 willkommen"]) + "\n")


def _dialogue(voice: Voice, tape: Tape) -> list[str]:
    """Speak fourteen turns onto the tape, and return the lines of their Partitur file."""
    random = voice.random
    lines = []
    word_count = 0
    state = "Neutral"
    state_start = 0
    state_end = 0
    for turn in range(14):
        tape.pause(0.8, 1.5)
        turn_start = tape.now
        first_word = word_count
        tape.pause(0.1, 0.3)
        for word in random.choice(WORDS.split(), 2 + random.poisson(4)):
            if tape.now > state_end:  # states keep their own clock
                if state_end:
                    lines.append(f"USH:\t{state_start}\t{state_end - state_start - 1}\t{state}")
                state = str(random.choice(list(STATES), p=[share for share, _ in STATES.values()]))
                state_start = state_end
                state_end = tape.now + int(RATE * random.uniform(1.5, 6))
            _, emotion = STATES[state]
            lines += _speak_word(voice, tape, word, word_count, emotion)
            word_count += 1
        links = ",".join(map(str, range(first_word, word_count)))
        tape.pause(0.1, 0.3)
        lines.append(f"TRN: {turn_start} {tape.now - turn_start - 1} {links} {turn:03d}")
    return sorted(lines, key=lambda line: line[:3])  # the last state is left out: real turns run past theirs too


def _speak_word(voice: Voice, tape: Tape, word: str, number: int, emotion: str) -> list[str]:
    """Speak a word and perhaps a pause onto the tape, and return their lines."""
    lines = [f"ORT: {number} {word.replace('-', '')}"]
    for syllable in voice.word(word, voice.mood(emotion)):
        start, end = tape.add(syllable)
        lines.append(f"MAU: {start} {end - start - 1} {number} a")
    if voice.random.random() < 0.15:
        start, end = tape.pause(0.2, 0.9)
        lines.append(f"MAU: {start} {end - start - 1} -1 <p:>")
    return lines
