"""Frame descriptors, each a function of its own 50 ms window."""

import math

import numpy as np

from ememe.audio import RATE
from ememe.frontend import pitch
from ememe.frontend.cepstrum import BINS, CEPSTRA, FFT_SIZE, PCM_SCALE, WINDOW, mel_cepstra, mel_tables, power_spectrum
from ememe.frontend.clips import Clips, FrameIndex
from ememe.frontend.frames import read_frames, write_rows
from ememe.frontend.harmonicity import harmonics_to_noise
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, log, maximum, new_block, sqrt, where

# The columns of a frame. The first CONTOURS become a unit's contours.
ZCR, RMS, F0, HNR, MFCC = range(5)
MFCCS = CEPSTRA - 1  # columns from MFCC on; coefficient 0 is left out
CONTOURS = MFCC + MFCCS
STRENGTH = CONTOURS  # of the F0 candidate
LEVEL = CONTOURS + 1  # RMS before pre-emphasis
SHAPE = CONTOURS + 2  # where the spectral shape begins, if it was asked for
WIDTH, EXTREMES_SLOPE, CENTROID, REGRESSION_OFFSET, REGRESSION_SLOPE = range(SHAPE, SHAPE + 5)
COLUMNS = REGRESSION_SLOPE + 1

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
