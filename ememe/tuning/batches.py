"""Training batches: short crops, augmented, and spliced so that the emotion may change inside one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ememe.audio import HOP, RATE
from ememe.augmentation import augment

STEP = 2 * HOP  # samples for each of the encoder's steps
CROP_STEPS = (80, 96, 112, 128, 160)  # few lengths, since the CPU's kernels are built for each shape
SHORTEST_PART = RATE // 2
SPLICE_CHANCE = 0.2  # that a clip is cut short though it would fill the crop
AUGMENT_CHANCE = 0.85
LEVEL_DEVIATION = 2.0  # decibels


@dataclass
class Examples:
    audio: Sequence[np.ndarray]
    targets: np.ndarray  # the shares of the classes, a row for each
    weights: np.ndarray  # how often each is drawn
    speakers: np.ndarray

    def draw(self, random: np.random.Generator, like: int | None = None) -> int:
        """Draw an example, or one by the same speaker as the example `like`."""
        rows, cumulated = self._everyone if like is None else self._by_speaker[self.speakers[like]]
        return int(rows[np.searchsorted(cumulated, random.uniform(0, cumulated[-1]))])

    @cached_property
    def _everyone(self) -> tuple[np.ndarray, np.ndarray]:
        return np.arange(len(self.weights)), np.cumsum(self.weights)

    @cached_property
    def _by_speaker(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        rows = {speaker: np.flatnonzero(self.speakers == speaker) for speaker in np.unique(self.speakers)}
        return {speaker: (own, np.cumsum(self.weights[own])) for speaker, own in rows.items()}


class Batch(NamedTuple):
    samples: np.ndarray  # (crops, samples)
    parts: np.ndarray  # (crops, 2, steps): whether a step belongs to the crop's first part, and to its second
    targets: np.ndarray  # (crops, 2, classes)


def draw_batch(examples: Examples, size: int, effects: Collection[str], random: np.random.Generator) -> Batch:
    steps = int(random.choice(CROP_STEPS))
    crops = [_draw_crop(examples, steps, effects, random) for _ in range(size)]
    return Batch(*(np.stack(field) for field in zip(*crops)))


def _draw_crop(examples: Examples, steps: int, effects: Collection[str], random: np.random.Generator) -> Batch:
    """Join parts of two clips of one speaker. Both get the same room and noise, as in a real recording."""
    length = steps * STEP
    spare_length = length * 9 // 8  # it may be played faster
    first = examples.draw(random)
    second = examples.draw(random, like=first)
    first_length = spare_length
    if random.random() < SPLICE_CHANCE:
        first_length = int(random.integers(length // 3, 2 * length // 3))
    head = _excerpt(examples.audio[first], first_length, random)
    tail = _excerpt(examples.audio[second], spare_length - len(head), random)
    samples = np.concatenate([head, np.resize(tail, spare_length - len(head))], dtype=np.float32)
    if random.random() < AUGMENT_CHANCE:
        samples = augment(samples, effects, random)
    samples = samples * 10 ** (random.normal(0, LEVEL_DEVIATION) / 20)

    join = len(head) * len(samples) // spare_length
    is_first = np.arange(steps) <= join // STEP
    is_second = ~is_first if length - join >= SHORTEST_PART else np.zeros(steps, bool)
    return Batch(np.resize(samples, length), np.stack([is_first, is_second]), examples.targets[[first, second]])


def _excerpt(samples: np.ndarray, length: int, random: np.random.Generator) -> np.ndarray:
    start = random.integers(max(len(samples) - length, 0) + 1)
    return samples[start : start + length]
