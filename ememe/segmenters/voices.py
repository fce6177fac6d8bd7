"""The voice network, which gives a second or two of speech a vector that is alike for one person in any emotion.

Stage 5 of egs/ready tunes it from Resemblyzer's encoder (Resemble AI, Apache-2.0), and writes voices.onnx.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ememe.audio import HOP
from ememe.audio.samples import at_level
from ememe.runtime import Session

NETWORK = Path(__file__).with_name("voices.onnx")
FFT_SIZE = 400
LEVEL = -26.0  # dB; the network takes powers and not their logarithms, so the level matters
BATCH = 32

_WINDOW = (np.hanning(FFT_SIZE + 1)[:-1] * FFT_SIZE**0.5).astype(np.float32)  # which undoes the norm "ortho"


def power_spectra(samples: np.ndarray) -> np.ndarray:
    """Return what the network takes of a segment: (frames, bins)."""
    frames = sliding_window_view(np.pad(at_level(samples, LEVEL), FFT_SIZE // 2), FFT_SIZE)[::HOP]
    spectra = np.fft.rfft(frames * _WINDOW, norm="ortho")  # with numpy's default, float32 takes several times as long
    return spectra.real**2 + spectra.imag**2


def embed(segments: Sequence[np.ndarray], network: Path = NETWORK) -> np.ndarray:
    """Return a vector of length 1 for each segment's samples."""
    order = np.argsort([len(segment) for segment in segments])  # so that a batch needs little padding
    vectors = []
    for first in range(0, len(order), BATCH):
        spectra = [power_spectra(segments[number]) for number in order[first : first + BATCH]]
        lengths = np.array([len(own) for own in spectra], np.int32)
        padded = np.stack([np.pad(own, ((0, lengths[-1] - len(own)), (0, 0))) for own in spectra], axis=1)
        vectors += _load_session(network).run(["vectors"], {"spectra": padded, "lengths": lengths})
    return np.concatenate(vectors)[np.argsort(order)]


@cache
def _load_session(network: Path) -> Session:
    return Session(network.read_bytes(), {})
