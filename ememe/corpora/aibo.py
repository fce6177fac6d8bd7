"""The FAU Aibo Emotion Corpus (Steidl 2009): 51 children from two schools talk to a robot dog; five raters a word.

It comes as one audio file per chunk, and text files of words, raters' labels, chunk labels and transcripts. A Kaldi
segment cannot span files, so each turn's chunks are joined.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import HOP, RATE, AudioFile, write_wav
from ememe.corpora.common import (
    GERMAN_ENCODING,
    Files,
    files_by_name,
    from_tex,
    is_synthetic,
    read_genders,
    single_copy,
)
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, note, say
from ememe.formats.cells import name_key
from ememe.formats.sheet import read_sheet
from ememe.formats.text import legacy_encoding, numbered_lines
from ememe.formats.transcripts import AFTER_PAUSE, ALWAYS
from ememe.settings import Settings

FULL_COPY = {"words": 48_401, "turns": 13_642, "chunks": 18_216, "Ohm chunks": 9_959, "Mont chunks": 8_257}
MAX_PAUSE = 60  # seconds before a chunk
MAX_OVERSHOOT = 0.1  # seconds by which a word may outlast its chunk
RATERS = 5
RATER_LETTERS = set("ATRENMJSBHOX")
CHUNK_LABELS = {
    "is09-5": ("chunk_labels_5cl_corpus.txt", ("A", "E", "N", "P", "R")),
    "is09-2": ("chunk_labels_2cl_corpus.txt", ("NEG", "IDL")),
}
CHUNK_ID = re.compile(r"(?:Ohm|Mont)(?:_\d{1,9}){3}")
WORD_ID = re.compile(rf"{CHUNK_ID.pattern}_\d{{1,9}}")
_CONFIDENCE = re.compile(r"0(\.\d*)?|1(\.0*)?|\.\d+")


class Place(NamedTuple):
    """Where a chunk or a word lies."""

    turn: str
    start: float
    end: float


class _Word(NamedTuple):
    id: str
    place: Place
    text: str


class _Vote(NamedTuple):
    place: Place
    label: str
    weight: float


class _Line(NamedTuple):
    where: str  # for messages
    id: str
    fields: list[str]


@dataclass
class _Labels:
    """What the text files hold."""

    words: list[_Word] = field(default_factory=list)
    votes: dict[str, list[_Vote]] = field(default_factory=dict)  # by layer
    texts: dict[str, str] = field(default_factory=dict)  # by chunk
    ceices_turns: set[str] = field(default_factory=set)
    unreadable: dict[str, str] = field(default_factory=dict)  # as in `Info`


def read_aibo(root: Path, folder: Path, settings: Settings) -> Corpus:
    """Read a copy of the corpus. Joined turns are written into `folder`."""
    with legacy_encoding(settings["corpus.encoding"] or GERMAN_ENCODING):
        return _read(root, folder, settings)


def _read(root: Path, folder: Path, settings: Settings) -> Corpus:
    files = files_by_name(root)
    wavs = {}
    for name, paths in files.items():
        if name.endswith(".wav") and CHUNK_ID.fullmatch(paths[0].stem):
            wavs[paths[0].stem] = single_copy(paths)
    if not wavs:
        raise EmemeError(f"{root}: holds no FAU Aibo chunk such as Ohm_01_015_00.wav; see egs/aibo/README.md")
    recordings, chunks = _join_turns(wavs, _read_pauses(settings["corpus.pauses"], wavs), folder)
    label_files = LabelFiles(files, chunks)
    labels = _read_labels(label_files)
    utterances = _utterances(chunks, labels)
    words = _words(labels.words, settings["corpus.boundaries"])
    names = set(utterances["speaker"])
    genders = read_genders(settings["corpus.speakers"], names)
    speakers = [{"id": name, "gender": genders.get(name, ""), "group": name.partition("_")[0]} for name in names]

    info = Info("aibo", "FAU Aibo's own, for research", "german", is_synthetic(files), speaker_namespace="aibo")
    info.utterances_need = "annotation"
    info.utterances_are_chunks = True
    info.complete = not info.synthetic and len(wavs) == FULL_COPY["chunks"]
    info.unreadable = labels.unreadable
    if not settings["corpus.pauses"]:
        info.notes.append("Pauses between chunks are not distributed, which changes vad, pause and fixed units.")
    if not info.synthetic:
        found = {"words": len(words), "turns": len(recordings), "chunks": len(wavs)}
        for school in ("Ohm", "Mont"):
            found[f"{school} chunks"] = sum(chunk.startswith(school) for chunk in wavs)
        say("Found " + ", ".join(f"{found[name]} {name} (a full copy: {FULL_COPY[name]})" for name in FULL_COPY))
    sources = [*wavs.values(), *label_files.sources]
    return Corpus(info, recordings, utterances, _votes(labels), words, table("speakers", speakers), sources)


def _join_turns(wavs: dict[str, Path], pauses: dict[str, float], folder: Path) -> tuple[pd.DataFrame, dict[str, Place]]:
    """Make a recording of each turn. Return the table of recordings, and where each chunk lies."""
    recordings = []
    places = {}
    ordered = tqdm(sorted(wavs, key=_id_order), "joining turns", leave=False, delay=2, disable=None)
    for turn, group in groupby(ordered, lambda chunk: _kaldi_id(_parent_id(chunk))):
        chunks = list(group)
        if len(chunks) == 1:
            recordings.append(recording_row(turn, wavs[chunks[0]]))
            places[chunks[0]] = Place(turn, 0.0, recordings[-1]["duration"])
            continue
        pieces: list[np.ndarray] = []
        end = 0
        for chunk in chunks:
            gap = -end % HOP  # each chunk starts on the 10 ms grid
            if pieces:
                gap += round(pauses.get(chunk, 0) * RATE / HOP) * HOP
            samples = AudioFile(str(wavs[chunk])).read()
            pieces += [np.zeros(gap, np.float32), samples]
            start = end + gap
            end = start + len(samples)
            places[chunk] = Place(turn, start / RATE, end / RATE)
        write_wav(folder / f"{turn}.wav", pieces)
        recordings.append({"id": turn, "path": str(folder / f"{turn}.wav"), "duration": end / RATE})
    return table("recordings", recordings), places


def _read_pauses(path: str, wavs: dict[str, Path]) -> dict[str, float]:
    """Read the optional table of the seconds of pause before each chunk."""
    if not path:
        return {}
    sheet = read_sheet(Path(path), ["chunk", "pause"])
    sheet.say_unused()
    chunks = {name_key(chunk): chunk for chunk in wavs}
    pauses: dict[str, float] = {}
    for row, (name, seconds) in enumerate(zip(sheet.filled("chunk"), sheet.seconds("pause")[0])):
        chunk = chunks.get(name_key(name).removesuffix(".wav"))
        pause = seconds or 0.0
        if chunk is None or pause > MAX_PAUSE:
            raise sheet.error(row, f"{name} should name a chunk of the corpus, with the seconds of pause before it")
        if pauses.setdefault(chunk, pause) != pause:
            raise sheet.error(row, f"{name} has two pauses; keep one row")
    return pauses


class LabelFiles:
    """The corpus's text files, each read when asked. A missing one gives nothing; a protocol that needs it says so."""

    def __init__(self, files: Files, chunks: dict[str, Place]) -> None:
        self.files = files
        self.chunks = chunks
        self.sources: list[Path] = []

    def texts(self) -> dict[str, str]:
        """Read each chunk's transcript, without punctuation."""
        texts = {}
        for line in self._lines("transliteration.txt", CHUNK_ID):
            texts[line.id] = from_tex(" ".join(word for word in line.fields if re.search(r"\w", word)))
        return texts

    def ceices_turns(self) -> list[str]:
        lines = self._lines("word_labels_4cl_aibo_word_set.txt", WORD_ID)
        return [self.chunks[_parent_id(line.id)].turn for line in lines]

    def chunk_votes(self, layer: str) -> list[_Vote]:
        name, classes = CHUNK_LABELS[layer]
        votes = []
        for where, chunk, fields in self._lines(name, CHUNK_ID):
            if len(fields) != 2 or fields[0] not in classes or not _CONFIDENCE.fullmatch(fields[1]):
                raise EmemeError(f"{where}: expected one of {' '.join(classes)} and a confidence, found {fields}")
            votes.append(_Vote(self.chunks[chunk], fields[0], max(float(fields[1]), 1e-3)))
        return votes

    def words(self) -> list[_Word]:
        words: list[_Word] = []
        for where, name, fields in sorted(
            self._lines("segmentation.txt", WORD_ID), key=lambda line: _id_order(line.id)
        ):
            chunk = self.chunks[_parent_id(name)]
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
            words.append(_Word(name, Place(chunk.turn, start, end), from_tex(" ".join(fields[:-2]))))
        return words

    def word_votes(self, words: list[_Word]) -> list[_Vote]:
        """Read the raters' labels. A vote's weight is the number of raters who gave it."""
        letters = {}
        for where, name, fields in self._lines("word_labels_11cl_corpus.txt", WORD_ID):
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
            votes += [_Vote(word.place, letter, own.count(letter)) for letter in sorted(set(own))]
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
            chunk = _parent_id(key) if pattern is WORD_ID else key
            if key in seen:
                raise EmemeError(f"{path}:{number}: {key} is there twice")
            if not pattern.fullmatch(key) or chunk not in self.chunks:
                raise EmemeError(f"{path}:{number}: {key[:60]} belongs to no wav file; is the copy whole?")
            seen.add(key)
            yield _Line(f"{path}:{number}", key, fields)


