"""Finding speech with a neural network, causally, in blocks of any size and at any gain, and cutting it at pauses.

No one setting of the network finds every voice. So the sounds that a first pass leaves in doubt get two more passes,
with other settings. They add the speech that the first pass missed, but do not nudge the edges of what it found: models
learned from those edges, and a frame more or less can change a label.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, RATE, Audio, AudioArray, read_blocks
from ememe.segmenters.silero import CONTEXT, FRAME, Silero, frame_spectra
from ememe.segmenters.speech import Speech, SpokenAudio

FRAMES_AT_ONCE = 256  # their spectra fit the processor's cache
LONGEST_BACKLOG = 2 * RATE  # samples; analysing more would hold up a stream's result

# As it is, the network misses one shouted sentence in 16, for its pitch, and some whispering.
LOWERING = 1.27
BRIGHTENING = 1.5

PEAK_DB = -12.0  # the level that recent peaks are brought to
FLOOR_DB = -38.0  # and at most the background, so that a voice can still rise above it
PEAK_FALL = 8.0 * FRAME / RATE  # dB a frame
FLOOR_RISE = 10.0 * FRAME / RATE
NO_SIGNAL = 1e-20  # the power of digital silence

# The network goes on for up to 0.4 s after a voice has stopped. A frame that is silent by both measures overrules it.
NEAR_FLOOR = 6.0  # dB
FAR_BELOW_PEAK = 15.0

ONSET = 0.4  # the probability at which speech starts
OFFSET = 0.25  # and below which it stops
LEAST_EVIDENCE = 4.0  # the sum of the first pass's probabilities that a stretch needs
SHORTEST_PAUSE = 7  # frames; a shorter gap is part of the speech
MARGIN = 2 * HOP  # samples that are kept on each side
LEAD = (
    FRAME + MARGIN
)  # by which a stretch starts before its first frame, since the network notices a voice a frame late

SURE = 0.9  # a frame with this probability needs no further pass
LEAST_JOINT_EVIDENCE = 3.0  # the sum of each frame's highest probability that will also do; less is a click
# The first pass alone judges so many frames before its speech is certain, and after that speech. The latter span the
# pause that ends a unit by default, so that a breath there does not hold up a stream's result.
RESERVED_FRAMES = 12

SLIVER = 0.1  # seconds; what a cut at the greatest length leaves over is no unit if it is shorter


class _Levels(NamedTuple):
    """In dB, for each frame."""

    own: np.ndarray
    peak: np.ndarray
    floor: np.ndarray

    @property
    def gains(self) -> np.ndarray:
        """The factors that undo the recording's own gain."""
        return 10 ** (np.minimum(PEAK_DB - self.peak, FLOOR_DB - self.floor) / 20)

    @property
    def is_silent(self) -> np.ndarray:
        return (self.own <= self.floor + NEAR_FLOOR) & (self.own <= self.peak - FAR_BELOW_PEAK)


class _LevelFollower:
    """Follows the recent peak and floor. Digital silence is no floor."""

    def __init__(self) -> None:
        self._peak = -math.inf
        self._floor = math.inf

    def feed(self, frames: np.ndarray) -> _Levels:
        powers = np.einsum("ij,ij->i", frames, frames).astype(float) / frames.shape[1]
        levels = 10 * np.log10(np.maximum(powers, NO_SIGNAL))
        steps = np.arange(1, len(frames) + 1)
        fall, rise = PEAK_FALL * steps, FLOOR_RISE * steps
        peaks = np.maximum(np.maximum.accumulate(levels + fall), self._peak) - fall
        lows = np.where(powers > NO_SIGNAL, levels, math.inf)
        floors = np.minimum(np.minimum.accumulate(lows - rise), self._floor) + rise
        self._peak, self._floor = peaks[-1], floors[-1]
        return _Levels(levels, peaks, np.minimum(floors, peaks))


