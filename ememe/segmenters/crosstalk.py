"""Finding where one channel holds a copy of another, and subtracting it.

Echoes come and go, so nothing is assumed beyond a window of a few seconds. In each window:

1. Peaks of the whitened cross-correlation suggest delays (GCC-PHAT; Knapp & Carter 1976).
2. At such a delay, frames whose phases agree hold the same sound. The fainter and later of the two is the copy.
3. A filter that is fitted to those frames subtracts the copy, at the strength that each frame shows.
4. What it leaves, such as a room's or a codec's part, is estimated as the channel's `remains`.

A hall scrambles the phases. Without a clear peak, copies are also found by their harmonics, and count as remains.

A frame's lead is the decibels by which it is ahead of the same sound in another channel. A copy's is negative.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from ememe.audio import RATE
from ememe.segmenters.channel import (
    AUDIBLE,
    BINS,
    HOP,
    NEAR_FLOOR,
    NORM,
    TINY,
    Channel,
    band_powers,
    in_bands,
    nearby,
    nearby_sum,
    powers_of,
    row_products,
    samples_of,
    spectra_of,
)

MOST_SOURCES = 3  # louder channels that one is compared with, so that time grows with the channels and not their pairs
TWIN_DIFFERENCE = 0.015  # of two channels' power; if their difference has less, they carry the same signal

LONGEST_DELAY = round(1.1 * RATE)  # samples
PEAKS = 2  # delays that are tried each way
LEAST_PEAK = 8.0  # standard deviations of the cross-correlation
CLEAR_PEAK = 40.0  # likewise; below it, the phases may be scrambled
LEAST_AGREEMENT = 0.3  # of the phases over 7 frames, from 0 to 1
LEAST_CORRELATION = 0.3  # of the harmonics over 41 frames; two voices reach it in 1 frame of 200
FEWEST_BLURRED = 20  # frames that must reach it
LEAST_CONTRAST = 6.0  # dB by which they must be fainter, since harmonics are also alike in double talk

HEAD_START = 8.0  # the lead that coming first gives, in full from `LONG_DELAY` on
LONG_DELAY = 240  # samples, or 5 m; the microphones of one scene lie closer
BALANCE = 2 / 3  # how much of the difference between two channels' peaks is put down to their gains

DECAY = 0.6  # of a copy's power from frame to frame, as in a room
LATE_DECAY = 0.88  # and in a hall, whose tail starts at `LATE_SHARE` of the power
LATE_SHARE = 0.1
INAUDIBLE = 0.001  # of a frame's power; so faint an echo cannot be fitted, and subtracting would only add to it
LEAST_REMAINS = 0.01  # of a subtracted copy's power


def remove_copies(channels: list[Channel]) -> None:
    """Compare each channel with the loudest ones that have a sound of their own."""
    sources: list[int] = []
    loudness = [channel.levels[channel.is_audible].sum() for channel in channels]
    for number in sorted(np.flatnonzero(loudness).tolist(), key=lambda number: -loudness[number]):
        for source in sources:
            _compare(channels[min(number, source)], channels[max(number, source)])
        sources = [each for each in [*sources, number] if channels[each].is_own().any()][:MOST_SOURCES]


def _compare(first: Channel, second: Channel) -> None:
    products = row_products(first.spectra[:, BINS], second.spectra[:, BINS].conj()).real
    total = nearby_sum(first.levels + second.levels, 1)
    noise = 3 * (first.floor[BINS] + second.floor[BINS]).sum()  # each line may add its own
    is_twin = total - 2 * np.abs(nearby_sum(products, 1)) < np.minimum(TWIN_DIFFERENCE * total + 2 * noise, total / 4)
    second.is_twin |= is_twin
    if not ((first.is_audible & ~is_twin).any() and (second.is_audible & ~is_twin).any()):
        return
    peaks = _correlation_peaks(first, second)
    for height, delay in peaks:
        if height > LEAST_PEAK:
            _Path.forward(first, second, delay, is_twin).cancel()
    if max(peaks)[0] < CLEAR_PEAK:
        for delay in _harmonic_delays(first, second):
            _Path.forward(first, second, delay, is_twin).mark_blurred()


def _correlation_peaks(first: Channel, second: Channel) -> list[tuple[float, int]]:
    """Return the height of each peak and the samples by which it puts the second channel later, the highest first."""
    size = 4096 * ((len(first.samples) + LONGEST_DELAY) // 8192 + 1)  # at half the rate
    cross = _even_spectrum(second, size) * _even_spectrum(first, size).conj()
    correlation = np.abs(np.fft.irfft(_unit(cross), norm=NORM))
    peaks = []
    for lags in (np.arange(LONGEST_DELAY // 2), -np.arange(1, LONGEST_DELAY // 2)):
        for _ in range(PEAKS):
            lag = int(lags[correlation[lags].argmax()])
            peaks.append((float(correlation[lag]), 2 * lag))
            correlation[np.arange(lag - 16, lag + 17)] = 0  # the rest of this peak
    return sorted(peaks, reverse=True)


def _even_spectrum(channel: Channel, size: int) -> np.ndarray:
    """Return the window's spectrum up to 4 kHz, with all audible frames at one level, so that a faint echo counts."""
    gains = (channel.levels + AUDIBLE * channel.floor[BINS].sum()) ** -0.5
    even = channel.spectra[:, : HOP // 2 + 1] * gains[:, None]
    even[:, : BINS.start // 2] = 0  # an offset or a hum would follow the gain
    return np.fft.rfft(samples_of(even), size, norm=NORM)


def _harmonic_delays(first: Channel, second: Channel) -> set[int]:
    """Return the samples by which the second channel's harmonics best follow the first's, and best precede them."""
    products = first.harmonics @ second.harmonics.T
    lags = range(min(len(products), LONGEST_DELAY // HOP))
    return {HOP * max(lags, key=products.trace), -HOP * max(lags, key=products.T.trace)}


@dataclass
class _Path:
    """A way that a sound may take from one channel into another."""

    source: Channel
    target: Channel
    delay: int  # samples
    is_twin: np.ndarray  # the frames in which neither is a copy, since they are the same

    @staticmethod
    def forward(first: Channel, second: Channel, delay: int, is_twin: np.ndarray) -> _Path:
        """Return the likelier way, into the later of two channels. `delay` is that of the second."""
        return _Path(first, second, delay, is_twin) if delay >= 0 else _Path(second, first, -delay, is_twin)

    def cancel(self) -> None:
        """Find the frames in which the phases of the channels agree, and subtract each where the other trails it."""
        sent = self._sent[:, BINS]
        sent_powers = powers_of(sent)
        products = self.target.phases * self.source.phases_of(sent, sent_powers).conj()
        turn = nearby_sum(products.sum(axis=0), 8)  # a line turns each frequency's phase in its own way
        agreements = (products * _unit(turn).conj()).real
        agreeing, compared = agreements.sum(axis=1), np.abs(products).sum(axis=1) + 3  # a few cells agree by chance
        is_alike = (nearby_sum(agreeing, 3) > LEAST_AGREEMENT * nearby_sum(compared, 3)) & ~self.is_twin
        # Weighed by agreement, the cells of another voice average out.
        contrasts = row_products(agreements, 10 * np.log10(sent_powers / self.target.powers))
        contrasts = nearby_sum(contrasts * is_alike, 5) / nearby_sum(agreeing * is_alike, 5).clip(min=1)
        self._cancel_where_trailing(contrasts, is_alike)
        self._back._cancel_where_trailing(*self._seen_from_source(contrasts, is_alike))

    def _cancel_where_trailing(self, contrasts: np.ndarray, is_alike: np.ndarray) -> None:
        is_copy = self._record_leads(contrasts, is_alike)
        if is_copy.any():
            sent = self._sent
            sent[is_alike & ~is_copy & (contrasts < -3)] = 0  # there it is a copy of the target's own voice
            self._subtract(sent, self._response(sent[is_copy], is_copy, contrasts[is_copy]), is_copy)

    def mark_blurred(self) -> None:
        """Find the frames in which the harmonics of the channels agree, and count those that trail as remains."""
        lag = self.delay // HOP
        sent, received = _delayed(self.source.harmonics, lag), self.target.harmonics
        norms = nearby_sum(row_products(sent, sent), 20) * nearby_sum(row_products(received, received), 20)
        is_alike = nearby_sum(row_products(sent, received), 20) > LEAST_CORRELATION * np.sqrt(norms)
        is_alike &= _delayed(self.source.is_audible, lag) & self.target.is_audible & ~self.is_twin
        if not is_alike.any():
            return
        ratios = nearby_sum(_delayed(self.source.levels, lag) + TINY, 3) / nearby_sum(self.target.levels, 3)
        contrasts = nearby_sum(10 * np.log10(ratios) * is_alike, 10) / nearby_sum(1.0 * is_alike, 10).clip(min=1)
        self._mark_where_trailing(contrasts, is_alike)
        self._back._mark_where_trailing(*self._seen_from_source(contrasts, is_alike))

    def _mark_where_trailing(self, contrasts: np.ndarray, is_alike: np.ndarray) -> None:
        is_copy = self._record_leads(contrasts, is_alike) & (contrasts - self._balance > LEAST_CONTRAST)
        if is_copy.sum() >= FEWEST_BLURRED:
            self._add_remains(_delayed(in_bands(self.source.powers), self.delay // HOP), is_copy)

    @cached_property
    def _sent(self) -> np.ndarray:
        """The source's spectra, as late as they arrive."""
        return spectra_of(_delayed(self.source.samples, self.delay))

    @property
    def _back(self) -> _Path:
        return _Path(self.target, self.source, -self.delay, self.is_twin)

    def _seen_from_source(self, contrasts: np.ndarray, is_alike: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn what comparing found for the target's frames into the same for the way back."""
        lag = -round(self.delay / HOP)
        return -_delayed(contrasts, lag), _delayed(is_alike, lag) & ~self.is_twin

    @property
    def _balance(self) -> float:
        """The decibels by which the source's gain seems higher."""
        return BALANCE * 10 * np.log10(self.source.peak / self.target.peak)

    def _record_leads(self, contrasts: np.ndarray, is_alike: np.ndarray) -> np.ndarray:
        """Turn the decibels by which the source is louder into the target's leads. Return which frames are copies."""
        leads = self._balance - contrasts - HEAD_START * np.clip(self.delay / LONG_DELAY, -1, 1)
        np.fmin(self.target.leads, leads, out=self.target.leads, where=is_alike)
        return is_alike & (leads < 0)

    def _response(self, sent: np.ndarray, is_copy: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
        """Fit the frequency response. A cell counts if its power fits its frame's contrast, so double talk does not."""
        received, sent_powers = self.target.residual[is_copy], powers_of(sent)
        found = _smoothed(powers_of(received))
        total = found + 10 ** (-contrasts[:, None] / 10) * _smoothed(sent_powers) + AUDIBLE * self.target.floor
        weights = found / total / total
        cross = (weights * received * sent.conj()).sum(axis=0)
        return nearby_sum(cross, 4) / nearby_sum((weights * sent_powers).sum(axis=0) + TINY, 4)

    def _subtract(self, sent: np.ndarray, response: np.ndarray, is_copy: np.ndarray) -> None:
        echo, received = sent * response, self.target.residual
        echo_powers = powers_of(echo[:, BINS])
        strengths = self._strengths(echo[:, BINS], echo_powers, received[:, BINS])
        # Outside the copy the source may still hold some of the target's voice, which a free strength would cancel.
        strengths = np.where(is_copy, strengths, strengths.clip(max=1.5)).clip(min=0)[:, None]
        strengths[in_bands(echo_powers).sum(axis=1) < INAUDIBLE * self.target.levels] = 0
        cancelled = received - strengths * echo
        cancelled_powers = powers_of(cancelled)
        # The source may also hold an echo of that voice, which subtracting would bring back.
        is_worse = _smoothed(cancelled_powers) > 4 * _smoothed(powers_of(received))
        self.target.set_residual(np.where(is_worse, received, cancelled))
        direct = in_bands(powers_of(response[BINS])) / in_bands(np.ones_like(response[BINS].real))
        # Speech leaves many cells empty, so that these show how well subtracting works even if both always talk.
        is_loud = is_copy[:, None] & (echo_powers > NEAR_FLOOR * self.target.floor[BINS])
        shares = cancelled_powers[:, BINS][is_loud] / echo_powers[is_loud]
        most = max(10 * np.quantile(shares, 0.25), LEAST_REMAINS) if len(shares) else LEAST_REMAINS
        self._add_remains(
            band_powers(sent) * strengths.clip(min=1) ** 2, is_copy, LEAST_REMAINS * direct, most * direct
        )

    def _strengths(self, echo: np.ndarray, echo_powers: np.ndarray, received: np.ndarray) -> np.ndarray:
        """Fit the factor by which each frame holds the echo. A cell counts less the more else it holds."""
        weights = 1 / (_smoothed(powers_of(received - echo)) + 0.1 * echo_powers + self.target.floor[BINS])
        found = row_products(weights, (received * echo.conj()).real)
        return nearby_sum(found, 1) / nearby_sum(row_products(weights, echo_powers), 1)

    def _add_remains(
        self, sent: np.ndarray, is_copy: np.ndarray, least: ArrayLike = 0, most: ArrayLike = np.inf
    ) -> None:
        """Estimate what is left of a copy, from the source's band powers and the gains that the copy's frames show."""
        direct = nearby(np.maximum, sent, 1)
        lasting = np.maximum(_decayed(direct, DECAY), LATE_SHARE * _decayed(direct, LATE_DECAY))
        left = band_powers(self.target.residual[is_copy]) - in_bands(self.target.floor[BINS])
        # The higher gains may be double talk, so a multiple of a lower one stands for them.
        gains = 3 * np.quantile(left / lasting[is_copy], 0.4, axis=0)
        np.maximum(self.target.remains, gains.clip(least, most) * lasting, out=self.target.remains)


def _delayed(values: np.ndarray, rows: int) -> np.ndarray:
    """Move values later, or earlier for a negative number, and fill up with zeros."""
    zeros = np.zeros_like(values[: abs(rows)])
    return np.concatenate([zeros, values[: len(values) - len(zeros)]] if rows >= 0 else [values[-rows:], zeros])


def _decayed(powers: np.ndarray, decay: float) -> np.ndarray:
    """Let each power ring on, falling by the factor `decay` in each frame, until a greater one follows."""
    fall = -np.log(decay) * np.arange(len(powers))[:, None]
    return np.exp(np.maximum.accumulate(np.log(powers + TINY) + fall) - fall)


def _smoothed(powers: np.ndarray) -> np.ndarray:
    """Add the neighbouring bins to each."""
    return nearby_sum(powers.T, 1).T


def _unit(spectrum: np.ndarray) -> np.ndarray:
    return spectrum * (1 / np.sqrt(powers_of(spectrum)))
