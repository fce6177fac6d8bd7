"""From a network's layers to a unit's features: the mean and standard deviation over time of each."""

import math
from typing import Protocol

import numpy as np

from ememe.audio import RATE

LONGEST_PIECE = 15 * RATE  # longer units run in equal pieces, so that attention's cost grows linearly
SHORTEST_PIECE = 800  # samples that give every encoder two steps


class Network(Protocol):
    def moments(self, samples: np.ndarray) -> np.ndarray:
        """Return the mean and variance over time before the first layer and after each: (layers + 1, 2, width)."""


def split_evenly(samples: np.ndarray, longest: int) -> list[np.ndarray]:
    return np.array_split(samples, math.ceil(len(samples) / longest))


def pad_short(samples: np.ndarray) -> np.ndarray:
    if len(samples) >= SHORTEST_PIECE:
        return samples
    return np.pad(samples, (0, SHORTEST_PIECE - len(samples)))


def embed(network: Network, samples: np.ndarray, longest_piece: int) -> np.ndarray:
    """Compute one unit's features. It runs alone and unpadded, so that nothing else shapes them."""
    pieces = split_evenly(pad_short(samples), longest_piece)
    moments = np.stack([network.moments(piece) for piece in pieces])
    means = moments[:, :, 0]
    variances = moments[:, :, 1]
    deviations = np.sqrt(variances.mean(axis=0) + means.var(axis=0))  # within the pieces and between them
    return np.stack([means.mean(axis=0), deviations], axis=1).ravel()
