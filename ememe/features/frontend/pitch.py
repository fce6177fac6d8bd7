"""What the voice's periodicity gives: its period, its harmonics-to-noise ratio, and its jitter and shimmer."""

import math
from functools import cache

import numpy as np

from ememe.audio import HOP, RATE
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

# The period of single 50 ms windows, by autocorrelation (after Boersma 1993).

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
    low = _decimate(signal[offsets[0] : offsets[-1] + WINDOW])
    periods, strengths = np.empty((2, len(offsets) + LANES), np.float32)  # lanes reach beyond the end
    _best_periods(low, (offsets - offsets[0]) // DECIMATION, _taper_correction(), periods, strengths)
    return periods[: len(offsets)], strengths[: len(offsets)]


def _decimate(signal: np.ndarray) -> np.ndarray:
    """Filter and keep every fourth sample. Sample n depends on signal[4n : 4n + TAPS] alone."""
    count = (len(signal) - TAPS) // DECIMATION + 1
    low = np.empty(count + LANES, np.float32)
    phases = np.zeros((DECIMATION, _PIECE + LANES), np.float32)
    _fill_decimated(signal, count, phases, low)
    return low[:count]


@kernel()
def _fill_decimated(signal: np.ndarray, count: int, phases: np.ndarray, low: np.ndarray) -> None:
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
def _parabola_peak(left: Lanes, middle: Lanes, right: Lanes) -> tuple[Lanes, Lanes]:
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
        shift, peak = _parabola_peak(left, middle, right)
        height = minimum(peak, energy) / maximum(peak, energy)  # above 1 is an artefact of dividing by the taper
        period = (lag + shift) * SAMPLES_PER_LAG
        score = height - _LAG_COST[lag]
        is_peak = (middle > MIN_PEAK * energy) & (middle > left) & (middle >= right)
        is_best = is_peak & (period >= RATE / MAX_F0) & (period <= RATE / MIN_F0) & (score > best_score)
        best_score = where(is_best, score, best_score)
        best_period = where(is_best, period, best_period)
        best_height = where(is_best, height, best_height)
    return best_period, best_height


# The harmonics-to-noise ratio: how well each window correlates with itself one period later.

MIN_HNR = -10.0
MAX_HNR = 40.0
COMPARED = WINDOW // 2  # samples

_TO_DECIBELS = 10 / math.log(10)


def harmonics_to_noise(signal: np.ndarray, offsets: np.ndarray, periods: np.ndarray) -> np.ndarray:
    """Return each window's HNR in dB. It looks at the full band, since the noise lies mostly above that of F0."""
    periodic = periods > 0
    lags = (periods[periodic] + 0.5).astype(np.int64)
    starts = offsets[periodic] + (WINDOW - COMPARED) // 2 - lags // 2
    found = np.empty(len(starts) + LANES, np.float32)  # lanes reach beyond the end
    _fill_ratios(signal, starts, starts + lags - 1, found)
    ratios = np.full(len(offsets), MIN_HNR, np.float32)
    ratios[periodic] = found[: len(starts)]
    return ratios


@kernel()
def _pearson(count: int, sum_a: Lanes, sum_b: Lanes, sum_aa: Lanes, sum_bb: Lanes, sum_ab: Lanes) -> Lanes:
    """Return the correlation of two series from their sums, or 0 if either is constant."""
    spread = (sum_aa - sum_a * sum_a / count) * (sum_bb - sum_b * sum_b / count)
    return where(spread > 1e-30, (sum_ab - sum_a * sum_b / count) / sqrt(spread), 0)


@kernel()
def _fill_ratios(signal: np.ndarray, starts: np.ndarray, later_starts: np.ndarray, out: np.ndarray) -> None:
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
        left = _pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab0)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[0], late[COMPARED])
        middle = _pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab1)
        sum_b, sum_bb = _moved_on(sum_b, sum_bb, late[1], late[COMPARED + 1])
        right = _pearson(COMPARED, sum_a, sum_b, sum_aa, sum_bb, sum_ab2)
        _, peak = _parabola_peak(left, middle, right)
        harmonic_share = minimum(maximum(peak, 1e-6), 1 - 1e-6)
        decibels = _TO_DECIBELS * log(narrow(harmonic_share / (1 - harmonic_share)))
        store(out, first, minimum(maximum(decibels, MIN_HNR), MAX_HNR))


@kernel()
def _moved_on(total: Lanes, squares: Lanes, leaving: Lanes, entering: Lanes) -> tuple[Lanes, Lanes]:
    """Return the sum and the sum of squares of a window that has moved by one sample."""
    return total - leaving + entering, squares - widen(leaving) * leaving + widen(entering) * entering


# Glottal pulses, found by matching each period against the next, and the jitter and shimmer between them.

MIN_CORRELATION = 0.3
MAX_PERIOD_RATIO = 1.3  # neighbours that differ by more are a tracking error, not jitter
MAX_AMPLITUDE_RATIO = 1.6
MAX_F0_STEP = 0.3  # a larger share of F0 from one frame to the next starts a new run

_FRAME_START = (WINDOW - HOP) // 2  # a frame stands for the 10 ms in the middle of its window


