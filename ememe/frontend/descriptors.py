"""Frame descriptors, each a function of its own 50 ms window, and the contours a unit makes of them."""

import numpy as np

from ememe.audio import RATE
from ememe.frontend import cepstrum, pitch
from ememe.frontend.clips import Clips, FrameIndex
from ememe.kernels import kernel
from ememe.pretrained.device import on_host

ZCR, RMS, F0, HNR, MFCC = 0, 1, 2, 3, 4
CONTOURS = 16  # the columns so far, with 12 MFCCs
STRENGTH, LEVEL, SHAPE = 16, 17, 18  # of the F0 candidate; RMS before pre-emphasis; five values of spectral shape
VOICING_THRESHOLD = 0.55
QUIET = 0.03  # frames under this share of the unit's highest level are unvoiced

_HAMMING = (np.hamming(cepstrum.WINDOW) * cepstrum.PCM_SCALE).astype(np.float32)
_CENTRE = (pitch.WINDOW - cepstrum.WINDOW) // 2
_BINS = cepstrum.FFT_SIZE // 2 + 1
_KHZ = np.linspace(0, RATE / 2000, _BINS).astype(np.float32)
_SLOPE = ((_KHZ - _KHZ.mean()) / ((_KHZ - _KHZ.mean()) ** 2).sum()).astype(np.float32)


def describe(clips: Clips, with_shape: bool = False) -> tuple[np.ndarray, FrameIndex]:
    """The descriptors of every frame inside a clip, computed once however many feature sets ask."""
    known = clips.analyses.get("descriptors")
    if known and (known[0].shape[1] > SHAPE or not with_shape):
        return known
    index = clips.frame_index(pitch.WINDOW)
    frames = np.empty((len(index.offsets), SHAPE + 5 * with_shape), np.float32)
    low = pitch.decimate(clips.signal)
    most = next(cepstrum.blocks(len(frames)))[1]
    block = np.zeros((most, cepstrum.FFT_SIZE), np.float32)
    low_block = np.zeros((most, pitch.LOW_FFT_SIZE), np.float32)
    for part, rows in cepstrum.blocks(len(frames)):
        offsets, out = index.offsets[part], frames[part]
        energies = cepstrum.cut_windows(clips.signal, offsets + _CENTRE, _HAMMING, block)
        magnitudes = cepstrum.power_spectrum(block[:rows]).sqrt_()
        cepstra = cepstrum.mel_cepstra(magnitudes, 26, 0.0)
        periods = pitch.periodicity(clips.signal, low, offsets, low_block[:rows])
        _fill(clips.signal, offsets, energies, cepstra, periods, out)
        if with_shape:
            decibels = magnitudes.clamp_min_(1e-3).log10().mul_(20)
            _spectral_shape(on_host(magnitudes), on_host(decibels), out[:, SHAPE:])
    clips.analyses["descriptors"] = frames, index
    return frames, index


@kernel()
def _fill(
    signal: np.ndarray,
    offsets: np.ndarray,
    energies: np.ndarray,
    cepstra: np.ndarray,
    periods: np.ndarray,
    out: np.ndarray,
) -> None:
    for row, offset in enumerate(offsets):
        frame = signal[offset + _CENTRE :]
        crossings = np.int32(0)
        for i in range(cepstrum.WINDOW - 1):
            crossings = np.int32(crossings + ((frame[i] < 0) != (frame[i + 1] < 0)))
        out[row, ZCR] = crossings / cepstrum.WINDOW
        out[row, LEVEL] = np.sqrt(energies[row, 0] / cepstrum.WINDOW)
        out[row, RMS] = np.sqrt(energies[row, 1] / cepstrum.WINDOW) / cepstrum.PCM_SCALE
        out[row, F0], out[row, STRENGTH], out[row, HNR] = periods[row, 0], periods[row, 1], periods[row, 2]
        for i in range(12):
            out[row, MFCC + i] = cepstra[row, i + 1]


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _spectral_shape(magnitudes: np.ndarray, decibels: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        magnitude, level = magnitudes[row], decibels[row]
        total = moment = mean = slope = np.float32(0)
        for i in range(_BINS):
            total += magnitude[i]
            moment += magnitude[i] * _KHZ[i]
            mean += level[i]
            slope += level[i] * _SLOPE[i]
        running, between, weakest, strongest = np.float32(0), 0, 0, 0
        lowest = highest = level[0]
        for i in range(_BINS):
            running += magnitude[i]
            between += (running >= 0.1 * total) & (running < 0.9 * total)
            if level[i] < lowest:
                lowest, weakest = level[i], i
            if level[i] > highest:
                highest, strongest = level[i], i
        out[row, 0] = between * _KHZ[1]
        out[row, 1] = (highest - lowest) / (_KHZ[strongest] - _KHZ[weakest]) if strongest != weakest else 0
        out[row, 2] = moment / total
        out[row, 3] = mean / _BINS - slope * RATE / 4000
        out[row, 4] = slope


@kernel()
def voiced_f0(frames: np.ndarray) -> np.ndarray:
    """A unit's F0 in Hz, 0 where it is unvoiced."""
    loudest = np.float32(0)
    for t in range(len(frames)):
        loudest = max(loudest, frames[t, LEVEL])
    f0 = np.zeros(len(frames), np.float32)
    for t in range(len(frames)):
        if frames[t, STRENGTH] > VOICING_THRESHOLD and frames[t, LEVEL] > QUIET * loudest:
            f0[t] = frames[t, F0]
    # A voice does not jump: a candidate that agrees with neither neighbour is chance.
    kept = f0.copy()
    for t in range(len(f0) if len(f0) > 2 else 0):
        before, after = f0[t - 1] if t else 0.0, f0[t + 1] if t + 1 < len(f0) else 0.0
        if min(abs(f0[t] - before), abs(f0[t] - after)) > 0.2 * f0[t]:
            kept[t] = 0
    return kept


@kernel()
def add_deltas(series: np.ndarray, width: int) -> None:
    """Fill the rest of each row with deltas of its first `width` columns, then theirs: regression over 5 frames."""
    last = len(series) - 1
    for source in range(0, series.shape[1] - width, width):
        for t in range(last + 1):
            back2, back = series[max(t - 2, 0), source:], series[max(t - 1, 0), source:]
            ahead, ahead2 = series[min(t + 1, last), source:], series[min(t + 2, last), source:]
            out = series[t, source + width :]
            for i in range(width):
                out[i] = (ahead[i] - back[i] + np.float32(2) * (ahead2[i] - back2[i])) * np.float32(0.1)


@kernel()
def contours(frames: np.ndarray, orders: int) -> np.ndarray:
    """A unit's 16 descriptors smoothed over 3 frames, followed by `orders - 1` orders of deltas."""
    f0 = voiced_f0(frames)
    last = len(frames) - 1
    series = np.empty((last + 1, CONTOURS * orders), np.float32)
    for t in range(last + 1):
        back, ahead = max(t - 1, 0), min(t + 1, last)
        for i in range(CONTOURS):
            series[t, i] = (frames[back, i] + frames[t, i] + frames[ahead, i]) * np.float32(1 / 3)
        series[t, F0] = (f0[back] + f0[t] + f0[ahead]) * np.float32(1 / 3)
    add_deltas(series, CONTOURS)
    return series
