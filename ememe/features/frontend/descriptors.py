"""The descriptors of each frame, and the contours that a unit makes of them."""

import math

import numpy as np

from ememe.audio import RATE
from ememe.features.clips import Clips, FrameIndex
from ememe.features.frontend import pitch
from ememe.features.frontend.pitch import harmonics_to_noise
from ememe.features.frontend.spectra import (
    BINS,
    CEPSTRA,
    FFT_SIZE,
    PCM_SCALE,
    WINDOW,
    mel_cepstra,
    mel_tables,
    power_spectrum,
    read_frames,
    write_rows,
)
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, load, log, maximum, new_block, sqrt, store, where

# The columns of a frame. The first CONTOURS become a unit's contours.
ZCR, RMS, F0, HNR, MFCC = range(5)
MFCCS = CEPSTRA - 1  # columns from MFCC on; coefficient 0 is left out
CONTOURS = MFCC + MFCCS
STRENGTH = CONTOURS  # of the F0 candidate
LEVEL = CONTOURS + 1  # RMS before pre-emphasis
SHAPE = CONTOURS + 2  # where the spectral shape begins, if it was asked for
WIDTH, EXTREMES_SLOPE, CENTROID, REGRESSION_OFFSET, REGRESSION_SLOPE = range(SHAPE, SHAPE + 5)
COLUMNS = REGRESSION_SLOPE + 1


# Descriptors, each a function of its own 50 ms window.

FRAMES_AT_ONCE = 4096  # enough to outweigh the cost of a call, and their samples still stay in the processor's cache
MIN_MAGNITUDE = 1e-3

_HAMMING = (np.hamming(WINDOW) * PCM_SCALE).astype(np.float32)
_CENTRE = (pitch.WINDOW - WINDOW) // 2  # the 25 ms of the spectrum lie in the middle of the 50 ms of the pitch
_KHZ = np.linspace(0, RATE / 2000, BINS).astype(np.float32)
_MIDDLE_KHZ = RATE / 4000
_SLOPE_WEIGHTS = (_KHZ - _MIDDLE_KHZ) / ((_KHZ - _MIDDLE_KHZ) ** 2).sum()
_TO_DECIBELS = 20 / math.log(10)


def describe(clips: Clips, with_shape: bool = False) -> tuple[np.ndarray, FrameIndex]:
    """Return the descriptors of every frame inside a clip. They are computed once, however many feature sets ask."""
    width = COLUMNS if with_shape else SHAPE
    known = clips.analyses.get("descriptors")
    if known and known[0].shape[1] >= width:
        return known
    index = clips.frame_index(pitch.WINDOW)
    frames = np.empty((len(index.offsets), width), np.float32)
    for first in range(0, len(frames), FRAMES_AT_ONCE):
        part = slice(first, first + FRAMES_AT_ONCE)
        _describe_frames(clips.signal, index.offsets[part], frames[part])
    clips.analyses["descriptors"] = frames, index
    return frames, index


def _describe_frames(signal: np.ndarray, offsets: np.ndarray, out: np.ndarray) -> None:
    periods, strengths = pitch.best_periods(signal, offsets)
    _describe_spectra(signal[_CENTRE:], offsets, *mel_tables(bands=26, low_hz=0.0), out)
    np.divide(RATE, periods, out=out[:, F0], where=periods > 0)
    out[:, STRENGTH] = strengths
    out[:, HNR] = harmonics_to_noise(signal, offsets, periods)


