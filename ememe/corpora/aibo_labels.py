"""The text files of the FAU Aibo corpus: words, raters' labels, chunk labels and transcripts."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ememe.audio import HOP, RATE
from ememe.corpora.common import Files, from_tex, single_copy
from ememe.errors import EmemeError
from ememe.formats.text import numbered_lines

RATERS = 5
RATER_LETTERS = set("ATRENMJSBHOX")
CHUNK_LABELS = {
    "is09-5": ("chunk_labels_5cl_corpus.txt", ("A", "E", "N", "P", "R")),
    "is09-2": ("chunk_labels_2cl_corpus.txt", ("NEG", "IDL")),
}
CHUNK = re.compile(r"(?:Ohm|Mont)(?:_\d{1,9}){3}")
WORD = re.compile(rf"{CHUNK.pattern}_\d{{1,9}}")
MAX_OVERSHOOT = 0.1
_CONFIDENCE = re.compile(r"0(\.\d*)?|1(\.0*)?|\.\d+")


class Place(NamedTuple):
    """Where a chunk or a word lies."""

    turn: str
    start: float
    end: float


class Word(NamedTuple):
    id: str
    place: Place
    text: str


class Vote(NamedTuple):
    place: Place
    label: str
    weight: float


class _Line(NamedTuple):
    where: str  # for messages
    id: str
    fields: list[str]


def id_order(name: str) -> tuple[str, list[int]]:
    """Give the key that sorts chunks and words in the order in which they were spoken."""
    school, *numbers = name.split("_")
    return school, [int(number) for number in numbers]


def parent_id(name: str) -> str:
    """Return a word's chunk, or a chunk's turn."""
    return name.rpartition("_")[0]


class LabelFiles:
    """Reads each file when asked. One that is missing gives nothing; a protocol that needs it says so."""

    def __init__(self, files: Files, chunks: dict[str, Place]) -> None:
        self.files = files
        self.chunks = chunks
        self.sources: list[Path] = []

    def texts(self) -> dict[str, str]:
        """Read each chunk's transcript, without punctuation."""
        texts = {}
        for line in self._lines("transliteration.txt", CHUNK):
            texts[line.id] = from_tex(" ".join(word for word in line.fields if re.search(r"\w", word)))
        return texts

    def ceices_turns(self) -> list[str]:
        lines = self._lines("word_labels_4cl_aibo_word_set.txt", WORD)
        return [self.chunks[parent_id(line.id)].turn for line in lines]

    def chunk_votes(self, layer: str) -> list[Vote]:
        name, classes = CHUNK_LABELS[layer]
        votes = []
        for where, chunk, fields in self._lines(name, CHUNK):
            if len(fields) != 2 or fields[0] not in classes or not _CONFIDENCE.fullmatch(fields[1]):
                raise EmemeError(f"{where}: expected one of {' '.join(classes)} and a confidence, found {fields}")
            votes.append(Vote(self.chunks[chunk], fields[0], max(float(fields[1]), 1e-3)))
        return votes

    def words(self) -> list[Word]:
        words: list[Word] = []
        for where, name, fields in sorted(self._lines("segmentation.txt", WORD), key=lambda line: id_order(line.id)):
            chunk = self.chunks[parent_id(name)]
            if len(fields) < 3 or not re.fullmatch(r"\d{1,9} \d{1,9}", " ".join(fields[-2:])):
                raise EmemeError(f"{where}: expected a word, then its first and last frame, found {fields}")
            start, end = (round(chunk.start + int(frame) * HOP / RATE, 7) for frame in fields[-2:])
            if not start <= end <= chunk.end + MAX_OVERSHOOT or start >= chunk.end:
                raise EmemeError(
                    f"{where}: frames {fields[-2]}-{fields[-1]} lie outside the chunk's"
                    f" {chunk.end - chunk.start:.2f} s; times should be 10 ms frames within the chunk"
                )
            # Votes find their word by time, so no word may be empty or overlap the one before.
            if words and words[-1].place.turn == chunk.turn:
                start = max(start, words[-1].place.end)
            end = round(max(min(end, chunk.end), start + 0.001), 7)
            words.append(Word(name, Place(chunk.turn, start, end), from_tex(" ".join(fields[:-2]))))
        return words

    def word_votes(self, words: list[Word]) -> list[Vote]:
        """Read the raters' labels. A vote's weight is the number of raters who gave it."""
        letters = {}
        for where, name, fields in self._lines("word_labels_11cl_corpus.txt", WORD):
            letters[name] = fields[-RATERS:]
            if len(letters[name]) < RATERS or not set(letters[name]) <= RATER_LETTERS:
                raise EmemeError(f"{where}: should end in {RATERS} letters of {''.join(sorted(RATER_LETTERS))}")
        if not letters or not words:
            return []
        if unpaired := letters.keys() ^ {word.id for word in words}:
            raise EmemeError(f"{min(unpaired)} is in only one of segmentation.txt and word_labels_11cl_corpus.txt")
        votes = []
        for word in words:
            own = letters[word.id]
            votes += [Vote(word.place, letter, own.count(letter)) for letter in sorted(set(own))]
        return votes

    def _lines(self, name: str, pattern: re.Pattern[str]) -> Iterator[_Line]:
        """Yield the lines of a file, each led by the id of a chunk or of a word, as `pattern` says."""
        if name not in self.files:
            return
        self.sources += self.files[name]
        path = single_copy(self.files[name])
        seen = set()
        for number, line in numbered_lines(path):
            key, *fields = line.split()
            key = key.removesuffix(".wav")
            chunk = parent_id(key) if pattern is WORD else key
            if key in seen:
                raise EmemeError(f"{path}:{number}: {key} is there twice")
            if not pattern.fullmatch(key) or chunk not in self.chunks:
                raise EmemeError(f"{path}:{number}: {key[:60]} belongs to no wav file; is the copy whole?")
            seen.add(key)
            yield _Line(f"{path}:{number}", key, fields)
