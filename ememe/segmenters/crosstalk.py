"""Finding where one channel holds a copy of another, and taking the copy out.

Echoes come and go, so nothing is assumed beyond a window of a few seconds. In each window:

1. Peaks of the whitened cross-correlation suggest delays (GCC-PHAT; Knapp & Carter 1976).
2. At such a delay, frames whose phases agree hold the same sound. The fainter and later of the two is the copy.
3. A filter that is fitted to those frames subtracts the copy, at the strength that each frame shows.
4. Where nothing is left but the copy's remains, such as a room's or a codec's, the channel's background replaces them.

A frame's lead is the decibels by which it is ahead of the same sound in another channel. A copy's is negative.
"""

from functools import cached_property
from typing import Final

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ememe.audio import RATE

HOP = 320  # samples between frames, which are twice as long
FRAMES_PER_SECOND = RATE // HOP
BINS = slice(8, 136)  # of a frame's spectrum: 200 to 3400 Hz, which a telephone passes
BANDS = 4  # equal parts of those
TINY = 1e-18
NORM: Final = "ortho"  # with numpy's default, a transform of float32 takes several times as long

AUDIBLE = 10.0  # times the power of the background
MOST_SOURCES = 3  # louder channels that one is compared with, so that time grows with the channels and not their pairs
TWIN_DIFFERENCE = 0.015  # of two channels' power; if their difference has less, they carry the same signal

LONGEST_DELAY = round(1.1 * RATE)  # samples
PEAKS = 2  # delays that are tried each way
LEAST_PEAK = 8.0  # standard deviations of the cross-correlation
LEAST_AGREEMENT = 0.3  # of the phases, from 0 to 1

NO_COPY = 30.0  # the lead of a sound that no other channel holds
HEAD_START = 8.0  # the lead that coming first gives, in full from `LONG_DELAY` on
LONG_DELAY = RATE // 20  # samples; longer than between two microphones of one scene
BALANCE = 2 / 3  # how much of the difference between two channels' peaks is put down to their gains

MARGIN = 5.0  # times the power of remains and background, beyond which a sound is the channel's own
DECAY = 0.6  # of power from frame to frame, as in a room
TAIL = 12  # frames
HANGOVER = 8  # frames that stay open around a channel's own sound, for its soft starts and ends
CLEAR_PEAK=40;QB=.75;LEAST_CORRELATION=.3;TR=20;CR=10;MINF=20;AR=3;W=4;KF=4;QF=3;CL=4;K2=2;Q=.4;LO=.01;HI=10;SH=.1