@kernel()
def _describe_spectra(
    signal: np.ndarray,
    offsets: np.ndarray,
    filters: np.ndarray,
    extents: np.ndarray,
    cosines: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out` with the descriptors of the 25 ms windows, and zeros for those of the pitch."""
    block = new_block(FFT_SIZE)
    spectrum = new_block(BINS)
    cepstra = new_block(CEPSTRA)
    columns = new_block(COLUMNS)
    columns[F0] = columns[HNR] = columns[STRENGTH] = full(0)
    for first in range(0, len(offsets), LANES):
        mean = read_frames(signal, offsets[first:], WINDOW, block)
        columns[ZCR] = _zero_crossings(block) / WINDOW
        centred_energy, tapered_energy = power_spectrum(block, mean, _HAMMING, spectrum)
        columns[LEVEL] = sqrt(centred_energy / WINDOW)
        columns[RMS] = sqrt(tapered_energy / WINDOW) / PCM_SCALE
        for i in range(BINS):
            spectrum[i] = sqrt(spectrum[i])
        mel_cepstra(spectrum, filters, extents, cosines, cepstra)
        for i in range(MFCCS):
            columns[MFCC + i] = cepstra[i + 1]
        if out.shape[1] > SHAPE:
            _spectral_shape(spectrum, columns)
        write_rows(columns, first, out)


@kernel()
def _zero_crossings(block: Block) -> Lanes:
    crossings = full(0)
    for i in range(1, WINDOW):
        crossings += where((block[i - 1] < 0) ^ (block[i] < 0), full(1), 0)
    return crossings


@kernel()
def _spectral_shape(magnitudes: Block, columns: Block) -> None:
    """Write the columns from SHAPE on. Frequencies are in kHz and levels in dB."""
    total = moment = level_sum = slope = full(0)
    lowest, lowest_at = full(math.inf), full(0)
    highest, highest_at = full(-math.inf), full(0)
    for i in range(BINS):
        magnitude = maximum(magnitudes[i], MIN_MAGNITUDE)
        level = _TO_DECIBELS * log(magnitude)
        total += magnitude
        moment += magnitude * _KHZ[i]
        level_sum += level
        slope += level * _SLOPE_WEIGHTS[i]
        lowest_at = where(level < lowest, _KHZ[i], lowest_at)
        lowest = where(level < lowest, level, lowest)
        highest_at = where(level > highest, _KHZ[i], highest_at)
        highest = where(level > highest, level, highest)

    running = width = full(0)  # the band that holds all but the outer tenths of the magnitudes
    for i in range(BINS):
        running += maximum(magnitudes[i], MIN_MAGNITUDE)
        width = where((running >= 0.1 * total) & (running < 0.9 * total), width + _KHZ[1], width)

    columns[WIDTH] = width
    columns[EXTREMES_SLOPE] = where(highest > lowest, (highest - lowest) / (highest_at - lowest_at), 0)
    columns[CENTROID] = moment / total
    columns[REGRESSION_OFFSET] = level_sum / BINS - slope * _MIDDLE_KHZ
    columns[REGRESSION_SLOPE] = slope


# Contours: voicing decided, descriptors smoothed, deltas added.

VOICING_THRESHOLD = 0.55
QUIET = 0.03  # frames under this share of the unit's highest level are unvoiced
MAX_JUMP = 0.2  # of F0 from one frame to the next

_THIRD = np.float32(1 / 3)


def contours(frames: np.ndarray, orders: int) -> np.ndarray:
    """Return a unit's 16 descriptors smoothed over 3 frames, followed by `orders - 1` orders of deltas."""
    series = np.empty((len(frames), CONTOURS * orders), np.float32)
    fill_contours(frames, np.empty(len(frames), np.float32), series)
    return series


@kernel()
def fill_contours(frames: np.ndarray, f0: np.ndarray, series: np.ndarray) -> None:
    """Write a unit's F0 in Hz, which is 0 where it is unvoiced, and its `contours`."""
    _fill_f0(frames, f0)
    last = len(frames) - 1
    for t in range(len(frames)):
        back, ahead = max(t - 1, 0), min(t + 1, last)
        summed = load(frames, (back, 0)) + load(frames, (t, 0)) + load(frames, (ahead, 0))  # CONTOURS equals LANES
        store(series, (t, 0), summed * _THIRD)
        series[t, F0] = (f0[back] + f0[t] + f0[ahead]) * _THIRD
    add_deltas(series)


@kernel()
def _fill_f0(frames: np.ndarray, f0: np.ndarray) -> None:
    count = len(frames)
    loudest = np.float32(0)
    for t in range(count):
        loudest = max(loudest, frames[t, LEVEL])
    for t in range(count):
        is_voiced = frames[t, STRENGTH] > VOICING_THRESHOLD and frames[t, LEVEL] > QUIET * loudest
        f0[t] = frames[t, F0] if is_voiced else 0
    if count < 3:
        return
    # A voice does not jump: a candidate that agrees with neither neighbour is chance.
    before = 0.0
    for t in range(count):
        candidate = f0[t]
        after = f0[t + 1] if t + 1 < count else 0.0
        if min(abs(candidate - before), abs(candidate - after)) > MAX_JUMP * candidate:
            f0[t] = 0
        before = candidate


@kernel()
def add_deltas(series: np.ndarray) -> None:
    """Fill the rest of each row with deltas of its first LANES columns, then theirs: regression over 5 frames."""
    last = len(series) - 1
    for source in range(0, series.shape[1] - LANES, LANES):
        for t in range(len(series)):
            near = load(series, (min(t + 1, last), source)) - load(series, (max(t - 1, 0), source))
            far = load(series, (min(t + 2, last), source)) - load(series, (max(t - 2, 0), source))
            store(series, (t, source + LANES), (near + 2 * far) * 0.1)
