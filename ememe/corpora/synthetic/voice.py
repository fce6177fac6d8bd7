"""A source-filter voice: syllables of a noise burst and a vowel, shaped by speaker and emotion."""

import zlib
from typing import NamedTuple

import numpy as np

from ememe.audio import RATE
from ememe.kernels import kernel

VOWELS = np.array([[730, 1200, 2500], [450, 1900, 2600], [300, 2250, 3000], [500, 880, 2450], [330, 800, 2300]])


class Style(NamedTuple):
    """Departures from the speaker's neutral voice, each about -1 to 1."""

    pitch: float = 0.0
    melody: float = 0.0
    energy: float = 0.0
    tempo: float = 0.0
    brightness: float = 0.0
    breath: float = 0.0


STYLES = {
    "neutral": Style(),
    "anger": Style(0.8, 0.4, 1.0, 0.3, 1.0, -0.3),
    "joy": Style(1.0, 1.0, 0.6, 0.2, 0.4, 0.0),
    "fear": Style(0.9, -0.4, 0.1, 0.9, 0.0, 0.7),
    "sadness": Style(-0.4, -0.7, -0.9, -0.9, -0.8, 0.8),
    "boredom": Style(-0.4, 0.3, -0.3, -0.5, -0.4, -0.2),
    "disgust": Style(0.1, 0.3, 0.2, -0.8, 0.5, 0.5),
    "emphatic": Style(0.3, 0.2, 0.7, -0.6, 0.5, -0.3),
    "motherese": Style(0.7, 1.0, -0.4, -0.5, -0.6, 0.4),
}


class Voice:
    """One speaker, with a pitch in Hz, a vocal tract and a habitual style."""

    def __init__(self, random: np.random.Generator, pitch: float) -> None:
        self.random = random
        self.pitch = pitch
        self.tract = (pitch / 120) ** 0.25 * random.uniform(0.95, 1.05)
        self.habit = random.normal(0, 0.2, len(Style._fields))

    def mood(self, emotion: str) -> np.ndarray:
        """Draw the `Style` of one rendering of an emotion. None is quite like another, so classes overlap."""
        strength = self.random.uniform(0.6, 1.2)
        return np.array(STYLES[emotion]) * strength + self.habit + self.random.normal(0, 0.2, len(self.habit))

    def syllable(self, name: str, mood: np.ndarray) -> np.ndarray:
        """Speak a syllable. Its name decides the vowel and the length of the burst."""
        style = Style(*mood)
        random = self.random
        code = zlib.crc32(name.encode())
        length = int(RATE * 0.18 * 1.3**-style.tempo * random.uniform(0.75, 1.3))
        start, end = self.pitch * 1.35**style.pitch * np.exp(random.normal(0, 0.06 * 2**style.melody, 2))
        formants = VOWELS[code % len(VOWELS)] * self.tract
        noise = random.standard_normal(length, np.float32)
        dullness = 0.9 - 0.06 * style.brightness
        breath = 0.02 * 3**style.breath
        samples = _render(noise, start, end, formants, dullness, breath, code % 3)
        return samples * np.float32(0.04 * 2**style.energy * random.uniform(0.7, 1.3) / samples.std())

    def word(self, word: str, mood: np.ndarray) -> list[np.ndarray]:
        return [self.syllable(name, mood) for name in word.split("-")]


class Tape:
    """Audio laid down piece by piece."""

    def __init__(self, random: np.random.Generator) -> None:
        self.random = random
        self.pieces: list[np.ndarray] = []
        self.now = 0  # in samples

    def add(self, *pieces: np.ndarray) -> tuple[int, int]:
        """Append audio, and return the samples at which it starts and ends."""
        start = self.now
        self.pieces += pieces
        self.now += sum(map(len, pieces))
        return start, self.now

    def pause(self, shortest: float, longest: float) -> tuple[int, int]:
        return self.add(np.zeros(int(RATE * self.random.uniform(shortest, longest)), np.float32))

    def with_room_noise(self) -> list[np.ndarray]:
        return [np.concatenate(self.pieces) + self.random.standard_normal(self.now, np.float32) * np.float32(3e-4)]


@kernel(fastmath=True)
def _render(
    noise: np.ndarray, start: float, end: float, formants: np.ndarray, dullness: float, breath: float, onset: int
) -> np.ndarray:
    """Make `onset` eighths of noise, then pulses that glide from `start` to `end` Hz through three resonators."""
    out = np.empty(len(noise), np.float32)
    burst = onset * len(noise) // 8
    radius = np.exp(-np.pi * 110 / RATE)
    feedback = 2 * radius * np.cos(2 * np.pi * formants / RATE)
    last = np.zeros(3)  # each resonator's last output, and the one before it
    before = np.zeros(3)
    phase = 1.0
    source = 0.0
    previous = 0.0
    for i in range(len(noise)):
        if i < burst:
            out[i] = 0.02 * noise[i] * i / burst
            continue
        place = (i - burst) / (len(noise) - burst)
        phase += (start + (end - start) * place) / RATE
        source = min(dullness, 0.98) * source + int(phase) + breath * noise[i]
        phase -= int(phase)
        value = source - 0.9 * previous
        previous = source
        for k in range(3):
            value = (1 - feedback[k] + radius**2) * value + feedback[k] * last[k] - radius**2 * before[k]
            before[k] = last[k]
            last[k] = value
        out[i] = value * min(1.0, 6 * place, 4 * (1 - place))
    return out
