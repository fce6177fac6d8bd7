"""The training speech of all corpora in one array: without pauses, at one level, and in pieces of a few seconds."""

from collections.abc import Iterable, Iterator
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
from ememe.errors import EmemeError, say
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.formats.tables import read_csv, write_csv
from ememe.segmenters.neural import without_pauses

LONGEST_PIECE = 6 * RATE
SHORTEST_CLIP = RATE // 2
DISTANT_COPIES = 800
CROSSTALK_CHANCE = 0.3  # that a distant copy has a second voice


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
                    say(f"note: left out {error}")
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

    def take(self, mask: np.ndarray) -> "Pieces":
        return Pieces(self.table[mask], self.samples)

    def audio(self) -> list[np.ndarray]:
        return [self.samples[start:stop] for start, stop in zip(self.table["start"], self.table["stop"])]

    def half_augmented(self) -> Iterator[np.ndarray]:
        """Yield each piece, every other one augmented."""
        for row, piece in enumerate(self.audio()):
            samples = piece.astype(np.float32)
            yield augment(samples, EFFECTS, np.random.default_rng([0, row])) if row % 2 else samples

    def distant_copies(self) -> Iterator[np.ndarray]:
        """Yield excerpts of the corpora without emotions, as a microphone across a room hears them.

        In the corpora only sad speech is faint and muffled, so a model would call every distant voice sad.
        """
        is_in_neutral_corpus = (self.table["label"] == "neutral").groupby(self.table["corpus"]).transform("all")
        audio = self.take(is_in_neutral_corpus.to_numpy()).audio()
        random = np.random.default_rng(0)
        for _ in range(min(DISTANT_COPIES, 2 * len(audio))):
            first, second = (audio[row].astype(np.float32) for row in random.integers(len(audio), size=2))
            samples = np.roll(first, random.integers(len(first)))[: random.integers(RATE, 3 * RATE)]
            if random.random() < CROSSTALK_CHANCE:
                samples += random.uniform(0.1, 0.7) * np.resize(second, len(samples))
            for effect in (add_room, add_noise, muffle, change_spectrum):
                samples = effect(samples, random)
            yield samples


def pool_layers(encoder: Encoder, audio: Iterable[np.ndarray]) -> np.ndarray:
    """Return a row of the encoder's features for each piece."""
    encoder = encoder.restored(encoder.spec(), None)  # so that its files are checked only once
    pieces = tqdm(audio, "pooling layers", leave=False, delay=2, disable=None)
    rows = [encoder.vectors(Clips.of(samples))[0] for samples in pieces]
    return np.array(rows, np.float32).reshape(-1, len(encoder.columns()))
