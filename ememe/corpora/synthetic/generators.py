"""A generator for each published corpus, which writes synthetic speech and labels in that corpus's file layout."""

from collections import Counter, defaultdict
from itertools import product
from pathlib import Path
from string import ascii_lowercase, ascii_uppercase
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, RATE, write_wav
from ememe.corpora import cremad, emodb
from ememe.corpora.synthetic.voice import STYLES, Style, Tape, Voice
from ememe.files import write_text
from ememe.formats.tables import csv_rows


class _AiboState(NamedTuple):
    share: float
    emotion: str  # the voice's
    letters: str  # raters draw from these
    favourite_words: str


AIBO_COMMANDS = 'Ai-bo links rechts geh lauf wei-ter ge-ra-de-aus dreh dich nach jetzt und zu-r"uck ste-hen sitz'
AIBO_STATES = {
    "N": _AiboState(0.62, "neutral", "NNNNNNNNNNNNNNEM", AIBO_COMMANDS),
    "E": _AiboState(0.17, "emphatic", "EEEEEEENNT", "stopp links halt ste-hen"),
    "A": _AiboState(0.09, "anger", "AAATTTRREN", 'nein stopp b"o-ser nicht'),
    "M": _AiboState(0.08, "motherese", "MMMMMMJNN", "fein brav gut ge-macht"),
    "R": _AiboState(0.04, "boredom", "BBHHOOSNNE", "oh hm ach so"),
}
AMEN_CLASSES = {"A": "A", "T": "A", "R": "A", "M": "M", "E": "E", "N": "N"}
FIVE_CLASSES = AMEN_CLASSES | {"M": "P", "J": "P"}
CEICES_SHARES = {"N": 0.15, "E": 0.7}  # the set takes only some words of the frequent classes
CHILD = np.array(Style(tempo=-1.2))

_Lines = dict[str, list[str]]  # by file

# The numbers are no real actor's, whose faulty clips are left out.
CREMAD_ACTORS = {"Male": range(2001, 2006), "Female": range(2006, 2011)}
CREMAD_LISTENERS = 9

SMARTKOM_WORDS = (
    'ich m"och-te heu-te ins ki-no wie kom-me zum schloss zeig mir den stadt-plan bit-te dan-ke <"ah> ja nein'
)
SMARTKOM_STATES = {  # each with its share and its voice
    "Neutral": (0.55, "neutral"),
    "Freude/Erfolg": (0.12, "joy"),
    '"Uberraschung/Verwunderung': (0.04, "joy"),
    '"Arger/Mi"serfolg': (0.06, "disgust"),
    "Ratlosigkeit": (0.05, "sadness"),
    '"Uberlegen/Nachdenken': (0.15, "sadness"),
    "Restklasse": (0.03, "fear"),
}
PARTITUR_HEADER = ["LHD: Partitur 1.3", f"SAM: {RATE}", "LBD:"]


def generate_aibo(root: Path, size: float) -> None:
    """Write FAU Aibo's layout. Size 1 is 12 children and about 2,400 words; size 20 is the real corpus's 48,000."""
    random = np.random.default_rng(2009)
    lines: _Lines = defaultdict(list)
    children = int(np.clip(12 * size, 8, 51))
    for child in range(children):
        school = "Ohm" if child % 2 == 0 else "Mont"
        speaker = f"{school}_{child // 2 + 1:02d}"
        voice = Voice(random, random.uniform(210, 270))
        for turn in range(max(12, round(682 * size / children))):
            state = _draw_aibo_state(random)
            for chunk in range(random.choice([1, 2, 3], p=[0.73, 0.2, 0.07])):
                state = _write_aibo_chunk(root, f"{speaker}_{turn:03d}_{chunk:02d}", voice, state, lines)
    for name, own in lines.items():
        write_text(root / name, "\n".join(own) + "\n")


def _draw_aibo_state(random: np.random.Generator) -> _AiboState:
    states = list(AIBO_STATES.values())
    return states[random.choice(len(states), p=[state.share for state in states])]


def _write_aibo_chunk(root: Path, chunk: str, voice: Voice, state: _AiboState, lines: _Lines) -> _AiboState:
    """Write a chunk's audio, add its lines to the label files, and return the state in which it ends."""
    random = voice.random
    tape = Tape(random)
    tape.pause(0.2, 0.55)
    words = []
    chunk_votes: list[str] = []
    for number in range(1 + random.poisson(1.65)):
        if random.random() < 0.25:  # emotion changes inside a turn
            state = _draw_aibo_state(random)
        vocabulary = state.favourite_words if random.random() < 0.45 else AIBO_COMMANDS
        word = str(random.choice(vocabulary.split()))
        start, end = tape.add(*voice.word(word, voice.mood(state.emotion) + CHILD))
        tape.pause(0.0, 0.7 if random.random() < 0.15 else 0.05)
        votes = [state.letters[i] for i in random.integers(len(state.letters), size=5)]
        words.append(word.replace("-", ""))
        chunk_votes += votes
        head = f"{chunk}_{number:02d} {words[-1]}"
        lines["segmentation/segmentation.txt"].append(f"{head} {start // HOP} {end // HOP}")
        lines["labels/word_labels_11cl_corpus.txt"].append(f"{head} {' '.join(votes)}")
        label, count = Counter(AMEN_CLASSES.get(vote, "") for vote in votes).most_common(1)[0]
        if label and count >= 3 and random.random() < CEICES_SHARES.get(label, 1):
            lines["labels/CEICES/word_labels_4cl_aibo_word_set.txt"].append(f"{head} {label}")
    tape.pause(0.2, 0.55)
    write_wav(root / "wav" / f"{chunk}.wav", tape.with_room_noise())
    lines["transliteration/transliteration.txt"].append(f"{chunk} {' '.join(words)} .")
    _add_aibo_chunk_labels(chunk, chunk_votes, lines)
    return state


