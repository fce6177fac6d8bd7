"""The speech of all corpora in one array: without pauses, at one level, and in pieces of a few seconds."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from tqdm import tqdm

from ememe.audio import RATE, AudioFile
from ememe.audio.augmentation import EFFECTS, augment
from ememe.audio.samples import SPEECH_DB, at_level, split_evenly
from ememe.corpora.collection import Clip
from ememe.errors import EmemeError, say
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.formats.tables import read_csv, write_csv
from ememe.segmenters.neural import without_pauses

LONGEST_PIECE = 6 * RATE
SHORTEST_CLIP = RATE // 2


@dataclass
class Speech:
    pieces: pd.DataFrame  # corpus, file, speaker, label, start and stop (in `samples`)
    samples: np.ndarray

    def __len__(self) -> int:
        return len(self.pieces)

    def audio(self) -> list[np.ndarray]:
        return [self.samples[start:stop] for start, stop in zip(self.pieces["start"], self.pieces["stop"])]

    def half_augmented(self) -> Iterator[np.ndarray]:
        """Yield each piece, every other one augmented."""
        for row, piece in enumerate(self.audio()):
            samples = piece.astype(np.float32)
            yield augment(samples, EFFECTS, np.random.default_rng([0, row])) if row % 2 else samples

    def write(self, folder: Path) -> None:
        write_csv(folder / "pieces.csv", self.pieces)
        np.save(folder / "samples.npy", self.samples)

    @classmethod
    def read(cls, folder: Path) -> Self:
        pieces = read_csv(folder / "pieces.csv", ["start", "stop"]).astype({"start": int, "stop": int})
        return cls(pieces, np.load(folder / "samples.npy", mmap_mode="r"))


def gather_speech(clips: dict[str, list[Clip]]) -> Speech:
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
    pieces = pd.DataFrame(rows, columns=["corpus", "file", "speaker", "label"])
    edges = np.cumsum([0, *map(len, audio)])
    return Speech(pieces.assign(start=edges[:-1], stop=edges[1:]), np.concatenate(audio))


def pool_layers(encoder: Encoder, audio: Iterable[np.ndarray]) -> np.ndarray:
    """Return a row of the encoder's features for each piece."""
    encoder = encoder.restored(encoder.spec(), None)  # so that its files are checked only once
    pieces = tqdm(audio, "pooling layers", leave=False, delay=2, disable=None)
    rows = [encoder.vectors(Clips.of(samples))[0] for samples in pieces]
    return np.array(rows, np.float32).reshape(-1, len(encoder.columns()))