_TAPER = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
# Spectra of white noise that has a power of 1 in each bin, once its frames are overlapped and analysed again.
_NOISE = np.fft.rfft(np.random.default_rng(0).normal(size=(256, 2 * HOP)) * np.sqrt(_TAPER / (_TAPER @ _TAPER)))
_BAND_OF_BIN = ((np.arange(HOP + 1) - BINS.start) * BANDS // (BINS.stop - BINS.start)).clip(0, BANDS - 1)


class Channel:
    """One channel of a window. Frame `i` is centred on sample `i * HOP`."""

    def __init__(self, samples: np.ndarray, floor: np.ndarray | None, peak: float) -> None:
        """Take the background's power spectrum and the `peak_power` so far. The window may lower one and raise one."""
        self.samples = samples
        self.spectra = _spectra(samples)
        self.powers = _powers(self.spectra[:, BINS])
        self.levels = self.powers.sum(axis=1)
        self.floor = _lowered_floor(floor, self.spectra, self.levels)
        self.peak = max(peak, peak_power(samples))
        self.is_audible = self.levels > AUDIBLE * self.floor[BINS].sum()
        # What comparing it with other channels finds:
        self.leads = np.full(len(self.levels), NO_COPY, np.float32)
        self.is_twin = np.zeros(len(self.levels), bool)  # a channel before it carries the same signal
        self.residual = self.spectra  # less the copies
        self.remains = np.zeros((len(self.levels), BANDS), np.float32)  # the power that they still leave

    @cached_property
    def whitened(self) -> np.ndarray:
        """The whole window's spectrum up to 4 kHz, with all audible times and all frequencies at the same weight."""
        gains = (self.levels + AUDIBLE * self.floor[BINS].sum()) ** -0.5
        even = self.samples * gains.repeat(HOP)[HOP // 2 :][: len(self.samples)]
        size = 8192 * ((len(even) + LONGEST_DELAY) // 8192 + 1)
        spectrum = np.fft.rfft(even, size, norm=NORM)[: size // 4 + 1]
        return _unit(spectrum)

    @cached_property
    def phases(self) -> np.ndarray:
        return _phases(self.spectra[:, BINS], self.powers, self.floor[BINS])

    @cached_property
    def harmonics(self) -> np.ndarray:
        """The log spectra's fine structure, which a room or a codec keeps even where it scrambles the phases."""
        logs = np.log(_nearby_sum(self.powers + AUDIBLE * self.floor[BINS], 2))
        logs -= _nearby_mean(logs.T, 6).T
        return logs - _nearby_mean(logs, 12)

    def is_own(self) -> np.ndarray:
        """Tell which frames have a sound that no copy explains."""
        is_own = self.is_audible
        if self.remains.any():
            powers = _band_powers(self.residual)
            unexplained = (powers - MARGIN * (self.remains + _in_bands(self.floor[BINS]))).clip(min=0).sum(axis=1)
            is_own = unexplained > SH * np.maximum(powers.sum(axis=1), self.levels)
        return nearby_max(~nearby_max(~is_own | self.is_twin, 1), 1)  # a frame or two are no syllable

    def cleaned(self, is_own: np.ndarray, frames: slice, random: np.random.Generator) -> np.ndarray:
        """Return the samples from the first of some frames to the last, without the copies."""
        has_copy = (self.is_twin & self.is_audible) | (self.remains > _in_bands(self.floor[BINS]) / 2).any(axis=1)
        has_copy = nearby_max(has_copy, HANGOVER)
        if not has_copy[frames].any():
            return self.samples[frames.start * HOP : (frames.stop - 1) * HOP]
        kept = (1 - K2 * self.remains / _band_powers(self.residual)).clip(min=0)
        kept[~nearby_max(~nearby_max(is_own, CL), CL)] = 1  # with the short gaps in it
        kept[has_copy & ~nearby_max(is_own, HANGOVER)] = 0
        spectra = self.residual[frames]
        kept = np.where(_powers(spectra) < KF * self.floor, 1, kept[frames, _BAND_OF_BIN])
        # After true silence, the channel's hiss would sound like an event.
        noise = _NOISE[random.integers(len(_NOISE), size=len(spectra))].astype(np.complex64) * np.sqrt((1 - kept) * self.floor)
        pieces = np.fft.irfft(np.sqrt(kept) * spectra + noise, norm=NORM)
        samples = (pieces[:-1, HOP:] + pieces[1:, :HOP]).ravel()[: len(self.samples) - frames.start * HOP]
        return np.where(np.abs(samples) < 1e-7, 0, samples)  # digital silence stays so


def peak_power(samples: np.ndarray) -> float:
    """Return the power of the loudest tenth of a second."""
    pieces = np.pad(samples, (0, -len(samples) % (RATE // 10))).reshape(-1, RATE // 10)
    return float(pieces.var(axis=1).max()) + TINY


def remove_copies(channels: list[Channel]) -> None:
    """Compare each channel with the loudest ones that have a sound of their own."""
    sources: list[int] = []
    loudness = [channel.levels[channel.is_audible].sum() for channel in channels]
    for number in sorted(np.flatnonzero(loudness), key=lambda number: -loudness[number]):
        for source in sources:
            _compare(channels[min(number, source)], channels[max(number, source)])
        sources = [each for each in [*sources, number] if channels[each].is_own().any()][:MOST_SOURCES]


def _compare(first: Channel, second: Channel) -> None:
    products = np.einsum("ij,ij->i", first.spectra[:, BINS], second.spectra[:, BINS].conj()).real
    total = _nearby_sum(first.levels + second.levels, 1)
    is_twin = total - 2 * np.abs(_nearby_sum(products, 1)) < TWIN_DIFFERENCE * total
    second.is_twin |= is_twin
    if (first.is_audible & ~is_twin).any() and (second.is_audible & ~is_twin).any():
        peaks = _delays(first, second)
        for _, delay in peaks:
            _remove_copy(first, second, delay, is_twin)
            _remove_copy(second, first, -delay, is_twin)
        for lag in _blurred_lags(first, second) if not peaks or peaks[0][0] < CLEAR_PEAK else ():
            _mark_blurred_copy(first, second, lag, is_twin)
            _mark_blurred_copy(second, first, -lag, is_twin)


def _delays(first: Channel, second: Channel) -> list[int]:
    """Return the samples by which a sound may come later in the second channel, the likeliest first."""
    correlation = np.abs(np.fft.irfft(second.whitened * first.whitened.conj(), norm=NORM))  # at half the rate
    peaks = []
    for lags in (np.arange(LONGEST_DELAY // 2), -np.arange(1, LONGEST_DELAY // 2)):
        for _ in range(PEAKS):
            lag = int(lags[correlation[lags].argmax()])
            peaks.append((correlation[lag], 2 * lag))
            correlation[np.arange(lag - 16, lag + 17)] = 0  # the rest of this peak
    return [(height, delay) for height, delay in sorted(peaks, reverse=True) if height > LEAST_PEAK]


def _remove_copy(source: Channel, target: Channel, delay: int, is_twin: np.ndarray) -> None:
    """Find the target's frames that sound as the source did `delay` samples before, and clean those that trail it."""
    sent = _spectra(_delayed(source.samples, delay))
    sent_powers = _powers(sent[:, BINS])
    products = target.phases * _phases(sent[:, BINS], sent_powers, source.floor[BINS]).conj()
    turn = _nearby_sum(products.sum(axis=0), 8)  # a line turns each frequency's phase in its own way
    agreements = (products * _unit(turn).conj()).real
    agreeing, compared = agreements.sum(axis=1), np.abs(products).sum(axis=1) + 3  # a few cells agree by chance
    is_alike = (_nearby_sum(agreeing, AR) > LEAST_AGREEMENT * _nearby_sum(compared, AR)) & ~is_twin
    # Weighed by agreement, the cells of another voice average out.
    contrasts = np.einsum("ij,ij->i", agreements, 10 * np.log10(sent_powers / target.powers))
    contrasts = _nearby_sum(contrasts * is_alike, 5) / _nearby_sum(agreeing * is_alike, 5).clip(min=1)
    is_copy = _record_leads(source, target, delay, contrasts, is_alike)
    if is_copy.any():
        response = _response(sent[is_copy], target.residual[is_copy], 10 ** (-contrasts[is_copy] / 10), target.floor)
        _subtract(sent, response, target, is_copy)


def _response(sent: np.ndarray, received: np.ndarray, gains: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Fit the line's frequency response. Cells count if their power fits their frame's gain, so double talk does not."""
    sent_powers = _powers(sent)
    found, expected = _smoothed(_powers(received)), gains[:, None] * _smoothed(sent_powers)
    total = found + expected + AUDIBLE * floor
    weights = found / total / total
    cross = (weights * received * sent.conj()).sum(axis=0)
    return _nearby_sum(cross, 4) / _nearby_sum((weights * sent_powers).sum(axis=0), 4)


def _subtract(sent: np.ndarray, response: np.ndarray, target: Channel, is_copy: np.ndarray) -> None:
    """Subtract the echo of `sent` from the target, and estimate what remains of it."""
    echo = sent * response
    received, expected = target.residual[:, BINS], echo[:, BINS]
    weights = 1 / (_smoothed(_powers(received - expected)) + 0.1 * _powers(expected) + target.floor[BINS])
    found = _nearby_sum((weights * (received * expected.conj()).real).sum(axis=1), 1)
    strengths = found / _nearby_sum((weights * _powers(expected)).sum(axis=1), 1)
    # In other frames the source may hold the target's own voice, which a free strength would cancel.
    strengths = np.where(is_copy, strengths, strengths.clip(max=1.5)).clip(min=0)[:, None]
    cancelled = target.residual - strengths * echo
    # The source may hold an echo of the target, which subtracting would bring back.
    is_worse = _smoothed(_powers(cancelled)) > W * _smoothed(_powers(target.residual))
    target.residual = np.where(is_worse, target.residual, cancelled)
    target.floor = _lowered_floor(target.floor, target.residual, _band_powers(target.residual).sum(axis=1))
    least = LO * _powers(response[BINS]).reshape(BANDS, -1).mean(axis=1)
    _add_remains(_band_powers(sent) * strengths.clip(min=1) ** 2, target, is_copy, least)


def _blurred_lags(first: Channel, second: Channel) -> set[int]:
    """Return the frames by which the harmonics of one channel best follow those of the other, each way."""
    products = first.harmonics @ second.harmonics.T
    lags = range(min(len(products), LONGEST_DELAY // HOP))
    return {max(lags, key=products.trace), -max(lags, key=products.T.trace)}


def _mark_blurred_copy(source: Channel, target: Channel, lag: int, is_twin: np.ndarray) -> None:
    """Find the target's frames with the harmonics that the source had `lag` frames before. Nothing can be subtracted."""
    sent, received = _delayed(source.harmonics, lag), target.harmonics
    shared, *sizes = (_nearby_sum(np.einsum("ij,ij->i", *pair), TR) for pair in [(sent, received), (sent, sent), (received, received)])
    is_alike = (shared > LEAST_CORRELATION * np.sqrt(sizes[0] * sizes[1])) & target.is_audible & _delayed(source.is_audible, lag) & ~is_twin
    if is_alike.any():
        ratios = np.log10(_nearby_sum(_delayed(source.levels, lag) + TINY, 3) / _nearby_sum(target.levels, 3))
        contrasts = 10 * _nearby_sum(ratios * is_alike, CR) / _nearby_sum(is_alike * np.float32(1), CR).clip(min=1)
        is_copy = _record_leads(source, target, lag * HOP, contrasts, is_alike)
        if is_copy.sum() >= MINF:
            _add_remains(_delayed(_in_bands(source.powers), lag), target, is_copy, 0, QB)


def _record_leads(source: Channel, target: Channel, delay: int, contrasts: np.ndarray, is_alike: np.ndarray) -> np.ndarray:
    """Turn the decibels by which the source is louder into the target's leads. Return which frames are copies."""
    balance = BALANCE * 10 * np.log10(source.peak / target.peak)
    leads = balance - contrasts - HEAD_START * np.clip(delay / LONG_DELAY, -1, 1)
    np.minimum(target.leads, leads, out=target.leads, where=is_alike)
    return is_alike & (leads < 0)


def _add_remains(sent_powers: np.ndarray, target: Channel, is_copy: np.ndarray, least: np.ndarray | float, q=None) -> None:
    """Estimate the power that is left of a copy in each frame, from the gain that the copy's own frames show."""
    lasting = _with_tail(sent_powers)
    left = _band_powers(target.residual[is_copy]) - _in_bands(target.floor[BINS])
    # The higher ratios may be double talk, so a low one stands for all.
    gains = QF * np.quantile(left / lasting[is_copy], q or Q, axis=0)
    np.maximum(target.remains, gains.clip(min=least) * lasting, out=target.remains)


def _delayed(values: np.ndarray, rows: int) -> np.ndarray:
    """Move values later, or earlier for a negative number, and fill up with zeros."""
    moved = np.roll(values, rows, axis=0)
    moved[slice(rows) if rows >= 0 else slice(rows, None)] = 0
    return moved


def _spectra(samples: np.ndarray) -> np.ndarray:
    padded = np.pad(samples, (HOP, HOP + -len(samples) % HOP))
    return np.fft.rfft(sliding_window_view(padded, 2 * HOP)[::HOP] * _TAPER, norm=NORM)


def _powers(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2 + np.float32(TINY)


def _unit(spectra: np.ndarray) -> np.ndarray:
    return spectra * (1 / np.sqrt(_powers(spectra)))


def _band_powers(spectra: np.ndarray) -> np.ndarray:
    return _in_bands(_powers(spectra[:, BINS]))


def _in_bands(powers: np.ndarray) -> np.ndarray:
    return powers.reshape(*powers.shape[:-1], BANDS, -1).sum(axis=-1)


def _phases(spectra: np.ndarray, powers: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Scale each cell to a magnitude of 1, or towards 0 near the background."""
    return spectra * ((1 - KF * floor / powers).clip(min=0) / np.sqrt(powers))


def _lowered_floor(floor: np.ndarray | None, spectra: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the mean power spectrum of the quietest frames, unless `floor` is lower."""
    found = _powers(spectra[np.argsort(levels, kind="stable")[: len(levels) // 20 + 1]]).mean(axis=0)
    return found if floor is None or found[BINS].sum() < floor[BINS].sum() else floor


def _with_tail(powers: np.ndarray) -> np.ndarray:
    direct = nearby_max(powers, 1)
    total = direct.copy()
    for age in range(1, TAIL):
        np.maximum(total[age:], DECAY**age * direct[:-age], out=total[age:])
    return total


def _smoothed(powers: np.ndarray) -> np.ndarray:
    return _nearby_sum(powers.T, 1).T


def _nearby_mean(values: np.ndarray, reach: int) -> np.ndarray:
    return _nearby_sum(values, reach) / _nearby_sum(np.ones_like(values[:, :1]), reach)


def _nearby_sum(values: np.ndarray, reach: int) -> np.ndarray:
    return _nearby(np.add, values, reach)


def nearby_max(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the largest value within `reach` rows of each row. Truth values are so widened."""
    return _nearby(np.maximum, values, reach)


def _nearby(combine: np.ufunc, values: np.ndarray, reach: int) -> np.ndarray:
    result = values.copy("K")
    for shift in range(1, reach + 1):
        combine(result[shift:], values[:-shift], out=result[shift:])
        combine(result[:-shift], values[shift:], out=result[:-shift])
    return result
