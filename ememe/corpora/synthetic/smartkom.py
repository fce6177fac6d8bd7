"""SmartKom's layout: a folder per dialogue, with a wav per channel and a Partitur file per speaker."""

from pathlib import Path

import numpy as np

from ememe.audio import RATE, write_wav
from ememe.corpora.synthetic.voice import Tape, Voice
from ememe.files import write_text

WORDS = 'ich m"och-te heu-te ins ki-no wie kom-me zum schloss zeig mir den stadt-plan bit-te dan-ke <"ah> ja nein'
STATES = {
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
        dialogue, channel = f"w{number + 1:03d}_{'pk' if number == 0 else 'mt'}", "d" if number == 1 else "h"
        speaker = "A" + chr(65 + number // 26 % 26) + chr(65 + number % 26)
        tape = Tape(random)
        lines = _dialogue(Voice(random, (115, 200)[number % 2] * random.uniform(0.88, 1.12)), tape)
        write_wav(root / dialogue / f"{dialogue}{channel}.wav", tape.with_room_noise())
        write_text(root / dialogue / f"{dialogue}_{speaker}.par", "\n".join(HEADER + lines) + "\n")
        write_text(root / dialogue / f"{dialogue}_SMA.par", "\n".join([*HEADER, "ORT: 0 willkommen"]) + "\n")


def _dialogue(voice: Voice, tape: Tape) -> list[str]:
    random, lines, count = voice.random, list[str](), 0
    state, since, until = "Neutral", 0, 0
    for turn in range(14):
        start, first = tape.pause(0.8, 1.5)[1], count
        tape.pause(0.1, 0.3)
        for word in random.choice(WORDS.split(), 2 + random.poisson(4)):
            if tape.now > until:  # states keep their own clock
                lines += [f"USH:\t{since}\t{until - since - 1}\t{state}"] if until else []
                state = str(random.choice(list(STATES), p=[share for share, _ in STATES.values()]))
                since, until = until, tape.now + int(RATE * random.uniform(1.5, 6))
            lines.append(f"ORT: {count} {word.replace('-', '')}")
            for syllable in voice.word(word, voice.mood(STATES[state][1])):
                lines.append(f"MAU: {tape.add(syllable)[0]} {len(syllable) - 1} {count} a")
            count += 1
            if random.random() < 0.15:
                begin, end = tape.pause(0.2, 0.9)
                lines.append(f"MAU: {begin} {end - begin - 1} -1 <p:>")
        links = ",".join(map(str, range(first, count)))
        lines.append(f"TRN: {start} {tape.pause(0.1, 0.3)[1] - start - 1} {links} {turn:03d}")
    return sorted(lines, key=lambda line: line[:3])  # the last state is left out: real turns run past theirs too