def _read_labels(files: LabelFiles) -> _Labels:
    """Read every text file. A faulty one counts as missing, and stops only the protocols that need it."""
    labels = _Labels()

    @contextmanager
    def reading(part: str) -> Iterator[None]:
        try:
            yield
        except EmemeError as error:
            labels.unreadable[part] = str(error)
            note(f"{error}. Going on without this file")

    with reading("votes"):
        labels.words = files.words()
        labels.votes["votes"] = files.word_votes(labels.words)
    for layer in CHUNK_LABELS:
        with reading(layer):
            labels.votes[layer] = files.chunk_votes(layer)
    with reading("text"):
        labels.texts = files.texts()
    with reading("ceices"):
        labels.ceices_turns = set(files.ceices_turns())
    return labels


def _utterances(chunks: dict[str, Place], labels: _Labels) -> pd.DataFrame:
    rows = []
    for chunk, place in chunks.items():
        row = {
            "id": _kaldi_id(chunk),
            "recording": place.turn,
            "speaker": place.turn.partition("-")[0],
            "text": labels.texts.get(chunk, ""),
            "subsets": "ceices" if place.turn in labels.ceices_turns else "",
        }
        rows.append(row | place._asdict())
    return table("utterances", rows)


def _votes(labels: _Labels) -> pd.DataFrame:
    rows = []
    for layer, votes in labels.votes.items():
        rows += [vote.place._asdict() | {"label": vote.label, "weight": vote.weight, "layer": layer} for vote in votes]
    return table("votes", rows)


