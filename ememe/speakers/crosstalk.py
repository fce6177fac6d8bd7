"""What one channel's speaker leaves in another channel, and when a channel holds nothing else.

A contrast is the decibels by which one channel exceeds another. Unequal gains raise the contrast one way as much as
they lower it the other way. So the sum of both ways, the separation, is about 0 for one scene and large for a call.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.speakers.levels import decibels, delayed, nearby_max

LEAST_SEPARATION = 12.0  # dB; crosstalk at -10 dB both ways gives nearly 20
LEAST_CONTRAST = 8.0  # dB at which the fainter channel may be crosstalk, though its own speaker has not been heard
LEAST_EVIDENCE = 8  # frames that must show a contrast
AUDIBLE = 10.0  # dB above the noise floor
REACH = 15  # frames by which one channel of a scene may be delayed
LAGS = range(-REACH, 31)  # frames from a sound to its crosstalk
MOST_FITTED = 3000  # frames that a leak is estimated from
MARGIN = 5.0  # times the expected power of crosstalk and noise, beyond which a sound is the channel's own
DECAY = 0.6  # of power from frame to frame, as in a room's echo
ECHO = 12  # frames
HANGOVER = 8  # frames that stay open around a channel's own sound, for its soft starts and ends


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
    heard = target.powers.take(frames + lag, axis=0, mode="clip") - target.floor
    ratios = heard.clip(min=0) / nearby_max(source.powers, 1)[frames]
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