@dataclass
class _FurtherPass:
    """Runs a network on the frames that are still in doubt, as if nothing lay between them."""

    network: Silero
    gain: float  # dB, against the first pass
    above_floor: float  # dB that a frame needs; a steady background is not worth the time

    def improved(self, probabilities: np.ndarray, spectra: np.ndarray, levels: _Levels) -> np.ndarray:
        """Return the probabilities, raised where this pass gives higher ones."""
        is_doubtful = (probabilities < SURE) & (levels.own > levels.floor + self.above_floor)
        if not is_doubtful.any():
            return probabilities
        own = np.zeros_like(probabilities)
        own[is_doubtful] = self.network.probabilities(spectra[is_doubtful] * 10 ** (self.gain / 20))
        return np.maximum(probabilities, own)


@dataclass
class _Stretch:
    """Frames that may be speech, and that no pause has ended yet. It is empty until it has evidence."""

    start: int = 0
    end: int = 0
    evidence: float = 0.0

    def add(self, frame: int, probability: float) -> None:
        continues = self.evidence and self.end == frame
        if probability >= (OFFSET if continues else ONSET):
            if not self.evidence:
                self.start = frame
            self.end = frame + 1
            self.evidence += probability

    def has_ended(self, frames: int) -> bool:
        return self.evidence > 0 and frames - self.end >= SHORTEST_PAUSE


