"""F0 and harmonics-to-noise ratio of single 50 ms windows, by autocorrelation (after Boersma 1993)."""

from functools import cache

import numpy as np
import torch

from ememe.audio import RATE
from ememe.frontend.cepstrum import power_spectrum
from ememe.kernels import kernel
from ememe.pretrained.device import on_device, on_host

WINDOW = 800
DECIMATION = 4  # the harmonics under 1.3 kHz carry the period, at a quarter of the cost
TAPS = 32
LOW_WINDOW = (WINDOW - TAPS) // DECIMATION
LOW_FFT_SIZE = 256
MIN_F0, MAX_F0 = 60.0, 500.0
OCTAVE_COST = 0.04  # a multiple of the period correlates as well as the period itself
MAX_HNR = 40.0
MIN_HNR = -10.0

_LAGS = 7.0 + 0.5 * np.arange(128)  # in decimated samples
_LAG_COST = (OCTAVE_COST * np.log2(_LAGS)).astype(np.float32)
_TAPER = np.hanning(LOW_WINDOW + 2)[1:-1].astype(np.float32)
_LOWPASS = (np.sinc((np.arange(TAPS) - (TAPS - 1) / 2) * 2 * 1100 / RATE) * np.hamming(TAPS)).astype(np.float32)


@kernel(fastmath={"contract"})
def decimate(signal: np.ndarray) -> np.ndarray:
    """Sample n depends on signal[4n : 4n + TAPS] alone."""
    out = np.zeros((len(signal) - TAPS) // DECIMATION + 1, np.float32)
    reach = TAPS // DECIMATION
    phase = np.empty(1024 + reach, np.float32)
    for start in range(0, len(out), 1024):
        piece, source = out[start : start + 1024], signal[start * DECIMATION :]
        for shift in range(DECIMATION):
            for i in range(len(piece) + reach - 1):
                phase[i] = source[i * DECIMATION + shift]
            for tap in range(reach):
                weight, shifted = _LOWPASS[tap * DECIMATION + shift], phase[tap:]
                for i in range(len(piece)):
                    piece[i] += weight * shifted[i]
    return out


@kernel(fastmath={"reassoc", "contract"})
def _cut_low_windows(low: np.ndarray, offsets: np.ndarray, block: np.ndarray) -> None:
    for row, offset in enumerate(offsets):
        frame, out = low[offset // DECIMATION :], block[row]
        mean = np.float32(0)
        for i in range(LOW_WINDOW):
            mean += frame[i]
        mean /= np.float32(LOW_WINDOW)
        for i in range(LOW_WINDOW):
            out[i] = (frame[i] - mean) * _TAPER[i]


@cache
def _lag_matrix() -> torch.Tensor:
    """Turns a power spectrum into the autocorrelation at `_LAGS`, freed of the taper's own. Column 0 is lag 0."""
    lags = np.concatenate([[0], _LAGS[1:]])
    cosines = np.cos(2 * np.pi * np.outer(np.arange(LOW_FFT_SIZE // 2), lags) / LOW_FFT_SIZE)
    cosines[1:] *= 2
    return on_device(cosines / (np.abs(np.fft.rfft(_TAPER, LOW_FFT_SIZE)[:-1]) ** 2 @ cosines))


@kernel(error_model="numpy")
def parabola_peak(left: float, middle: float, right: float) -> tuple[float, float]:
    """Offset (within one step) and height of the top of a parabola through three points."""
    curve = left - 2 * middle + right
    offset = min(1.0, max(-1.0, 0.5 * (left - right) / curve)) if curve < 0 else 0.0
    return offset, middle + offset * (0.5 * (right - left) + 0.5 * curve * offset)


@kernel(fastmath={"reassoc", "contract"}, error_model="numpy")
def correlation(a: np.ndarray, b: np.ndarray) -> float:
    """Pearson's, of `a` and as many samples of `b`."""
    sum_a = sum_b = aa = bb = ab = np.float32(0)
    for i in range(len(a)):
        sum_a += a[i]
        sum_b += b[i]
        aa += a[i] * a[i]
        bb += b[i] * b[i]
        ab += a[i] * b[i]
    spread = (aa - sum_a * sum_a / len(a)) * (bb - sum_b * sum_b / len(a))
    return (ab - sum_a * sum_b / len(a)) / np.sqrt(spread) if spread > 1e-30 else 0.0


@kernel(error_model="numpy")
def _best_periods(autocorrelation: np.ndarray, signal: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    found = np.zeros((len(offsets), 3), np.float32)
    for row, offset in enumerate(offsets):
        values = autocorrelation[row]
        best = period = strength = 0.0
        floor = np.float32(0.2) * values[0]
        for i in range(2, len(_LAGS) - 1):
            if (values[i] > floor) & (values[i] > values[i - 1]) & (values[i] >= values[i + 1]):
                shift, height = parabola_peak(values[i - 1], values[i], values[i + 1])
                height /= values[0]
                height = min(height, 1 / height)  # above 1 is an artefact of dividing by the taper
                lag = (_LAGS[i] + 0.5 * shift) * DECIMATION
                if height - _LAG_COST[i] > best and RATE / MAX_F0 <= lag <= RATE / MIN_F0:
                    best, period, strength = height - _LAG_COST[i], lag, height
        found[row, 2] = MIN_HNR
        if period:  # the noise lies mostly above the decimated band, so HNR looks at the full one
            lag = int(period + 0.5)
            start = offset + WINDOW // 4 - lag // 2
            first, later = signal[start : start + WINDOW // 2], signal[start + lag - 1 :]
            around = correlation(first, later), correlation(first, later[1:]), correlation(first, later[2:])
            share = min(max(parabola_peak(*around)[1], 1e-6), 1 - 1e-6)
            hnr = min(max(10 * np.log10(share / (1 - share)), MIN_HNR), MAX_HNR)
            found[row, 0], found[row, 1], found[row, 2] = RATE / period, strength, hnr
    return found


def periodicity(signal: np.ndarray, low: np.ndarray, offsets: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Columns: the best F0 candidate in Hz, its strength from 0 to 1, and HNR in dB."""
    _cut_low_windows(low, offsets, block)
    return _best_periods(on_host(power_spectrum(block)[:, :-1] @ _lag_matrix()), signal, offsets)
