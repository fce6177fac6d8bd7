"""Subtracting crosstalk, for the moments in which both sides of a call talk."""

from typing import NamedTuple

import numpy as np

from ememe.audio import Audio
from ememe.audio.views import View
from ememe.speakers.levels import FRAME

BLOCK = 25 * FRAME  # samples; also the length of a filter, which must hold a room's first echoes
LEAD = 2 * FRAME  # taps before the estimated lag, which may be a frame off
FEWEST_BLOCKS = 4
MOST_BLOCKS = 200


class Path(NamedTuple):
    """The way from one side's channel into another."""

    source: Audio
    taps: np.ndarray
    delay: int  # samples, of the first tap

    def crosstalk(self, start: int, stop: int) -> np.ndarray:
        sound = _read_padded(self.source, start - self.delay - BLOCK, stop - self.delay)
        size = 1 << (len(sound) - 1).bit_length()
        return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(self.taps, size), size)[BLOCK : len(sound)]


class Cancelled(View):
    """One channel of a recording, less what its `paths` bring."""

    def __init__(self, audio: Audio, channel: int, paths: list[Path]) -> None:
        super().__init__(audio, channel)
        self._paths = paths

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        samples = super().read(start, stop)
        for path in self._paths:
            samples = samples - path.crosstalk(start, start + len(samples))
        return samples


def fit_path(source: Audio, target: Audio, lag: int, is_alone: np.ndarray) -> Path | None:
    """Fit a Wiener filter to the frames of `target` that hold only the source's crosstalk, if there are enough."""
    frames = BLOCK // FRAME
    is_whole = np.convolve(is_alone, np.ones(frames), "valid") == frames
    firsts = np.flatnonzero(is_whole)[:: frames // 4]
    if len(firsts) < FEWEST_BLOCKS:
        return None
    starts = (FRAME * firsts[:: len(firsts) // MOST_BLOCKS + 1]).tolist()
    sent = _spectra(source, [start - lag * FRAME for start in starts])
    heard = _spectra(target, starts)
    cross = _smoothed((heard * sent.conj()).sum(axis=0))
    sent_power = _smoothed((np.abs(sent) ** 2).sum(axis=0))
    coherence = np.abs(cross) ** 2 / (sent_power * _smoothed((np.abs(heard) ** 2).sum(axis=0)) + 1e-20)
    # Where the one channel does not explain the other, as after some codecs, subtracting would only add noise.
    response = np.where(coherence > 0.5, cross / (sent_power + 1e-20), 0)
    return Path(source, np.roll(np.fft.irfft(response), LEAD).astype(np.float32), lag * FRAME - LEAD)


def _spectra(audio: Audio, starts: list[int]) -> np.ndarray:
    blocks = np.array([_read_padded(audio, start, start + BLOCK) for start in starts])
    return np.fft.rfft(blocks * np.hanning(BLOCK).astype(np.float32))


def _smoothed(spectrum: np.ndarray) -> np.ndarray:
    return np.convolve(spectrum, [0.25, 0.5, 0.25], "same")


def _read_padded(audio: Audio, start: int, stop: int) -> np.ndarray:
    """Read a range that may reach beyond the recording."""
    samples = np.zeros(stop - start, np.float32)
    first, last = max(start, 0), min(stop, len(audio))
    if first < last:
        samples[first - start : last - start] = audio.read(first, last)
    return samples
