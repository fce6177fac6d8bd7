"""The training speech of all corpora in one array: without pauses, at one level, and in pieces of a few seconds."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import RATE, AudioFile
from ememe.audio.augmentation import EFFECTS, add_noise, add_room, augment, change_spectrum, muffle
from ememe.audio.samples import SPEECH_DB, at_level, split_evenly
from ememe.corpora.collection import Clip
from ememe.errors import EmemeError, note, say
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.formats.tables import read_csv, write_csv
from ememe.recipe.config import DEFAULTS
from ememe.segmenters.neural import without_pauses

LONGEST_PIECE = 4 * RATE
SHORTEST_CLIP = RATE // 2
HEAD_PIECES = 330  # of each class of a corpus, at most, since the large encoder is slow
SPLICE_CHANCE = 0.5
NEIGHBOUR = (RATE // 2, 3 * RATE // 2)  # samples that are spliced to a piece
NEIGHBOUR_DEVIATION = 4.0  # decibels
AUGMENT_CHANCE = 0.5
DISTANT_CHANCE = 0.15
WINDOW = round(DEFAULTS["episode.window"] * RATE)


@dataclass
class Pieces:
    """The pieces' samples end to end, and a table with a row for each."""

    table: pd.DataFrame  # corpus, file, speaker, label, start and stop (in `samples`)
    samples: np.ndarray

    @classmethod
    def cut(cls, clips: dict[str, list[Clip]]) -> Self:
        """Read the clips of each corpus. Those with hardly any sound are left out."""
        rows = []
        audio = []
        for corpus, corpus_clips in clips.items():
            say(f"Reading {len(corpus_clips)} clips of {corpus}")
            for clip in corpus_clips:
                try:
                    samples = AudioFile(str(clip.path)).read()
                except EmemeError as error:
                    note(f"left out {error}")
                    continue
                speech = without_pauses(samples)
                if len(speech) < SHORTEST_CLIP or not speech.any():
                    continue
                for piece in split_evenly(speech, LONGEST_PIECE):
                    audio.append(at_level(piece, SPEECH_DB).astype(np.float16))
                    rows.append((corpus, str(clip.path), f"{corpus}/{clip.speaker}", clip.label))
        table = pd.DataFrame(rows, columns=["corpus", "file", "speaker", "label"])
        edges = np.cumsum([0, *map(len, audio)])
        return cls(table.assign(start=edges[:-1], stop=edges[1:]), np.concatenate(audio))

    def write(self, folder: Path) -> None:
        write_csv(folder / "pieces.csv", self.table)
        np.save(folder / "samples.npy", self.samples)

    @classmethod
    def read(cls, folder: Path) -> Self:
        table = read_csv(folder / "pieces.csv", ["start", "stop"]).astype({"start": int, "stop": int})
        return cls(table, np.load(folder / "samples.npy", mmap_mode="r"))

    def take(self, mask: np.ndarray) -> Pieces:
        return Pieces(self.table[mask], self.samples)

    def audio(self) -> list[np.ndarray]:
        return [self.samples[start:stop] for start, stop in zip(self.table["start"], self.table["stop"])]

    def for_heads(self) -> Pieces:
        """Return those that the heads learn from, which are always the same."""
        shuffled = self.table.sample(frac=1, random_state=0)
        return Pieces(shuffled.groupby(["corpus", "label"]).head(HEAD_PIECES).sort_index(), self.samples)

    def in_contexts(self) -> Iterator[Clips]:
        """Yield two spans of each piece, all of it and one window, as prediction pools them from a longer context.

        The context may hold another speaker or emotion of the same corpus, and may have been recorded in another way.
        """
        audio = self.audio()
        rows_of = self.table.groupby("corpus").indices
        for row, corpus in enumerate(self.table["corpus"]):
            random = np.random.default_rng(row)
            samples, place = _spliced(audio[row], audio[random.choice(rows_of[corpus])], random)
            changed = _recorded_otherwise(samples, random)
            start, stop = place * len(changed) // len(samples)  # it may be played at another speed
            window = random.integers(start, max(start, stop - WINDOW) + 1)
            places = np.array([[start, stop], [window, min(window + WINDOW, stop)]])
            yield Clips.of(changed).windows(np.zeros(2, int), places)


def _spliced(piece: np.ndarray, other: np.ndarray, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Sometimes put a part of `other` before or after the piece. Also return the piece's start and stop."""
    length = random.integers(*NEIGHBOUR) if random.random() < SPLICE_CHANCE else 0
    other = other * 10 ** (random.normal(0, NEIGHBOUR_DEVIATION) / 20)
    before, after = (other[::-1][:length][::-1], other[:0]) if random.random() < 0.5 else (other[:0], other[:length])
    return np.concatenate([before, piece, after], dtype=np.float32), len(before) + np.array([0, len(piece)])


def _recorded_otherwise(samples: np.ndarray, random: np.random.Generator) -> np.ndarray:
    chance = random.random()
    if chance < DISTANT_CHANCE:  # in the corpora only sad speech is faint and muffled
        for effect in (add_room, add_noise, muffle, change_spectrum):
            samples = effect(samples, random)
    elif chance < DISTANT_CHANCE + AUGMENT_CHANCE:
        samples = augment(samples, EFFECTS, random)
    return samples


def pool_layers(encoder: Encoder, pieces: Pieces) -> np.ndarray:
    """Return the encoder's features of what `in_contexts` yields: (pieces, 2, features)."""
    encoder = encoder.restored(encoder.spec(), None)  # so that its files are checked only once
    contexts = tqdm(pieces.in_contexts(), "pooling layers", len(pieces.table), leave=False, delay=2, disable=None)
    return np.array([encoder.vectors(clips).astype(np.float16) for clips in contexts])