def _add_aibo_chunk_labels(chunk: str, votes: list[str], lines: _Lines) -> None:
    five = [FIVE_CLASSES.get(vote, "R") for vote in votes]
    two = ["NEG" if label in "AE" else "IDL" for label in five]
    for kind, classes in (("5cl", five), ("2cl", two)):
        label, count = Counter(classes).most_common(1)[0]
        name = f"labels/IS2009EmotionChallenge/chunk_labels_{kind}_corpus.txt"
        lines[name].append(f"{chunk} {label} {count / len(classes):.2f}")


def generate_cremad(root: Path, size: float) -> None:
    """Write CREMA-D's layout: AudioWAV/, the table of actors, and the table of votes. Size 1 is 180 clips."""
    random = np.random.default_rng(2014)
    actors: list[list[object]] = [["ActorID", "Sex"]]
    votes: list[list[object]] = [["", *(code[0] for code in cremad.EMOTIONS), "fileName"]]
    takes = [(sentence, level) for level in ("XX", "LO", "MD", "HI") for sentence in cremad.SENTENCES]
    for sex, numbers in CREMAD_ACTORS.items():
        for actor in numbers:
            actors.append([actor, sex])
            voice = Voice(random, (115 if sex == "Male" else 200) * random.uniform(0.88, 1.12))
            for code, emotion in cremad.EMOTIONS.items():
                for sentence, level in takes[: max(1, round(3 * size))]:
                    name = f"{actor}_{sentence}_{code}_{level}"
                    mood = voice.mood(emotion)
                    _write_cremad_clip(root / "AudioWAV" / f"{name}.wav", cremad.SENTENCES[sentence], voice, mood)
                    votes.append([100_000 + len(votes), *_listeners_votes(mood, random), name])
    write_text(root / "VideoDemographics.csv", csv_rows(actors))
    write_text(root / "processedResults" / "tabulatedVotes.csv", csv_rows(votes))


def _write_cremad_clip(path: Path, sentence: str, voice: Voice, mood: np.ndarray) -> None:
    tape = Tape(voice.random)
    tape.pause(0.1, 0.3)
    for word in sentence.split():
        tape.add(*voice.word(word, mood))
    tape.pause(0.1, 0.3)
    write_wav(path, tape.with_room_noise())


def _listeners_votes(mood: np.ndarray, random: np.random.Generator) -> list[int]:
    """Let each listener hear the mood a little differently, and vote for the nearest emotion."""
    styles = np.array([STYLES[emotion] for emotion in cremad.EMOTIONS.values()])
    heard = mood + random.normal(0, 0.5, (CREMAD_LISTENERS, len(mood)))
    nearest = np.linalg.norm(heard[:, None] - styles, axis=2).argmin(axis=1)
    return np.bincount(nearest, minlength=len(styles)).tolist()


def generate_emodb(root: Path, size: float) -> None:
    """Write EmoDB's layout: wav/ and silb/. Size 1 is 210 files."""
    random = np.random.default_rng(2005)
    takes = list(product(reversed(ascii_lowercase), emodb.SENTENCES))
    for speaker in emodb.MEN + emodb.WOMEN:
        pitch = 115 if speaker in emodb.MEN else 200
        voice = Voice(random, pitch * random.uniform(0.88, 1.12))
        for letter, emotion in emodb.EMOTIONS.items():
            for choice in random.permutation(len(takes))[: max(1, round(3 * size))]:
                take, sentence = takes[choice]
                _write_emodb_take(root, f"{speaker}{sentence}{letter}{take}", emodb.SENTENCES[sentence], voice, emotion)


def _write_emodb_take(root: Path, name: str, sentence: str, voice: Voice, emotion: str) -> None:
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


def generate_smartkom(root: Path, size: float) -> None:
    """Write SmartKom's layout: a folder per dialogue, with a wav per channel and a Partitur file per speaker."""
    random = np.random.default_rng(2002)
    for number in range(max(8, round(14 * size))):
        # One dialogue is of another scenario, and one lacks the headset.
        scenario = "pk" if number == 0 else "mt"
        channel = "d" if number == 1 else "h"
        dialogue = f"w{number + 1:03d}_{scenario}"
        speaker = "A" + ascii_uppercase[number // 26 % 26] + ascii_uppercase[number % 26]
        pitch = 115 if number % 2 == 0 else 200
        tape = Tape(random)
        lines = _speak_dialogue(Voice(random, pitch * random.uniform(0.88, 1.12)), tape)
        write_wav(root / dialogue / f"{dialogue}{channel}.wav", tape.with_room_noise())
        write_text(root / dialogue / f"{dialogue}_{speaker}.par", "\n".join(PARTITUR_HEADER + lines) + "\n")
        write_text(root / dialogue / f"{dialogue}_SMA.par", "\n".join([*PARTITUR_HEADER, "ORT: 0 willkommen"]) + "\n")


def _speak_dialogue(voice: Voice, tape: Tape) -> list[str]:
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
        for word in random.choice(SMARTKOM_WORDS.split(), 2 + random.poisson(4)):
            if tape.now > state_end:  # states keep their own clock
                if state_end:
                    lines.append(f"USH:\t{state_start}\t{state_end - state_start - 1}\t{state}")
                state = str(random.choice(list(SMARTKOM_STATES), p=[share for share, _ in SMARTKOM_STATES.values()]))
                state_start = state_end
                state_end = tape.now + int(RATE * random.uniform(1.5, 6))
            _, emotion = SMARTKOM_STATES[state]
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


GENERATORS = {"aibo": generate_aibo, "cremad": generate_cremad, "emodb": generate_emodb, "smartkom": generate_smartkom}
