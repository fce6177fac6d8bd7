"""Which clip is most worth labelling next. benchmarks/labelling.py measures this against a random order."""

from collections.abc import Hashable, Sequence

import numpy as np


class Order:
    """Takes turns among the model's classes, then among speakers, and picks one of those clips at random.

    Most everyday speech is neutral, so in a random order the other classes would hardly come up. The clips that
    the model is least sure of are not preferred: as first examples, they trained worse models than random ones.
    """

    def __init__(self) -> None:
        self._speaker_numbers: dict[Hashable, int] = {}
        self._speakers = np.zeros(0, int)
        self._guesses = np.zeros(0, int)
        self._lots = np.zeros(0)
        self._random = np.random.default_rng(0)

    def add(self, speakers: Sequence[Hashable], scores: np.ndarray) -> None:
        """Add clips, each with its speaker and a row of its classes' probabilities."""
        numbers = [self._speaker_numbers.setdefault(speaker, len(self._speaker_numbers)) for speaker in speakers]
        padded = np.pad(scores, ((0, 0), (0, 1)))  # a model of numbers has no classes
        self._speakers = np.append(self._speakers, numbers)
        self._guesses = np.append(self._guesses, padded.argmax(axis=1))
        self._lots = np.append(self._lots, self._random.random(len(scores)))

    def next(self, is_done: np.ndarray) -> int | None:
        """Return the number of the next clip, or None if all are done."""
        candidates = np.flatnonzero(~is_done)
        if not len(candidates):
            return None
        for groups in (self._guesses, self._speakers):
            done_in_group = np.bincount(groups, weights=is_done)[groups[candidates]]
            candidates = candidates[done_in_group == done_in_group.min()]
        return int(candidates[self._lots[candidates].argmin()])
