"""The FAU Aibo Emotion Corpus (Steidl 2009): 51 children from two schools talk to a robot dog; five raters a word.

It comes as one file per chunk. A Kaldi segment cannot span files, so each turn's chunks are joined.
"""

import re
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from ememe.audio import HOP, RATE, AudioFile, write_wav
from ememe.corpora.common import files_by_name, from_tex, is_synthetic, only, read_genders
from ememe.corpus import Corpus, Info, recording_row, table
from ememe.errors import EmemeError, say
from ememe.formats.sheet import read_sheet
from ememe.settings import Settings
from ememe.text import numbered_lines
from ememe.units.chunker import AFTER_PAUSE, ALWAYS

FULL = {"words": 48_401, "turns": 13_642, "chunks": 18_216, "Ohm chunks": 9_959, "Mont chunks": 8_257}
RATERS, RATER_LETTERS = 5, set("ATRENMJSBHOX")
CHUNK_LABELS = {
    "is09-5": ("chunk_labels_5cl_corpus.txt", ("A", "E", "N", "P", "R")),
    "is09-2": ("chunk_labels_2cl_corpus.txt", ("NEG", "IDL")),
}
CHUNK = re.compile(r"(?:Ohm|Mont)(?:_\d{1,9}){3}")
WORD = re.compile(rf"{CHUNK.pattern}_\d{{1,9}}")
MAX_OVERSHOOT = 0.1
Files = dict[str, list[Path]]
Place = tuple[str, float, float]  # a chunk's turn, start and end


def read_aibo(root: Path, folder: Path, settings: Settings) -> Corpus:
    """Joined turns are written into `folder`."""
    files = files_by_name(root)
    wavs = {p[0].stem: only(p) for name, p in files.items() if name.endswith(".wav") and CHUNK.fullmatch(p[0].stem)}
    if not wavs:
        raise EmemeError(f"{root}: holds no FAU Aibo chunk such as Ohm_01_015_00.wav; see egs/aibo/README.md")
    recordings, places = _join_turns(wavs, _read_pauses(settings["corpus.pauses"], wavs), folder)
    reader = _Annotations(files, places)
    words, votes = reader.words(settings["corpus.boundaries"])
    votes += [vote for layer in CHUNK_LABELS for vote in reader.chunk_votes(layer)]
    texts, ceices = reader.texts(), reader.ceices_turns()
    utterances = [
        {"id": _our_id(chunk), "recording": turn, "speaker": turn.partition("-")[0], "turn": turn}
        | {"start": start, "end": end, "text": texts.get(chunk, ""), "subsets": "ceices" * (turn in ceices)}
        for chunk, (turn, start, end) in places.items()
    ]
    names = {turn.partition("-")[0] for turn, _, _ in places.values()}
    genders = read_genders(settings["corpus.speakers"], names)
    speakers = [{"id": name, "gender": genders.get(name, ""), "group": name.partition("_")[0]} for name in names]
    info = Info("aibo", "FAU Aibo's own, for research", "german", is_synthetic(files), utterances_need="annotation")
    info.utterances_are_chunks = True
    schools = [sum(chunk.startswith(school) for chunk in wavs) for school in ("Ohm", "Mont")]
    found = dict(zip(FULL, (len(words), len(recordings), len(wavs), *schools)))
    info.complete = not info.synthetic and found["chunks"] == FULL["chunks"]
    if not info.synthetic:
        say("Found " + ", ".join(f"{found[name]} {name} (a full copy: {FULL[name]})" for name in FULL))
    if not settings["corpus.pauses"]:
        info.notes.append("Pauses between chunks are not distributed, which changes vad, pause and fixed units.")
    return Corpus(
        info,
        table("recordings", recordings),
        table("utterances", utterances),
        table("votes", votes),
        table("words", words),
        table("speakers", speakers),
        [*wavs.values(), *reader.sources],
    )


def _our_id(name: str) -> str:
    return re.sub(r"^([A-Za-z]+_\d+)_", r"\1-", name)


def _numbers(name: str) -> tuple[Any, ...]:
    return name.split("_")[0], *map(int, name.split("_")[1:])


def _read_pauses(path: str, wavs: dict[str, Path]) -> dict[str, float]:
    if not path:
        return {}
    sheet = read_sheet(Path(path), ["chunk", "pause"])
    pauses = dict(zip(sheet.filled("chunk"), sheet.seconds("pause")[0]))
    for row, chunk in enumerate(sheet.filled("chunk")):
        if chunk not in wavs or (pauses[chunk] or 0) > 60:
            raise sheet.error(row, f"{chunk} should name a chunk of the corpus, with the seconds of pause before it")
    return {chunk: pause or 0.0 for chunk, pause in pauses.items()}


def _join_turns(wavs: dict[str, Path], pauses: dict[str, float], folder: Path) -> tuple[list[dict], dict[str, Place]]:
    recordings, places = [], {}
    ordered = tqdm(sorted(wavs, key=_numbers), "joining turns", leave=False, delay=2, disable=None)
    for turn, group in groupby(ordered, lambda chunk: _our_id(chunk.rpartition("_")[0])):
        chunks = list(group)
        if len(chunks) == 1:
            recordings.append(recording_row(turn, wavs[chunks[0]]))
            places[chunks[0]] = turn, 0.0, recordings[-1]["duration"]
            continue
        pieces, now = list[np.ndarray](), 0
        for chunk in chunks:
            gap = -now % HOP + round(pauses.get(chunk, 0) * RATE / HOP) * HOP * (now > 0)
            pieces += [np.zeros(gap, np.float32), AudioFile(str(wavs[chunk])).read()]
            places[chunk] = turn, (now + gap) / RATE, (now + gap + len(pieces[-1])) / RATE
            now += gap + len(pieces[-1])
        write_wav(folder / f"{turn}.wav", pieces)
        recordings.append({"id": turn, "path": str(folder / f"{turn}.wav"), "duration": now / RATE})
    return recordings, places