def _words(words: list[_Word], boundary_table: str) -> pd.DataFrame:
    boundaries = _read_boundaries(boundary_table, words) if boundary_table and words else {}
    rows = [word.place._asdict() | {"word": word.text, "boundary": boundaries.get(word.id, "")} for word in words]
    return table("words", rows)


def _read_boundaries(path: str, words: list[_Word]) -> dict[str, str]:
    """Read the table of the syntactic boundary after each word."""
    sheet = read_sheet(Path(path), ["word", "boundary"])
    sheet.say_unused()
    ids = {name_key(word.id): word.id for word in words}
    boundaries: dict[str, str] = {}
    for row, (name, cell) in enumerate(zip(sheet.filled("word"), sheet.optional("boundary"))):
        word = ids.get(name_key(name))
        boundary = name_key(cell)
        if word is None or boundary not in ("", *ALWAYS, *AFTER_PAUSE):
            kinds = " ".join(ALWAYS + AFTER_PAUSE)
            raise sheet.error(row, f"expected a word's id and one of {kinds}, found {name} and {cell!r}")
        if boundaries.setdefault(word, boundary) != boundary:
            raise sheet.error(row, f"{name} has two boundaries; keep one row")
    return boundaries


def _kaldi_id(name: str) -> str:
    """Turn Ohm_01_015 into Ohm_01-015, so that ids sort by speaker."""
    return re.sub(r"^([A-Za-z]+_\d+)_", r"\1-", name)


def _id_order(name: str) -> tuple[str, list[int]]:
    """Give the key that sorts chunks and words in the order in which they were spoken."""
    school, *numbers = name.split("_")
    return school, [int(number) for number in numbers]


def _parent_id(name: str) -> str:
    """Return a word's chunk, or a chunk's turn."""
    return name.rpartition("_")[0]