def voice_quality(samples: np.ndarray, f0: np.ndarray) -> tuple[float, float, float]:
    """Return local jitter, local shimmer, and pulses a second."""
    periods, amplitudes = np.zeros((2, 12 * len(f0) + 8))  # room for the highest F0, and for zeros between the runs
    perturbations = np.empty(2)
    pulses = _follow_pulses(samples, f0, periods, amplitudes, perturbations)
    jitter, shimmer = perturbations.tolist()
    return jitter, shimmer, pulses * RATE / max(len(samples), 1)


@kernel()
def _follow_pulses(
    samples: np.ndarray, f0: np.ndarray, periods: np.ndarray, amplitudes: np.ndarray, out: np.ndarray
) -> int:
    """Write jitter and shimmer, and return the number of pulses. Each run is followed both ways from its middle."""
    cycles = pulses = end = 0
    while end < len(f0):
        start = end
        end = _run_end(f0, start)
        left = start * HOP + _FRAME_START
        right = min(end * HOP + _FRAME_START, len(samples))
        if f0[start] == 0 or left >= right:
            continue
        anchor = _highest_peak(samples, (left + right) // 2, int(RATE / f0[(start + end) // 2] / 2))
        pulses += 1
        for direction in (-1, 1):
            at = np.float64(anchor)
            while left <= at < right and cycles < len(periods) - 4:
                expected = RATE / f0[start + int(at - left) // HOP]
                period = _next_period(samples, int(at + 0.5), expected, direction)
                if period > 0:
                    periods[cycles] = period
                    amplitudes[cycles] = _amplitude(samples, at, period)
                    at += direction * period
                    if left <= at < right:
                        pulses += 1
                else:
                    at += direction * expected
                cycles += 1
            cycles += 1  # a zero separates what is not adjacent
    out[0] = _perturbation(periods[:cycles], MAX_PERIOD_RATIO)
    out[1] = _perturbation(amplitudes[:cycles], MAX_AMPLITUDE_RATIO)
    return pulses


@kernel()
def _run_end(f0: np.ndarray, start: int) -> int:
    """Return the end of the run of steady voicing from `start` on. An unvoiced frame is a run by itself."""
    end = start + 1
    while end < len(f0) and abs(f0[end] - f0[end - 1]) < MAX_F0_STEP * f0[end]:
        end += 1
    return end


@kernel()
def _highest_peak(samples: np.ndarray, centre: int, reach: int) -> int:
    peak = centre
    for i in range(centre - reach, min(centre + reach, len(samples))):
        if abs(samples[i]) > abs(samples[peak]):
            peak = i
    return peak


@kernel(fastmath={"reassoc", "contract"})
def _next_period(samples: np.ndarray, at: int, expected: float, direction: int) -> float:
    """Return the distance to the neighbouring pulse, or 0 where there is none."""
    half = int(expected / 2)
    shortest, longest = int(0.8 * expected), int(1.25 * expected) + 1
    far = at + direction * (longest + 1)
    if min(at, far) - half < 0 or max(at, far) + half > len(samples):
        return 0.0
    cycle = samples[at - half : at + half]
    best_match = 0.0
    best_lag = 0
    for lag in range(shortest, longest + 1):
        other = samples[at + direction * lag - half :]
        product = energy = np.float32(0)
        for i in range(len(cycle)):
            product += cycle[i] * other[i]
            energy += other[i] * other[i]
        if product > 0 and product * product > best_match * energy:
            best_match = float(product * product / energy)
            best_lag = lag
    if best_lag == 0:
        return 0.0
    start = at + direction * best_lag - half
    shift, height = _parabola_peak(
        _correlation(cycle, samples[start - direction :]),
        _correlation(cycle, samples[start:]),
        _correlation(cycle, samples[start + direction :]),
    )
    return best_lag + shift[0] if height[0] > MIN_CORRELATION else 0.0


@kernel(fastmath={"reassoc", "contract"})
def _correlation(a: np.ndarray, b: np.ndarray) -> Lanes:
    """Return, in every lane, the correlation of `a` with as many samples of `b`."""
    sum_a = sum_b = sum_aa = sum_bb = sum_ab = np.float32(0)
    for i in range(len(a)):
        sum_a += a[i]
        sum_b += b[i]
        sum_aa += a[i] * a[i]
        sum_bb += b[i] * b[i]
        sum_ab += a[i] * b[i]
    return _pearson(len(a), widen(sum_a), widen(sum_b), widen(sum_aa), widen(sum_bb), widen(sum_ab))


@kernel()
def _amplitude(samples: np.ndarray, at: float, period: float) -> float:
    """Return the RMS under a smooth window of 0.2 periods to each side."""
    reach = 0.2 * period
    energy = weights = 0.0
    for i in range(max(0, int(at - reach) + 1), min(len(samples), int(at + reach) + 1)):
        weight = (1 - ((i - at) / reach) ** 2) ** 4
        energy += weight * samples[i] ** 2
        weights += weight
    return math.sqrt(energy / weights)


@kernel()
def _perturbation(values: np.ndarray, max_ratio: float) -> float:
    """Return the mean difference of neighbours over the mean value. Zeros separate the runs."""
    difference = total = 0.0
    for i in range(1, len(values)):
        smaller, larger = min(values[i - 1], values[i]), max(values[i - 1], values[i])
        if smaller > 0 and larger <= max_ratio * smaller:
            difference += larger - smaller
            total += (smaller + larger) / 2
    return difference / total if total > 0 else 0.0
