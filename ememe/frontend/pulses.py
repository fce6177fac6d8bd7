"""Glottal pulses, found by matching each period against the next, and the jitter and shimmer between them."""

import numpy as np

from ememe.audio import HOP, RATE
from ememe.frontend.pitch import WINDOW, correlation, parabola_peak
from ememe.kernels import kernel

MIN_CORRELATION = 0.3
MAX_PERIOD_RATIO = 1.3  # neighbours that differ by more are a tracking error, not jitter
MAX_AMPLITUDE_RATIO = 1.6


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def _next_period(samples: np.ndarray, at: int, expected: float, direction: int) -> float:
    """The distance to the neighbouring pulse, or 0 where there is none."""
    half, shortest, longest = int(expected / 2), int(0.8 * expected), int(1.25 * expected) + 1
    far = at + direction * (longest + 1)
    if min(at, far) - half < 0 or max(at, far) + half > len(samples):
        return 0.0
    cycle = samples[at - half : at + half]
    best, best_lag = 0.0, 0
    for lag in range(shortest, longest + 1):
        other = samples[at + direction * lag - half :]
        product = energy = np.float32(0)
        for i in range(len(cycle)):
            product += cycle[i] * other[i]
            energy += other[i] * other[i]
        if product > 0 and product * product > best * energy:
            best, best_lag = float(product * product / energy), lag
    if not best_lag:
        return 0.0
    start = at + direction * best_lag - half
    shift, height = parabola_peak(
        correlation(cycle, samples[start - direction :]),
        correlation(cycle, samples[start:]),
        correlation(cycle, samples[start + direction :]),
    )
    return best_lag + shift if height > MIN_CORRELATION else 0.0


@kernel(error_model="numpy")
def _amplitude(samples: np.ndarray, at: float, period: float) -> float:
    """RMS under a smooth window of 0.2 periods to each side."""
    reach = 0.2 * period
    energy = weights = 0.0
    for i in range(max(0, int(at - reach) + 1), min(len(samples), int(at + reach) + 1)):
        weight = (1 - ((i - at) / reach) ** 2) ** 4
        energy += weight * samples[i] ** 2
        weights += weight
    return np.sqrt(energy / weights)


@kernel(error_model="numpy")
def _perturbation(values: np.ndarray, max_ratio: float) -> float:
    """Mean difference of neighbours over the mean value. Zeros separate the runs."""
    difference = total = 0.0
    for i in range(1, len(values)):
        a, b = values[i - 1], values[i]
        if min(a, b) > 0 and max(a, b) <= max_ratio * min(a, b):
            difference += abs(a - b)
            total += (a + b) / 2
    return difference / total if total else 0.0


@kernel(error_model="numpy")
def voice_quality(samples: np.ndarray, f0: np.ndarray) -> tuple[float, float, float]:
    """Local jitter, local shimmer, and pulses a second."""
    periods, amplitudes = np.zeros(len(f0) * 12 + 8), np.zeros(len(f0) * 12 + 8)
    count = pulses = end = 0
    while end < len(f0):
        start = end
        while end < len(f0) and f0[end] > 0 and (end == start or abs(f0[end] - f0[end - 1]) < 0.3 * f0[end]):
            end += 1
        if end == start:
            end += 1
            continue
        left, right = start * HOP + (WINDOW - HOP) // 2, min(end * HOP + (WINDOW - HOP) // 2, len(samples))
        if left >= right:
            continue
        centre, half = (left + right) // 2, int(RATE / f0[(start + end) // 2] / 2)
        anchor = centre
        for i in range(centre - half, min(centre + half, len(samples))):
            if abs(samples[i]) > abs(samples[anchor]):
                anchor = i
        pulses += 1
        for direction in (-1, 1):
            at = float(anchor)
            while left <= at < right and count < len(periods) - 4:
                expected = RATE / f0[start + int(at - left) // HOP]
                period = _next_period(samples, int(at + 0.5), expected, direction)
                if period:
                    periods[count], amplitudes[count] = period, _amplitude(samples, at, period)
                    pulses += left <= at + direction * period < right
                count += 1
                at += direction * (period or expected)
            count += 1
    jitter = _perturbation(periods[:count], MAX_PERIOD_RATIO)
    return jitter, _perturbation(amplitudes[:count], MAX_AMPLITUDE_RATIO), pulses * RATE / max(len(samples), 1)
