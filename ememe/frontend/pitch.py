"""The period of single 50 ms windows, by autocorrelation (after Boersma 1993)."""

from functools import cache

import numpy as np

from ememe.audio import RATE
from ememe.frontend.fft import real_fft
from ememe.frontend.frames import read_frames
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, load, maximum, minimum, new_block, store, where

WINDOW = 800
DECIMATION = 4  # the harmonics under 1.3 kHz carry the period, at a quarter of the cost
TAPS = 32
LOW_WINDOW = (WINDOW - TAPS) // DECIMATION
LOW_FFT_SIZE = 256
LOW_BINS = LOW_FFT_SIZE // 2
MIN_F0 = 60.0
MAX_F0 = 500.0
MIN_PEAK = 0.2  # of the autocorrelation, for a period to be a candidate
OCTAVE_COST = 0.04  # a multiple of the period correlates as well as the period itself

# Lags count half samples of the decimated signal. These reach a little beyond the range of F0.
FIRST_LAG = 16
LAST_LAG = 140
SAMPLES_PER_LAG = DECIMATION / 2

_PIECE = 512  # decimated samples at a time, which stay in the processor's cache
_LAG_COST = (OCTAVE_COST * np.log2(np.maximum(1, np.arange(LAST_LAG + 1)) / 2)).astype(np.float32)
_TAPER = np.hanning(LOW_WINDOW + 2)[1:-1].astype(np.float32)
_LOWPASS = (np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) * 2 * 1100 / RATE) * np.hamming(TAPS)).astype(np.float32)


def best_periods(signal: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each window's best period in samples, and its strength from 0 to 1. Both are 0 where there is none."""
    low = decimate(signal[offsets[0] : offsets[-1] + WINDOW])
    periods, strengths = np.empty((2, len(offsets) + LANES), np.float32)  # lanes reach beyond the end
    _best_periods(low, (offsets - offsets[0]) // DECIMATION, _taper_correction(), periods, strengths)
    return periods[: len(offsets)], strengths[: len(offsets)]


def decimate(signal: np.ndarray) -> np.ndarray:
    """Filter and keep every fourth sample. Sample n depends on signal[4n : 4n + TAPS] alone."""
    count = (len(signal) - TAPS) // DECIMATION + 1
    low = np.empty(count + LANES, np.float32)
    phases = np.zeros((DECIMATION, _PIECE + LANES), np.float32)
    _decimate(signal, count, phases, low)
    return low[:count]


@kernel()
def _decimate(signal: np.ndarray, count: int, phases: np.ndarray, low: np.ndarray) -> None:
    """Deal the samples into four phases, so that each tap reads neighbouring values."""
    reach = TAPS // DECIMATION
    for start in range(0, count, _PIECE):
        size = min(_PIECE, count - start)
        source = signal[start * DECIMATION :]
        for i in range(size + reach - 1):
            for phase in range(DECIMATION):
                phases[phase, i] = source[i * DECIMATION + phase]
        for i in range(0, size, LANES):
            filtered = full(0)
            for phase in range(DECIMATION):
                for tap in range(reach):
                    filtered += load(phases, (phase, i + tap)) * _LOWPASS[tap * DECIMATION + phase]
            store(low, start + i, filtered)


@cache
def _taper_correction() -> np.ndarray:
    """Return 1 over the taper's own autocorrelation, at each lag."""
    power = np.abs(np.fft.rfft(_TAPER.astype(float), LOW_FFT_SIZE)[:LOW_BINS]) ** 2
    power[0] /= 2
    return (1 / np.fft.rfft(power, 2 * LOW_FFT_SIZE).real[: LAST_LAG + 2]).astype(np.float32)


@kernel()
def _best_periods(
    low: np.ndarray, starts: np.ndarray, correction: np.ndarray, periods: np.ndarray, strengths: np.ndarray
) -> None:
    autocorrelation = new_block(LOW_FFT_SIZE + 1)
    for first in range(0, len(starts), LANES):
        _autocorrelate(low, starts[first:], correction, autocorrelation)
        period, height = _best_peak(autocorrelation)
        store(periods, first, period)
        store(strengths, first, height)


@kernel()
def _autocorrelate(low: np.ndarray, starts: np.ndarray, correction: np.ndarray, out: Block) -> None:
    """Write the autocorrelation of each window, freed of the taper's own."""
    block = new_block(2 * LOW_FFT_SIZE)
    mean = read_frames(low, starts, LOW_WINDOW, block)
    for i in range(LOW_WINDOW):
        block[i] = (block[i] - mean) * _TAPER[i]
    for i in range(LOW_WINDOW, 2 * LOW_FFT_SIZE):
        block[i] = full(0)
    real_fft(block, LOW_FFT_SIZE, True, out)
    # The cosine transform of the power is the autocorrelation. At twice the size, it has lags of half a sample.
    block[0] = out[0] * 0.5
    for i in range(1, LOW_FFT_SIZE):
        block[i] = out[i] if i < LOW_BINS else full(0)
    real_fft(block, 2 * LOW_FFT_SIZE, False, out)
    for lag in range(LAST_LAG + 2):
        out[lag] = out[lag] * correction[lag]


@kernel()
def parabola_peak(left: Lanes, middle: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
    """Return the offset (within one step) and the height of the top of a parabola through three points."""
    curve = left - 2 * middle + right
    offset = where(curve < 0, minimum(maximum(0.5 * (left - right) / curve, -1), 1), 0)
    return offset, middle + 0.5 * offset * (right - left + curve * offset)


@kernel()
def _best_peak(autocorrelation: Block) -> tuple[Lanes, Lanes]:
    """Return the period in samples and the height of the best peak, or zeros where there is none."""
    energy = autocorrelation[0]
    best_score = best_period = best_height = full(0)
    for lag in range(FIRST_LAG, LAST_LAG + 1):
        left, middle, right = autocorrelation[lag - 1], autocorrelation[lag], autocorrelation[lag + 1]
        shift, peak = parabola_peak(left, middle, right)
        height = minimum(peak, energy) / maximum(peak, energy)  # above 1 is an artefact of dividing by the taper
        period = (lag + shift) * SAMPLES_PER_LAG
        score = height - _LAG_COST[lag]
        is_peak = (middle > MIN_PEAK * energy) & (middle > left) & (middle >= right)
        is_best = is_peak & (period >= RATE / MAX_F0) & (period <= RATE / MIN_F0) & (score > best_score)
        best_score = where(is_best, score, best_score)
        best_period = where(is_best, period, best_period)
        best_height = where(is_best, height, best_height)
    return best_period, best_height
