"""The period of single 50 ms windows, by autocorrelation (after Boersma 1993).

The harmonics-to-noise ratio of 50 ms windows: how well each correlates with itself one period later.
"""

import math
from functools import cache

import numpy as np

from ememe.audio import RATE
from ememe.features.frontend.spectra import read_frames, real_fft
from ememe.kernels import kernel
from ememe.kernels.lanes import (
    LANES,
    Block,
    Lanes,
    full,
    load,
    log,
    maximum,
    minimum,
    narrow,
    new_block,
    sqrt,
    store,
    where,
    widen,
)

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

MIN_HNR = -10.0
MAX_HNR = 40.0
COMPARED = WINDOW // 2  # samples

_TO_DECIBELS = 10 / math.log(10)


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


def harmonics_to_noise(signal: np.ndarray, offsets: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Return each window's HNR in dB. It looks at the full band, since the noise lies mostly above that of F0."""
    periodic = periods > 0
    lags = (periods[periodic] + 0.5).astype(np.int64)
    starts = offsets[periodic] + (WINDOW - COMPARED) // 2 - lags // 2
    found = np.empty(len(starts) + LANES, np.float32)  # lanes reach beyond the end
    _compare(signal, starts, starts + lags - 1, found)
    ratios = np.full(len(offsets), MIN_HNR, np.float32)
    ratios[periodic] = found[: len(starts)]
    return ratios


@kernel()
def pearson(count: int, sum_a: Lanes, sum_b: Lanes, sum_aa: Lanes, sum_bb: Lanes, sum_ab: Lanes) -> Lanes:
    """Return the correlation of two series from their sums, or 0 if either is constant."""
    spread = (sum_aa - sum_a * sum_a / count) * (sum_bb - sum_b * sum_b / count)
    return where(spread > 1e-30, (sum_ab - sum_a * sum_b / count) / sqrt(spread), 0)


@kernel()
def _compare(signal: np.ndarray, starts: np.ndarray, later_starts: np.ndarray, out: np.ndarray) -> None:
    """Correlate the samples at each start with those at its later start, and one and two samples after that."""
    early = new_block(COMPARED)
    late = new_block(COMPARED + LANES)
    for first in range(0, len(starts), LANES):
        read_frames(signal, starts[first:], COMPARED, early)
        read_frames(signal, later_starts[first:], COMPARED + LANES, late)
        sum_a = sum_b = sum_aa = sum_bb = sum_ab0 = sum_ab1 = sum_ab2 = widen(0)
        for i in range(COMPARED):
            a = widen(early[i])
            b = widen(late[i])
            sum_a += a
            sum_b += b
            sum_aa += a * a
            sum_bb += b * b
            sum_ab0 += a * b
            sum_ab1 += a * late[i + 1]
            sum_ab2 += a * late[i + 2]
        left = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab0)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[0], late[COMPARED])
        middle = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab1)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[1], late[COMPARED + 1])
        right = pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab2)
        _, peak = parabola_peak(left, middle, right)
        harmonic_share = minimum(maximum(peak, 1e-6), 1 - 1e-6)
        decibels = _TO_DECIBELS * log(narrow(harmonic_share / (1 - harmonic_share)))
        store(out, first, minimum(maximum(decibels, MIN_HNR), MAX_HNR))


@kernel()
def _moved_on(total: Lanes, squares: Lanes, leaving: Lanes, entering: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sum and the sum of squares of a window that has moved by one sample."""
    return total - leaving + entering, squares - widen(leaving) * leaving + widen(entering) * entering
