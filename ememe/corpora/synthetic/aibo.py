"""FAU Aibo's layout. Size 1 is 12 children and about 2,400 words; size 20 is the real corpus's 48,000."""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

from ememe.audio import HOP, write_wav
from ememe.corpora.synthetic.voice import Tape, Voice
from ememe.files import write_text

COMMANDS = 'Ai-bo links rechts geh lauf wei-ter ge-ra-de-aus dreh dich nach jetzt und zu-r"uck ste-hen sitz'
# Per state: its share, its voice, the letters that raters choose for it, and the words it favours.
STATES = {
    "N": (0.62, "neutral", "NNNNNNNNNNNNNNEM", COMMANDS),
    "E": (0.17, "emphatic", "EEEEEEENNT", "stopp links halt ste-hen"),
    "A": (0.09, "anger", "AAATTTRREN", 'nein stopp b"o-ser nicht'),
    "M": (0.08, "motherese", "MMMMMMJNN", "fein brav gut ge-macht"),
    "R": (0.04, "boredom", "BBHHOOSNNE", "oh hm ach so"),
}
AMEN = {"A": "A", "T": "A", "R": "A", "M": "M", "E": "E", "N": "N"}
FIVE = AMEN | {"M": "P", "J": "P"}


def generate(root: Path, size: float) -> None:
    random, lines = np.random.default_rng(2009), defaultdict[str, list[str]](list)
    children = int(np.clip(12 * size, 8, 51))
    for child in range(children):
        speaker, voice = f"{('Ohm', 'Mont')[child % 2]}_{child // 2 + 1:02d}", Voice(random, random.uniform(210, 270))
        for turn in range(max(12, round(682 * size / children))):
            state = _draw(random)
            for chunk in range(random.choice([1, 2, 3], p=[0.73, 0.2, 0.07])):
                state = _chunk(root, f"{speaker}_{turn:03d}_{chunk:02d}", voice, state, lines)
    for name, own in lines.items():
        write_text(root / name, "\n".join(own) + "\n")


def _draw(random: np.random.Generator) -> str:
    return str(random.choice(list(STATES), p=[state[0] for state in STATES.values()]))


def _chunk(root: Path, chunk: str, voice: Voice, state: str, lines: dict[str, list[str]]) -> str:
    random, tape = voice.random, Tape(voice.random)
    tape.pause(0.2, 0.55)
    words, all_votes = [], list[str]()
    for number in range(1 + random.poisson(1.65)):
        state = _draw(random) if random.random() < 0.25 else state  # emotion changes inside a turn
        _, emotion, letters, favourites = STATES[state]
        word = str(random.choice((favourites if random.random() < 0.45 else COMMANDS).split()))
        start, end = tape.add(*voice.word(word, voice.mood(emotion) - [0, 0, 0, 1.2, 0, 0]))
        tape.pause(0.0, 0.7 if random.random() < 0.15 else 0.05)
        votes = [letters[i] for i in random.integers(len(letters), size=5)]
        words.append(word.replace("-", ""))
        all_votes += votes
        head = f"{chunk}_{number:02d} {words[-1]}"
        lines["segmentation/segmentation.txt"].append(f"{head} {start // HOP} {end // HOP}")
        lines["labels/word_labels_11cl_corpus.txt"].append(f"{head} {' '.join(votes)}")
        label, count = Counter(AMEN.get(vote, "") for vote in votes).most_common(1)[0]
        if label and count >= 3 and random.random() < {"N": 0.15, "E": 0.7}.get(label, 1):
            lines["labels/CEICES/word_labels_4cl_aibo_word_set.txt"].append(f"{head} {label}")
    tape.pause(0.2, 0.55)
    write_wav(root / "wav" / f"{chunk}.wav", tape.with_room_noise())
    lines["transliteration/transliteration.txt"].append(f"{chunk} {' '.join(words)} .")
    five = [FIVE.get(vote, "R") for vote in all_votes]
    for kind, classes in (("5cl", five), ("2cl", ["NEG" if label in "AE" else "IDL" for label in five])):
        label, count = Counter(classes).most_common(1)[0]
        name = f"labels/IS2009EmotionChallenge/chunk_labels_{kind}_corpus.txt"
        lines[name].append(f"{chunk} {label} {count / len(classes):.2f}")
    return state
