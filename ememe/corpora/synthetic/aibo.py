"""FAU Aibo's layout. Size 1 is 12 children and about 2,400 words; size 20 is the real corpus's 48,000."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, write_wav
from ememe.corpora.synthetic.voice import Style, Tape, Voice
from ememe.files import write_text


class State(NamedTuple):
    share: float
    emotion: str  # the voice's
    letters: str  # raters draw from these
    favourite_words: str


COMMANDS = 'Ai-bo links rechts geh lauf wei-ter ge-ra-de-aus dreh dich nach jetzt und zu-r"uck ste-hen sitz'
STATES = {
    "N": State(0.62, "neutral", "NNNNNNNNNNNNNNEM", COMMANDS),
    "E": State(0.17, "emphatic", "EEEEEEENNT", "stopp links halt ste-hen"),
    "A": State(0.09, "anger", "AAATTTRREN", 'nein stopp b"o-ser nicht'),
    "M": State(0.08, "motherese", "MMMMMMJNN", "fein brav gut ge-macht"),
    "R": State(0.04, "boredom", "BBHHOOSNNE", "oh hm ach so"),
}
AMEN = {"A": "A", "T": "A", "R": "A", "M": "M", "E": "E", "N": "N"}
FIVE_CLASSES = AMEN | {"M": "P", "J": "P"}
CEICES_SHARES = {"N": 0.15, "E": 0.7}  # the set takes only some words of the frequent classes
CHILD = np.array(Style(tempo=-1.2))

Lines = dict[str, list[str]]  # by file


def generate(root: Path, size: float) -> None:
    random = np.random.default_rng(2009)
    lines: Lines = defaultdict(list)
    children = int(np.clip(12 * size, 8, 51))
    for child in range(children):
        school = "Ohm" if child % 2 == 0 else "Mont"
        speaker = f"{school}_{child // 2 + 1:02d}"
        voice = Voice(random, random.uniform(210, 270))
        for turn in range(max(12, round(682 * size / children))):
            state = _draw_state(random)
            for chunk in range(random.choice([1, 2, 3], p=[0.73, 0.2, 0.07])):
                state = _write_chunk(root, f"{speaker}_{turn:03d}_{chunk:02d}", voice, state, lines)
    for name, own in lines.items():
        write_text(root / name, "\n".join(own) + "\n")


def _draw_state(random: np.random.Generator) -> State:
    return STATES[random.choice(list(STATES), p=[state.share for state in STATES.values()])]


def _write_chunk(root: Path, chunk: str, voice: Voice, state: State, lines: Lines) -> State:
    """Write a chunk's audio, add its lines to the label files, and return the state in which it ends."""
    random = voice.random
    tape = Tape(random)
    tape.pause(0.2, 0.55)
    words = []
    chunk_votes: list[str] = []
    for number in range(1 + random.poisson(1.65)):
        if random.random() < 0.25:  # emotion changes inside a turn
            state = _draw_state(random)
        vocabulary = state.favourite_words if random.random() < 0.45 else COMMANDS
        word = str(random.choice(vocabulary.split()))
        start, end = tape.add(*voice.word(word, voice.mood(state.emotion) + CHILD))
        tape.pause(0.0, 0.7 if random.random() < 0.15 else 0.05)
        votes = [state.letters[i] for i in random.integers(len(state.letters), size=5)]
        words.append(word.replace("-", ""))
        chunk_votes += votes
        head = f"{chunk}_{number:02d} {words[-1]}"
        lines["segmentation/segmentation.txt"].append(f"{head} {start // HOP} {end // HOP}")
        lines["labels/word_labels_11cl_corpus.txt"].append(f"{head} {' '.join(votes)}")
        label, count = Counter(AMEN.get(vote, "") for vote in votes).most_common(1)[0]
        if label and count >= 3 and random.random() < CEICES_SHARES.get(label, 1):
            lines["labels/CEICES/word_labels_4cl_aibo_word_set.txt"].append(f"{head} {label}")
    tape.pause(0.2, 0.55)
    write_wav(root / "wav" / f"{chunk}.wav", tape.with_room_noise())
    lines["transliteration/transliteration.txt"].append(f"{chunk} {' '.join(words)} .")
    _add_chunk_labels(chunk, chunk_votes, lines)
    return state


def _add_chunk_labels(chunk: str, votes: list[str], lines: Lines) -> None:
    five = [FIVE_CLASSES.get(vote, "R") for vote in votes]
    two = ["NEG" if label in "AE" else "IDL" for label in five]
    for kind, classes in (("5cl", five), ("2cl", two)):
        label, count = Counter(classes).most_common(1)[0]
        name = f"labels/IS2009EmotionChallenge/chunk_labels_{kind}_corpus.txt"
        lines[name].append(f"{chunk} {label} {count / len(classes):.2f}")
