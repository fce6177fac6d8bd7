"""Writing 16 kHz WAV files. Python's own files are used, since they report a full disk as such."""

import wave
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from ememe.audio.files import AudioFile
from ememe.audio.rates import RATE
from ememe.audio.tracks import in_pieces
from ememe.audio.wav import float_header


def write_wav(path: Path, pieces: Iterable[np.ndarray]) -> None:
    """Write mono samples as 16-bit PCM."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, wave.open(file, "wb") as out:
        out.setparams((1, 2, RATE, 0, "NONE", ""))
        for samples in pieces:
            out.writeframesraw(np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes())


def write_decoded(path: Path, audio: AudioFile) -> None:
    """Write float32 that reads back exactly as `audio` does: its mix, or all channels if it names one."""
    channels = [-1] if audio.channel < 0 else range(audio.channels)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file:
        file.write(float_header(RATE, len(channels), len(audio)))
        for start, stop in in_pieces(0, len(audio)):
            file.write(np.column_stack([audio.read(start, stop, channel) for channel in channels]).tobytes())