class _Annotations:
    """The text files. Each is optional; a protocol that needs a missing one says so."""

    def __init__(self, files: Files, places: dict[str, Place]) -> None:
        self.files, self.places = files, places
        self.sources: list[Path] = []

    def records(self, name: str, pattern: re.Pattern[str]) -> Iterator[tuple[str, str, list[str]]]:
        """Each line's place for messages, its id and its other fields."""
        if name not in self.files:
            return
        self.sources.append(path := only(self.files[name]))
        seen = set()
        for number, line in numbered_lines(path):
            key, *fields = line.split()
            key = key.removesuffix(".wav")
            chunk = key.rpartition("_")[0] if pattern is WORD else key
            if not pattern.fullmatch(key) or chunk not in self.places or key in seen:
                problem = "is there twice" if key in seen else "belongs to no wav file; is the copy whole?"
                raise EmemeError(f"{path}:{number}: {key[:60]} {problem}")
            seen.add(key)
            yield f"{path}:{number}", key, fields

    def texts(self) -> dict[str, str]:
        lines = self.records("transliteration.txt", CHUNK)
        return {chunk: from_tex(" ".join(w for w in fields if re.search(r"\w", w))) for _, chunk, fields in lines}

    def ceices_turns(self) -> set[str]:
        lines = self.records("word_labels_4cl_aibo_word_set.txt", WORD)
        return {self.places[word.rpartition("_")[0]][0] for _, word, _ in lines}

    def chunk_votes(self, layer: str) -> Iterator[dict]:
        name, classes = CHUNK_LABELS[layer]
        for where, chunk, fields in self.records(name, CHUNK):
            if len(fields) != 2 or fields[0] not in classes or not re.fullmatch(r"0(\.\d*)?|1(\.0*)?|\.\d+", fields[1]):
                raise EmemeError(f"{where}: expected one of {' '.join(classes)} and a confidence, found {fields}")
            span = dict(zip(("turn", "start", "end"), self.places[chunk]))
            yield span | {"label": fields[0], "weight": max(float(fields[1]), 1e-3), "layer": layer}

    def rater_labels(self) -> dict[str, list[str]]:
        labels = {}
        for where, word, fields in self.records("word_labels_11cl_corpus.txt", WORD):
            labels[word] = fields[-RATERS:]
            if len(labels[word]) < RATERS or not set(labels[word]) <= RATER_LETTERS:
                raise EmemeError(f"{where}: should end in {RATERS} letters of {''.join(sorted(RATER_LETTERS))}")
        return labels

    def words(self, boundary_table: str) -> tuple[list[dict], list[dict]]:
        labels = self.rater_labels()
        lines = sorted(self.records("segmentation.txt", WORD), key=lambda record: _numbers(record[1]))
        timed = {key for _, key, _ in lines}
        if labels and lines and (odd := labels.keys() ^ timed):
            raise EmemeError(f"{min(odd)} is in only one of segmentation.txt and word_labels_11cl_corpus.txt")
        boundaries = _read_boundaries(boundary_table, timed)
        words, votes = list[dict](), list[dict]()
        for where, key, fields in lines:
            turn, offset, limit = self.places[key.rpartition("_")[0]]
            if len(fields) < 3 or not re.fullmatch(r"\d{1,9} \d{1,9}", " ".join(fields[-2:])):
                raise EmemeError(f"{where}: expected a word, then its first and last frame, found {fields}")
            start, end = (round(offset + int(frame) * HOP / RATE, 7) for frame in fields[-2:])
            if not start <= end <= limit + MAX_OVERSHOOT or start >= limit:
                raise EmemeError(
                    f"{where}: frames {fields[-2]}-{fields[-1]} lie outside the chunk's {limit - offset:.2f} s;"
                    " times should be 10 ms frames within the chunk"
                )
            # Votes find their word by time, so no word may be empty or overlap the one before.
            start = max(start, words[-1]["end"]) if words and words[-1]["turn"] == turn else start
            span = {"turn": turn, "start": start, "end": round(max(min(end, limit), start + 0.001), 7)}
            words.append(span | {"word": from_tex(" ".join(fields[:-2])), "boundary": boundaries.get(key, "")})
            own = labels.get(key, [])
            votes += [span | {"label": label, "weight": own.count(label)} for label in sorted(set(own))]
        return words, votes


def _read_boundaries(path: str, words: set[str]) -> dict[str, str]:
    if not path:
        return {}
    sheet = read_sheet(Path(path), ["word", "boundary"])
    boundaries = dict(zip(sheet.filled("word"), map(str.lower, sheet.optional("boundary"))))
    for row, word in enumerate(sheet.filled("word")):
        if word not in words or boundaries[word] not in ("", *ALWAYS, *AFTER_PAUSE):
            raise sheet.error(row, f"expected a word's id and one of {' '.join(ALWAYS + AFTER_PAUSE)}, found {word}")
    return boundaries
