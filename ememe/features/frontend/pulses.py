"""Glottal pulses, found by matching each period against the next, and the jitter and shimmer between them."""

import math

import numpy as np

from ememe.audio import HOP, RATE
from ememe.features.frontend.pitch import WINDOW, parabola_peak, pearson
from ememe.kernels import kernel
from ememe.kernels.lanes import Lanes, widen

MIN_CORRELATION = 0.3
MAX_PERIOD_RATIO = 1.3  # neighbours that differ by more are a tracking error, not jitter
MAX_AMPLITUDE_RATIO = 1.6
MAX_F0_STEP = 0.3  # a larger share of F0 from one frame to the next starts a new run

_FRAME_START = (WINDOW - HOP) // 2  # a frame stands for the 10 ms in the middle of its window


def voice_quality(samples: np.ndarray, f0: np.ndarray) -> tuple[float, float, float]:
    """Return local jitter, local shimmer, and pulses a second."""
    periods, amplitudes = np.zeros((2, 12 * len(f0) + 8))  # room for the highest F0, and for zeros between the runs
    perturbations = np.empty(2)
    pulses = _measure(samples, f0, periods, amplitudes, perturbations)
    jitter, shimmer = perturbations.tolist()
    return jitter, shimmer, pulses * RATE / max(len(samples), 1)


@kernel()
def _measure(samples: np.ndarray, f0: np.ndarray, periods: np.ndarray, amplitudes: np.ndarray, out: np.ndarray) -> int:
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
    shift, height = parabola_peak(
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
    return pearson(len(a), widen(sum_a), widen(sum_b), widen(sum_aa), widen(sum_bb), widen(sum_ab))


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
