"""What one channel's speaker leaves in another: measuring it, telling when it is all there is, and subtracting it.

A contrast is the decibels by which one channel exceeds another. Unequal gains raise the contrast one way as much as
they lower it the other way. So the sum of both ways, the separation, is about 0 for one scene and large for a call.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.recordings import View

FRAME = 320  # samples
FRAMES_PER_SECOND = RATE // FRAME
BAND_EDGES = (200, 500, 1000, 2000, 3400)  # Hz; a telephone passes these
TINY = 1e-12
_WINDOW = np.hanning(FRAME).astype(np.float32)

# Telling crosstalk from a channel's own sound
LEAST_SEPARATION = 12.0  # dB; crosstalk at -10 dB both ways gives nearly 20
LEAST_CONTRAST = 8.0  # dB at which the fainter channel may be crosstalk, though its own speaker has not spoken yet
LEAST_EVIDENCE = 8  # frames that must show a contrast
AUDIBLE = 10.0  # dB above the noise floor
REACH = 15  # frames by which one channel of a scene may be delayed
LAGS = range(-REACH, 31)  # frames from a sound to its crosstalk
MOST_FITTED = 3000  # frames that a leak is estimated from
MARGIN = 5.0  # times the expected power of crosstalk and noise, beyond which a sound is the channel's own
DECAY = 0.6  # of power from frame to frame, as in a room's echo
ECHO = 12  # frames
HANGOVER = 8  # frames that stay open around a channel's own sound, for its soft starts and ends

# Subtracting it
FILTER_LENGTH = 25 * FRAME  # samples of a block, and of the filter, which must hold a room's first echoes
LEAD = 2 * FRAME  # taps before the estimated lag, which may be a frame off
FEWEST_BLOCKS = 4
MOST_BLOCKS = 200


def band_powers(samples: np.ndarray) -> np.ndarray:
    """Return a row for each frame and a column for each band. The last frame is filled up with silence."""
    frames = np.pad(samples, (0, -len(samples) % FRAME)).reshape(-1, FRAME)
    bins = np.array(BAND_EDGES) * FRAME // RATE
    spectra = np.abs(np.fft.rfft(frames * _WINDOW)[:, : bins[-1]]) ** 2
    return np.add.reduceat(spectra, bins[:-1], axis=1) + np.float32(TINY)


def channel_powers(audio: Audio) -> list[np.ndarray]:
    """Return the `band_powers` of each channel."""
    channels = [View(audio, channel) for channel in range(audio.channels)]
    return [np.vstack([band_powers(block) for block in read_blocks(channel)]) for channel in channels]


def decibels(powers: np.ndarray) -> np.ndarray:
    """Return each frame's level over all bands."""
    return 10 * np.log10(powers.sum(axis=1))


def delayed(values: np.ndarray, frames: int) -> np.ndarray:
    """Move values later in time, or earlier for a negative number. The ends repeat."""
    return values[np.clip(np.arange(len(values)) - frames, 0, len(values) - 1)]


def nearby_max(values: np.ndarray, reach: int) -> np.ndarray:
    """Return the largest value within `reach` frames of each frame. Truth values are so widened."""
    padded = np.pad(values, [(reach, reach)] + [(0, 0)] * (values.ndim - 1), mode="edge")
    largest = padded[: len(values)].copy()
    for shift in range(1, 2 * reach + 1):
        np.maximum(largest, padded[shift : shift + len(values)], out=largest)
    return largest


def frames_within(spans: np.ndarray, count: int) -> np.ndarray:
    """Tell which of `count` frames lie in one of the spans, whose times are seconds."""
    is_inside = np.zeros(count, bool)
    for first, stop in np.rint(spans * FRAMES_PER_SECOND).astype(int):
        is_inside[first:stop] = True
    return is_inside


class Leak(NamedTuple):
    source: int  # the channel that it comes from
    lag: int  # frames
    gains: np.ndarray  # of power, in each band


@dataclass
class Levels:
    """One channel's powers, and which of its frames count as its speech."""

    powers: np.ndarray
    is_speech: np.ndarray | bool = True

    def __post_init__(self) -> None:
        self.floor = np.quantile(self.powers, 0.1, axis=0).astype(np.float32)
        self.decibels = decibels(self.powers)
        self.is_active = self.is_speech & (self.decibels > decibels(self.floor[None]) + AUDIBLE)
        self.energy = float(self.powers[self.is_active].sum())


def contrasts(own: Levels, other: Levels) -> np.ndarray:
    """Compare each active frame with the loudest that is near it in the other channel. Others get minus infinity."""
    return np.where(own.is_active, own.decibels - nearby_max(other.decibels, REACH), -np.inf)


def clear_contrast(own: Levels, other: Levels) -> float:
    """Return the contrast where this channel is most alone."""
    values = contrasts(own, other)
    return float(np.partition(values, -LEAST_EVIDENCE)[-LEAST_EVIDENCE]) if len(values) >= LEAST_EVIDENCE else -np.inf


def are_separate(one: Levels, other: Levels) -> bool:
    """Tell whether each of two channels has sounds of its own."""
    return clear_contrast(one, other) + clear_contrast(other, one) >= LEAST_SEPARATION


def leaks_into(target: int, channels: dict[int, Levels]) -> list[Leak]:
    """Estimate the crosstalk from each other channel. One that is much like the target is taken to leave none."""
    own = channels[target]
    leaks = []
    for number, source in channels.items():
        if number != target and (are_separate(source, own) or clear_contrast(source, own) >= LEAST_CONTRAST):
            leaks.append(Leak(number, *_fit_leak(source, own)))
    return leaks


