"""A few seconds of one channel as spectra: its background, its own sound, and its samples without others' copies."""

from functools import cache, cached_property
from typing import Final

import numpy as np

from ememe.audio import RATE

HOP = 320  # samples between frames, which are twice as long
FRAMES_PER_SECOND = RATE // HOP
BINS = slice(8, 136)  # of a frame's spectrum: 200 to 3400 Hz, which a telephone passes
BANDS = 4  # equal parts of those
NORM: Final = "ortho"  # with numpy's default, a transform of float32 takes several times as long
TINY = 1e-18

AUDIBLE = 10.0  # times the background's power, for a frame
NEAR_FLOOR = 4.0  # times the background's power, which a single cell of it seldom exceeds
FAINT = 0.003  # times `peak_power`, for a cell; that is 45 dB below the peak's frame
MARGIN = 5.0  # times the power of remains and background, beyond which a sound is the channel's own
OWN_SHARE = 0.15  # of a frame's power, that must lie beyond that
HANGOVER = 8  # frames that stay open around a channel's own sound, for its soft starts and ends

_TAPER = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
_BAND_OF_BIN = ((np.arange(HOP + 1) - BINS.start) * BANDS // (BINS.stop - BINS.start)).clip(0, BANDS - 1)


class Channel:
    """One channel of a window. Frame `i` is centred on sample `i * HOP`."""

    def __init__(self, samples: np.ndarray, floor: np.ndarray | None, peak: float) -> None:
        """Take the background's power spectrum and the `peak_power`, as far as they are known from before."""
        self.samples = samples
        self.spectra = spectra_of(samples)
        self.powers = powers_of(self.spectra[:, BINS])
        self.levels = self.powers.sum(axis=1)
        self.floor = _lowered_floor(floor, self.spectra, self.levels)
        self.peak = max(peak, peak_power(samples))
        self.is_audible = self.levels > AUDIBLE * self.floor[BINS].sum()
        # What comparing it with other channels finds:
        self.leads = np.full(len(self.levels), np.nan, np.float32)  # where another holds the same sound
        self.is_twin = np.zeros(len(self.levels), bool)  # a channel before it carries the very same signal
        self.residual = self.spectra  # less the copies
        self.remains = np.zeros((len(self.levels), BANDS), np.float32)  # the power that they still leave

    @cached_property
    def phases(self) -> np.ndarray:
        return self.phases_of(self.spectra[:, BINS], self.powers)

    def phases_of(self, spectra: np.ndarray, powers: np.ndarray) -> np.ndarray:
        """Scale each cell to a magnitude of 1, or towards 0 near the background."""
        return spectra * ((1 - NEAR_FLOOR * self.floor[BINS] / powers).clip(min=0) / np.sqrt(powers))

    @cached_property
    def harmonics(self) -> np.ndarray:
        """The fine structure of the log spectra, less what is steady in it."""
        logs = np.log(nearby_sum(self.powers + AUDIBLE * self.floor[BINS], 2))
        logs = logs @ _fine_structure()
        return logs - _nearby_mean(logs, 12)

    def set_residual(self, residual: np.ndarray) -> None:
        """Take the spectra less one more copy, which may have hidden the background."""
        self.residual = residual
        self.floor = _lowered_floor(self.floor, residual, band_powers(residual).sum(axis=1))

    def is_own(self) -> np.ndarray:
        """Tell which frames have a sound that no copy explains."""
        is_own = self.is_audible
        if self.remains.any():
            powers = band_powers(self.residual)
            unexplained = (powers - MARGIN * (self.remains + in_bands(self.floor[BINS]))).clip(min=0)
            is_own = unexplained.sum(axis=1) > OWN_SHARE * np.maximum(powers.sum(axis=1), self.levels)
        return ~_with_gaps_closed(~is_own | self.is_twin, 1)  # a frame or two are no syllable

    def cleaned(self, is_own: np.ndarray, start: int, stop: int, random: np.random.Generator) -> np.ndarray:
        """Return the samples from a frame's centre on, with the background in place of the copies' remains.

        Silence would not do, since the channel's hiss would then sound like an event.
        """
        frames = slice(start // HOP, -(-stop // HOP) + 1)
        has_remains = (self.remains > in_bands(self.floor[BINS]) / 2).any(axis=1)
        has_copy = widened(has_remains | (self.is_twin & self.is_audible), HANGOVER)
        if not has_copy[frames].any():
            return self.samples[start:stop]
        kept = (1 - 2 * self.remains / band_powers(self.residual)).clip(min=0)  # shares of power
        kept[_with_gaps_closed(is_own, 4)] = 1
        kept[has_copy & ~widened(is_own, HANGOVER)] = 0
        kept = np.where(self._is_background()[frames], 1, kept[frames, _BAND_OF_BIN])
        noise = random.choice(_white_noise(), len(kept)) * np.sqrt((1 - kept) * self.floor)
        samples = samples_of(np.sqrt(kept) * self.residual[frames] + noise)[: stop - start]
        return np.where(np.abs(samples) < 1e-7, 0, samples)  # digital silence stays so

    def _is_background(self) -> np.ndarray:
        """Tell which cells are near the floor, or a faint and steady tone. A held vowel is steady too, but louder."""
        powers = powers_of(self.residual)
        is_steady = nearby(np.maximum, powers, 8) < 10 * nearby(np.minimum, powers, 8)
        return (is_steady & (powers < FAINT * self.peak)) | (powers < NEAR_FLOOR * self.floor)


def peak_power(samples: np.ndarray) -> float:
    """Return the power of the loudest tenth of a second."""
    pieces = _padded(samples, 0, -len(samples) % (RATE // 10)).reshape(-1, RATE // 10)
    pieces -= pieces.mean(axis=1, keepdims=True)
    return float(row_products(pieces, pieces).max()) / (RATE // 10) + TINY


def spectra_of(samples: np.ndarray) -> np.ndarray:
    halves = _padded(samples, HOP, HOP + -len(samples) % HOP).reshape(-1, HOP)
    frames = np.concatenate([halves[:-1], halves[1:]], axis=1)
    frames *= _TAPER
    return np.fft.rfft(frames, norm=NORM)


def samples_of(spectra: np.ndarray) -> np.ndarray:
    """Undo `spectra_of`. Fewer bins give a lower rate."""
    firsts, seconds = np.hsplit(np.fft.irfft(spectra, norm=NORM), 2)
    return (seconds[:-1] + firsts[1:]).ravel()


def _padded(samples: np.ndarray, before: int, after: int) -> np.ndarray:
    return np.concatenate([np.zeros(before, samples.dtype), samples, np.zeros(after, samples.dtype)])


def row_products(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", one, other)


def powers_of(spectra: np.ndarray) -> np.ndarray:
    return np.abs(spectra) ** 2 + np.float32(TINY)


def band_powers(spectra: np.ndarray) -> np.ndarray:
    return in_bands(powers_of(spectra[:, BINS]))


def in_bands(powers: np.ndarray) -> np.ndarray:
    """Sum the powers of the `BINS` in each band."""
    return np.einsum("...i->...", powers.reshape(*powers.shape[:-1], BANDS, -1))  # `sum` is slow on short rows


def _lowered_floor(floor: np.ndarray | None, spectra: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Return the mean power spectrum of the quietest frames, unless `floor` is lower."""
    found = powers_of(spectra[np.argsort(levels, kind="stable")[: len(levels) // 20 + 1]]).mean(axis=0)
    return found if floor is None or found[BINS].sum() < floor[BINS].sum() else floor


@cache
def _fine_structure() -> np.ndarray:
    """Return the matrix that takes from each of the `BINS` the mean of those near it."""
    identity = np.eye(BINS.stop - BINS.start, dtype=np.float32)
    return (identity - _nearby_mean(identity, 6)).T


@cache
def _white_noise() -> np.ndarray:
    """Return spectra to choose from, whose overlapped frames give a noise with a power of 1 in each bin."""
    samples = np.random.default_rng(0).standard_normal((256, 2 * HOP), np.float32)
    return np.fft.rfft(samples * np.sqrt(_TAPER / np.mean(_TAPER**2)), norm=NORM)


def nearby(combine: np.ufunc, values: np.ndarray, reach: int) -> np.ndarray:
    """Combine each row with those within `reach` rows of it."""
    result = values.copy("K")
    for shift in range(1, reach + 1):
        combine(result[shift:], values[:-shift], out=result[shift:])
        combine(result[:-shift], values[shift:], out=result[:-shift])
    return result


def nearby_sum(values: np.ndarray, reach: int) -> np.ndarray:
    if values.ndim > 1:
        return nearby(np.add, values, reach)
    return np.convolve(values, np.ones(2 * reach + 1, values.dtype))[reach : reach + len(values)]


def _nearby_mean(values: np.ndarray, reach: int) -> np.ndarray:
    return nearby_sum(values, reach) / nearby_sum(np.ones_like(values[:, 0]), reach)[:, None]


def widened(is_on: np.ndarray, reach: int) -> np.ndarray:
    return nearby_sum(is_on, reach)  # of booleans, a sum is their "or"


def _with_gaps_closed(is_on: np.ndarray, reach: int) -> np.ndarray:
    """Turn on the runs of up to twice `reach` frames that are off."""
    return ~widened(~widened(is_on, reach), reach)
