"""Separating the sides of a call, in a file or a stream, and telling a call from one scene in stereo."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ememe.audio import RATE, Audio, read_blocks
from ememe.audio.recordings import Spooled, View
from ememe.segmenters.channel import FRAMES_PER_SECOND, HOP, Channel, nearby, peak_power, widened
from ememe.segmenters.crosstalk import BALANCE, remove_copies
from ememe.segmenters.neural import find_speech
from ememe.segmenters.speech import Speech

MOST_SIDES = 16  # more channels than this are an array of microphones
FLOOR_RISE = 1.0  # dB a second by which a channel's background may grow
LEAST_LEAD = 6.0  # dB, by which the sides of a call lead their copies on average
MOST_LEAD = 30.0  # that of a sound beside silence
LEAST_SPEECH = 8  # frames of its own that a side has
DROPOUT_REACH = 75  # frames; this near to speech that all channels share, one may be alone since the others dropped out
LEAST_OWN = 0.2  # of the length of that speech, which the sides' own must have; else it is dual mono


class Pace(NamedTuple):
    """The samples of a window."""

    context: int  # they hold the source of the latest echo, and some of that echo
    step: int  # those that are passed on
    lookahead: int  # they show whether a channel's own speech is about to start


FILE = Pace(2 * RATE, 4 * RATE, RATE // 2)
LIVE = Pace(3 * RATE // 2, 3 * RATE // 10, RATE // 10)


class Separated(NamedTuple):
    """One step of a recording."""

    alone: np.ndarray  # each channel's own samples
    shared: np.ndarray  # the samples that all channels carry alike, such as an announcement's, and else zeros
    is_own: np.ndarray  # by channel and frame
    is_shared: np.ndarray  # by frame
    window: list[Channel]
    frames: slice  # those of the window that the step has

    def leads(self) -> np.ndarray:
        """Return each channel's lead in each frame, or NaN where it is quiet. Only finding the sides needs them."""
        return _leads(self.window)[:, self.frames]