def _fit_leak(source: Levels, target: Levels) -> tuple[int, np.ndarray]:
    """Return the lag and the gains, from the loud frames in which the source is alone."""
    middle = (clear_contrast(source, target) - clear_contrast(target, source)) / 2
    least = min(middle, clear_contrast(source, target) - LEAST_SEPARATION / 2)
    is_alone = contrasts(source, target) > least
    lag = _best_lag(source, target, _thinned(np.flatnonzero(nearby_max(is_alone, 5))))
    frames = np.flatnonzero(is_alone)
    frames = _thinned(frames[source.decibels[frames] >= np.median(source.decibels[frames])])
    received = target.powers.take(frames + lag, axis=0, mode="clip") - target.floor
    ratios = received.clip(min=0) / nearby_max(source.powers, 1)[frames]
    return lag, np.median(ratios, axis=0)


def _best_lag(source: Levels, target: Levels, frames: np.ndarray) -> int:
    """Find the lag at which the levels of the two channels rise and fall together."""
    rises = np.diff(source.decibels, prepend=source.decibels[0]).clip(-10, 10)[frames]
    target_rises = np.diff(target.decibels, prepend=target.decibels[0]).clip(-10, 10)
    return max(LAGS, key=lambda lag: rises @ target_rises.take(frames + lag, mode="clip"))


def _thinned(frames: np.ndarray) -> np.ndarray:
    return frames[:: len(frames) // MOST_FITTED + 1]


def crosstalk_frames(powers: dict[int, np.ndarray], target: int, floor: np.ndarray, leaks: list[Leak]) -> np.ndarray:
    """Tell in which frames a channel holds crosstalk, and nothing of its own. `floor` is its noise."""
    own = powers[target]
    leaked = np.zeros_like(own)
    for leak in leaks:
        leaked += leak.gains * _with_echo(delayed(powers[leak.source], leak.lag))
    unexplained = (own - MARGIN * (leaked + floor)).clip(min=0)
    is_own = unexplained.sum(axis=1) > 0.1 * own.sum(axis=1)
    is_own = nearby_max(~nearby_max(~is_own, 1), 1)  # a frame or two are no syllable
    is_leaking = (leaked > floor / 2).any(axis=1)
    return nearby_max(is_leaking, HANGOVER) & ~nearby_max(is_own, HANGOVER)


def _with_echo(powers: np.ndarray) -> np.ndarray:
    direct = nearby_max(powers, 1)
    total = direct.copy()
    for age in range(1, ECHO):
        np.maximum(total[age:], DECAY**age * direct[:-age], out=total[age:])
    return total


class EchoPath(NamedTuple):
    """The way from one side's channel into another."""

    source: Audio
    taps: np.ndarray
    delay: int  # samples, of the first tap

    def crosstalk(self, start: int, stop: int) -> np.ndarray:
        sound = _read_padded(self.source, start - self.delay - FILTER_LENGTH, stop - self.delay)
        size = 1 << (len(sound) - 1).bit_length()
        return np.fft.irfft(np.fft.rfft(sound, size) * np.fft.rfft(self.taps, size), size)[FILTER_LENGTH : len(sound)]


class Cancelled(View):
    """One channel of a recording, less what its `paths` bring."""

    def __init__(self, audio: Audio, channel: int, paths: list[EchoPath]) -> None:
        super().__init__(audio, channel)
        self._paths = paths

    def read(self, start: int = 0, stop: int | None = None) -> np.ndarray:
        samples = super().read(start, stop)
        for path in self._paths:
            samples = samples - path.crosstalk(start, start + len(samples))
        return samples


def fit_path(source: Audio, target: Audio, lag: int, is_alone: np.ndarray) -> EchoPath | None:
    """Fit a Wiener filter to the frames of `target` that hold only the source's crosstalk, if there are enough."""
    frames = FILTER_LENGTH // FRAME
    is_whole = np.convolve(is_alone, np.ones(frames), "valid") == frames
    firsts = np.flatnonzero(is_whole)[:: frames // 4]
    if len(firsts) < FEWEST_BLOCKS:
        return None
    starts = (FRAME * firsts[:: len(firsts) // MOST_BLOCKS + 1]).tolist()
    sent = _spectra(source, [start - lag * FRAME for start in starts])
    received = _spectra(target, starts)
    cross = _smoothed((received * sent.conj()).sum(axis=0))
    sent_power = _smoothed((np.abs(sent) ** 2).sum(axis=0))
    coherence = np.abs(cross) ** 2 / (sent_power * _smoothed((np.abs(received) ** 2).sum(axis=0)) + 1e-20)
    # Where the one channel does not explain the other, as after some codecs, subtracting would only add noise.
    response = np.where(coherence > 0.5, cross / (sent_power + 1e-20), 0)
    return EchoPath(source, np.roll(np.fft.irfft(response), LEAD).astype(np.float32), lag * FRAME - LEAD)


def _spectra(audio: Audio, starts: list[int]) -> np.ndarray:
    blocks = np.array([_read_padded(audio, start, start + FILTER_LENGTH) for start in starts])
    return np.fft.rfft(blocks * np.hanning(FILTER_LENGTH).astype(np.float32))


def _smoothed(spectrum: np.ndarray) -> np.ndarray:
    return np.convolve(spectrum, [0.25, 0.5, 0.25], "same")


def _read_padded(audio: Audio, start: int, stop: int) -> np.ndarray:
    """Read a range that may reach beyond the recording."""
    samples = np.zeros(stop - start, np.float32)
    first, last = max(start, 0), min(stop, len(audio))
    if first < last:
        samples[first - start : last - start] = audio.read(first, last)
    return samples