class SpeechTracker:
    """Finds the speech in one recording, a block at a time. What it says of the time before `settled` never changes.

    Short blocks are analysed together, when it is asked about them.
    """

    def __init__(self) -> None:
        self._network = Silero(LOWERING, BRIGHTENING)
        self._further_passes = (
            # For short words and distant voices. Lowering blurs them, and so does a state that has settled on noise.
            _FurtherPass(Silero(memory=32), gain=-12, above_floor=NEAR_FLOOR),
            # For screamed words. At the first pass's level, this one would take many barks and cries for speech.
            _FurtherPass(Silero(lowering=2, brightening=BRIGHTENING), gain=-20, above_floor=20),
        )
        self._follower = _LevelFollower()
        self._unread = [np.zeros(CONTEXT, np.float32)]
        self._samples = 0
        self._frames = 0
        self._is_finished = False
        self._closed: list[tuple[float, float]] = []
        self._open = _Stretch()
        self._first = _Stretch()  # the part of it that the first pass alone finds
        self._reserved_until = 0  # the frame before which only the first pass counts

    def feed(self, samples: np.ndarray, last: bool = False) -> None:
        self._samples += len(samples)
        self._unread.append(samples)
        if last:
            self._unread.append(np.zeros(-self._samples % FRAME, np.float32))
        if last or self._samples - self._frames * FRAME >= LONGEST_BACKLOG:
            self._catch_up()
        if last:
            self._close()
            self._is_finished = True

    @property
    def speech(self) -> Speech:
        """The speech so far. Its last stretch may still grow."""
        self._catch_up()
        return Speech([*self._closed, self._open_stretch()] if self._is_speaking else self._closed)

    @property
    def settled(self) -> float:
        self._catch_up()
        if self._is_finished:
            return math.inf
        if self._is_speaking:
            return self._open_stretch()[1]
        return self._start_time(self._open.start if self._open.evidence else self._frames)

    def forget_before(self, time: float) -> None:
        """Drop the stretches that ended by then, so that a stream's memory does not grow."""
        self._closed = [stretch for stretch in self._closed if stretch[1] > time]

    @property
    def _is_speaking(self) -> bool:
        is_long = self._open.end - self._open.start > RESERVED_FRAMES
        return self._first.evidence >= LEAST_EVIDENCE or (is_long and self._open.evidence >= LEAST_JOINT_EVIDENCE)

    def _catch_up(self) -> None:
        count = (sum(map(len, self._unread)) - CONTEXT) // FRAME
        if not count:
            return
        signal = np.concatenate(self._unread)
        self._unread = [signal[count * FRAME :].copy()]
        contexts = signal[: count * FRAME].reshape(count, FRAME)[:, :CONTEXT]
        frames = signal[CONTEXT:][: count * FRAME].reshape(count, FRAME)
        for first in range(0, count, FRAMES_AT_ONCE):
            rows = slice(first, first + FRAMES_AT_ONCE)
            self._score(np.concatenate([contexts[rows], frames[rows]], axis=1))

    def _score(self, frames: np.ndarray) -> None:
        frames -= frames.mean(axis=1, keepdims=True)
        levels = self._follower.feed(frames)
        frames *= levels.gains[:, None].astype(np.float32)
        spectra = frame_spectra(frames)
        highest = probabilities = np.where(levels.is_silent, 0, self._network.probabilities(spectra))
        for further_pass in self._further_passes:
            highest = further_pass.improved(highest, spectra, levels)
        self._follow(probabilities.tolist(), highest.tolist())

    def _follow(self, probabilities: list[float], highest: list[float]) -> None:
        for probability, joint_probability in zip(probabilities, highest):
            was_speaking = self._is_speaking
            self._first.add(self._frames, probability)
            if self._first.evidence < LEAST_EVIDENCE:
                self._open.add(self._frames, probability if self._frames < self._reserved_until else joint_probability)
            else:
                # The first pass takes over, with its own edges. Only a start that was already given out stays.
                start = self._open.start if was_speaking else self._first.start
                self._open = _Stretch(start, self._first.end, self._first.evidence)
                self._reserved_until = self._first.end + RESERVED_FRAMES
            self._frames += 1
            if self._open.has_ended(self._frames):
                self._close()
            elif self._first.has_ended(self._frames):
                self._first = _Stretch()

    def _close(self) -> None:
        if self._open.evidence >= LEAST_JOINT_EVIDENCE:
            self._closed.append(self._open_stretch())
        self._open, self._first = _Stretch(), _Stretch()

    def _open_stretch(self) -> tuple[float, float]:
        end = min((self._open.end * FRAME + MARGIN) // HOP * HOP, self._samples)
        return self._start_time(self._open.start), end / RATE

    @staticmethod
    def _start_time(frame: int) -> float:
        """Return where a stretch starts, on the 10 ms grid."""
        return max(0, (frame * FRAME - LEAD) // HOP * HOP) / RATE


def find_speech(audio: Audio) -> Speech:
    tracker = SpeechTracker()
    for block in read_blocks(audio):
        tracker.feed(block)
    tracker.feed(np.zeros(0, np.float32), last=True)
    return tracker.speech


def without_pauses(samples: np.ndarray) -> np.ndarray:
    """Return a clip's speech, or the whole clip if none is found."""
    audio = AudioArray(samples, RATE)
    speech = find_speech(audio)
    return SpokenAudio(audio, speech).read() if speech.seconds else samples


def speech_units(speech: Speech, min_pause: float, max_length: float) -> np.ndarray:
    """Cut speech at each pause of `min_pause`, and where it has gone on for `max_length`."""
    return _without_slivers(_cut(speech, min_pause, max_length))


def _cut(speech: Speech, min_pause: float, max_length: float) -> np.ndarray:
    units = []
    for start, end in speech.between_pauses(min_pause).tolist():
        while (limit := round(start + max_length, 2)) < end:
            units.append((start, speech.within(start, limit).stretches[-1, 1]))
            start = speech.within(limit, end).stretches[0, 0]
        units.append((start, end))
    return np.reshape(units, (-1, 2))


def _without_slivers(units: np.ndarray) -> np.ndarray:
    return units[units[:, 1] - units[:, 0] >= SLIVER]


class PauseCutter:
    """Gives the units of `speech_units` as a stream goes on. Its owner feeds the tracker first."""

    def __init__(self, tracker: SpeechTracker, min_pause: float, max_length: float) -> None:
        self._tracker = tracker
        self._min_pause = min_pause
        self._max_length = max_length
        self.open_since: float | None = None
        self.needed_from = 0.0
        self.due = 0.0

    def feed(self, samples: np.ndarray, last: bool = False) -> np.ndarray:
        units = _cut(self._tracker.speech.within(self.needed_from, math.inf), self._min_pause, self._max_length)
        if len(units) and self._tracker.settled < units[-1, 1] + self._min_pause - 1e-6:
            start, end = units[-1].tolist()
            self.open_since = self.needed_from = start
            self._expect(start, end)
            return _without_slivers(units[:-1])
        self.open_since = None
        self.needed_from = self._tracker.settled
        self._expect(self.needed_from, self.needed_from + SLIVER)
        return _without_slivers(units)

    def _expect(self, start: float, end: float) -> None:
        """Take the earliest times of the next unit. Its pause is certain only once no speech can start within it."""
        self.due = min(end + self._min_pause + LEAD / RATE, start + self._max_length) - HOP / RATE