class Separator:
    """Passes on each channel without the copies of the others. Files and streams are both separated by it."""

    def __init__(self, peaks: Sequence[float], pace: Pace) -> None:
        """Take each channel's `peak_power`, as far as it is known."""
        self._peaks = peaks
        self._floors: Sequence[np.ndarray | None] = [None] * len(peaks)
        self._pace = pace
        self._random = np.random.default_rng(0)
        self._samples = np.zeros((len(peaks), 0), np.float32)
        self._passed = 0  # how many of those are only context

    def feed(self, samples: np.ndarray, last: bool) -> list[Separated]:
        """Take a row of samples for each channel, and return the steps that can be judged by now."""
        self._samples = np.hstack([self._samples, samples])
        steps = []
        while self._samples.shape[1] - self._passed >= self._pace.step + self._pace.lookahead:
            steps.append(self._separate(self._passed, self._passed + self._pace.step))
        if last and self._passed < self._samples.shape[1]:
            steps.append(self._separate(self._passed, self._samples.shape[1]))
        return steps

    def _separate(self, start: int, stop: int) -> Separated:
        window = self._samples[:, : stop + self._pace.lookahead]
        channels = [Channel(*known) for known in zip(window, self._floors, self._peaks)]
        remove_copies(channels)
        # The first of some twins keeps their sound, but what all channels carry is nobody's.
        channels[0].is_twin = np.all([channel.is_twin for channel in channels[1:]], axis=0)
        is_shared = channels[0].is_twin & channels[0].is_audible
        is_own = np.array([channel.is_own() for channel in channels])
        alone = np.array([each.cleaned(own, start, stop, self._random) for each, own in zip(channels, is_own)])
        shared = window[0, start:stop] * widened(is_shared, 2).repeat(HOP)[start:stop]

        self._floors = [channel.floor * 10 ** (FLOOR_RISE * (stop - start) / RATE / 10) for channel in channels]
        self._peaks = [channel.peak for channel in channels]
        self._passed = min(stop, self._pace.context)
        self._samples = self._samples[:, stop - self._passed :]
        frames = slice(start // HOP, -(-stop // HOP))
        return Separated(alone, shared, is_own[:, frames], is_shared[frames], channels, frames)


def _leads(channels: list[Channel]) -> np.ndarray:
    """Return each channel's leads. Where no copy was found, levels decide: in one room they are much the same."""
    levels = np.array([np.where(each.is_audible, 10 * np.log10(each.levels / each.peak), -np.inf) for each in channels])
    leads = np.full_like(levels, np.nan)
    for number, channel in enumerate(channels):
        own, found = levels[number, channel.is_audible], channel.leads[channel.is_audible]
        others = np.median(np.delete(levels, number, axis=0), axis=0)
        contrasts = (own - others[channel.is_audible]).clip(0.1, MOST_LEAD)
        # Music behind the speech makes a tie, which a voice far above all that is near it overrules.
        is_above = own > nearby(np.maximum, others, 15)[channel.is_audible] + 2 * LEAST_LEAD
        leads[number, channel.is_audible] = np.where(
            np.isnan(found) | (is_above & (abs(found) < LEAST_LEAD)), contrasts, found
        )
    return leads


class Channels:
    """A recording's channels, each without the copies of the others, and which of them have a speaker."""

    def __init__(self, audio: Audio) -> None:
        views = [View(audio, channel) for channel in range(audio.channels)]
        self.peaks = [max(map(peak_power, read_blocks(view))) for view in views]
        self.alone = [Spooled(audio.name) for _ in views]
        self.shared = Spooled(audio.name)
        self.known_speech: dict[Audio, Speech] = {}  # of those in which `sides` has looked for it
        separator = Separator(self.peaks, FILE)
        frames = []
        for start in range(0, len(audio), 4 * FILE.step):
            stop = start + 4 * FILE.step
            for step in separator.feed(np.array([view.read(start, stop) for view in views]), stop >= len(audio)):
                for spooled, samples in zip([*self.alone, self.shared], [*step.alone, step.shared]):
                    spooled.append(samples)
                frames.append((step.is_own, step.leads(), step.is_shared))
        self.is_own, self._leads, self._is_shared = map(np.hstack, zip(*frames))

    def sides(self) -> list[int]:
        """Return the channels that have speech of their own: several for a call, and none for one scene.

        There is just one if the others hold only its echo, a hum, noise or music.
        """
        leads = self._speech_leads
        # A lone speaker makes both channels' peaks, so that the balance takes most of their lead away.
        least = LEAST_LEAD if len(leads) > 1 else LEAST_LEAD * (1 - BALANCE)
        return list(leads) if leads and np.mean(list(leads.values())) >= least else []

    def best_channel(self) -> int:
        """Return the channel that has all the speech first, or else -1 for the mix. Mixing in a copy would blur it."""
        leading = [channel for channel, lead in self._speech_leads.items() if lead > 0]
        return leading[0] if len(leading) == len(self._speech_leads) == 1 else -1

    @cached_property
    def is_shared_speech(self) -> np.ndarray:
        """Tell in which frames all channels carry the same speech."""
        return self._is_shared & self._is_speech(self.shared, if_any=self._is_shared)

    @cached_property
    def _speech_leads(self) -> dict[int, float]:
        """The usual lead of each channel that has speech of its own. What is nearly as loud elsewhere lowers it."""
        is_ahead = self.is_own & (self._leads > 0)
        is_speech = np.array([self._is_speech(*each) for each in zip(self.alone, is_ahead)])
        is_ahead &= is_speech  # music and noise also move between channels
        if not is_ahead.any():
            return {}
        is_ahead &= ~widened(self.is_shared_speech, DROPOUT_REACH)
        if is_ahead.any(axis=0).sum() < LEAST_OWN * self.is_shared_speech.sum():
            return {}
        is_tied = is_speech.any(axis=0) & (self._leads > -LEAST_LEAD) & (self._leads <= 0)
        return {
            channel: float(np.quantile(self._leads[channel, own | is_tied[channel]], 0.75))
            for channel, own in enumerate(is_ahead)
            if own.sum() >= LEAST_SPEECH
        }

    def _is_speech(self, audio: Audio, if_any: np.ndarray) -> np.ndarray:
        """Tell which frames are speech. That takes long, so none is unless any is of interest."""
        if not if_any.any():
            return if_any
        speech = self.known_speech[audio] = find_speech(audio)
        return frames_within(speech.stretches, len(if_any))


def frames_within(spans: np.ndarray, count: int) -> np.ndarray:
    """Tell which of `count` frames lie in one of the spans, whose times are seconds."""
    is_inside = np.zeros(count, bool)
    for first, stop in np.rint(spans * FRAMES_PER_SECOND).astype(int):
        is_inside[first:stop] = True
    return is_inside
