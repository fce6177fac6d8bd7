"""From a network's layers to a unit's features: the mean and standard deviation over time of each."""

from typing import Protocol

import numpy as np

from ememe.audio import RATE
from ememe.audio.samples import pad_short, split_evenly

LONGEST_PIECE = 15 * RATE  # longer units run in equal pieces, so that attention's cost grows linearly


class Network(Protocol):
    def moments(self, samples: np.ndarray) -> np.ndarray:
        """Return the mean and variance over time before the first layer and after each: (layers + 1, 2, width)."""

    def frames(self, samples: np.ndarray) -> np.ndarray:
        """Return each step's state before the first layer and after each: (layers + 1, steps, width)."""


def embed(network: Network, samples: np.ndarray, longest_piece: int) -> np.ndarray:
    """Compute one unit's features. It runs alone and unpadded, so that nothing else shapes them."""
    pieces = split_evenly(pad_short(samples), longest_piece)
    moments = np.stack([network.moments(piece) for piece in pieces])
    means = moments[:, :, 0]
    variances = moments[:, :, 1]
    deviations = np.sqrt(variances.mean(axis=0) + means.var(axis=0))  # within the pieces and between them
    return np.stack([means.mean(axis=0), deviations], axis=1).ravel()


def embed_windows(network: Network, samples: np.ndarray, places: np.ndarray, longest_piece: int) -> np.ndarray:
    """Run the samples once, and pool their states for each window. `places` are rows of start and stop in them."""
    if np.array_equal(places, [[0, len(samples)]]):
        return embed(network, samples, longest_piece)[None]
    states = np.hstack([network.frames(piece) for piece in split_evenly(pad_short(samples), longest_piece)])
    steps = np.arange(states.shape[1])
    firsts, stops = (places * len(steps) / len(samples)).round().T
    firsts = np.minimum(firsts, steps[-1])
    is_inside = (steps >= firsts[:, None]) & (steps < np.maximum(stops, firsts + 1)[:, None])
    shares = (is_inside / is_inside.sum(axis=1, keepdims=True)).astype(np.float32)
    centre = states.mean(axis=1, keepdims=True)  # without it, the difference of squares would lose its digits
    states -= centre
    means = shares @ states
    variances = shares @ np.square(states, out=states) - means**2
    moments = np.stack([means + centre, np.sqrt(np.maximum(variances, 0))], axis=1)
    return moments.transpose(2, 0, 1, 3).reshape(len(places), -1)
