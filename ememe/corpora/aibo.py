"""The FAU Aibo Emotion Corpus (Steidl 2009): 51 children from two schools talk to a robot dog; five raters a word.

It comes as one file per chunk. A Kaldi segment cannot span files, so each turn's chunks are joined.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import HOP, RATE, AudioFile, write_wav
from ememe.corpora.aibo_labels import CHUNK, CHUNK_LABELS, LabelFiles, Place, Vote, Word, id_order, parent_id
from ememe.corpora.common import GERMAN_ENCODING, files_by_name, is_synthetic, read_genders, single_copy
from ememe.corpora.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, say
from ememe.formats.cells import name_key
from ememe.formats.sheet import read_sheet
from ememe.formats.text import legacy_encoding
from ememe.formats.transcripts import AFTER_PAUSE, ALWAYS
from ememe.settings import Settings

FULL = {"words": 48_401, "turns": 13_642, "chunks": 18_216, "Ohm chunks": 9_959, "Mont chunks": 8_257}
MAX_PAUSE = 60  # seconds


@dataclass
class _Labels:
    """What the text files hold."""

    words: list[Word] = field(default_factory=list)
    votes: dict[str, list[Vote]] = field(default_factory=dict)  # by layer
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
        if name.endswith(".wav") and CHUNK.fullmatch(paths[0].stem):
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
    info.complete = not info.synthetic and len(wavs) == FULL["chunks"]
    info.unreadable = labels.unreadable
    if not settings["corpus.pauses"]:
        info.notes.append("Pauses between chunks are not distributed, which changes vad, pause and fixed units.")
    if not info.synthetic:
        found = {"words": len(words), "turns": len(recordings), "chunks": len(wavs)}
        for school in ("Ohm", "Mont"):
            found[f"{school} chunks"] = sum(chunk.startswith(school) for chunk in wavs)
        say("Found " + ", ".join(f"{found[name]} {name} (a full copy: {FULL[name]})" for name in FULL))
    sources = [*wavs.values(), *label_files.sources]
    return Corpus(info, recordings, utterances, _votes(labels), words, table("speakers", speakers), sources)


def _read_labels(files: LabelFiles) -> _Labels:
    """Read every text file. A faulty one counts as missing, and stops only the protocols that need it."""
    labels = _Labels()

    @contextmanager
    def reading(part: str) -> Iterator[None]:
        try:
            yield
        except EmemeError as error:
            labels.unreadable[part] = str(error)
            say(f"note: {error}. Going on without this file")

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


def _words(words: list[Word], boundary_table: str) -> pd.DataFrame:
    boundaries = _read_boundaries(boundary_table, words) if boundary_table and words else {}
    rows = [word.place._asdict() | {"word": word.text, "boundary": boundaries.get(word.id, "")} for word in words]
    return table("words", rows)


def _kaldi_id(name: str) -> str:
    """Turn Ohm_01_015 into Ohm_01-015, so that ids sort by speaker."""
    return re.sub(r"^([A-Za-z]+_\d+)_", r"\1-", name)


def _join_turns(wavs: dict[str, Path], pauses: dict[str, float], folder: Path) -> tuple[pd.DataFrame, dict[str, Place]]:
    """Make a recording of each turn. Return the table of recordings, and where each chunk lies."""
    recordings = []
    places = {}
    ordered = tqdm(sorted(wavs, key=id_order), "joining turns", leave=False, delay=2, disable=None)
    for turn, group in groupby(ordered, lambda chunk: _kaldi_id(parent_id(chunk))):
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


def _read_boundaries(path: str, words: list[Word]) -> dict[str, str]:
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
