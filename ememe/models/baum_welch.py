"""The two steps of Baum-Welch training, for a left-to-right HMM of diagonal Gaussian mixtures.

A frame is expanded to a row of x, x squared and 1, so that densities and statistics are matrix products.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ememe.kernels import kernel

BLOCK_FRAMES = 4096
MIN_OCCUPANCY = 1e-3  # in frames; a Gaussian or state with less keeps its parameters
NEGLIGIBLE = -30.0  # log probabilities are cut off here, which keeps slow denormal numbers out
STAYS = 0  # the rows of transition counts
MOVES = 1


class Parameters(NamedTuple):
    weights: np.ndarray  # (states, gaussians)
    means: np.ndarray  # (states, gaussians, features)
    variances: np.ndarray
    stay: np.ndarray  # (states,) the chance of not moving on


class Block(NamedTuple):
    """Whole units, one after the other."""

    frames: np.ndarray  # expanded
    bounds: np.ndarray  # where each unit starts, and where the last one ends


class Statistics(NamedTuple):
    """What the frames are expected to have done under a model."""

    sums: np.ndarray  # (states, gaussians, expanded features) of the frames, weighted by each Gaussian's share
    transitions: np.ndarray  # (2, states) STAYS in each state, and MOVES out of it


def frame_blocks(units: Sequence[np.ndarray], center: np.ndarray, dtype: type) -> Iterator[Block]:
    """Centre and expand the units' frames, in blocks of about `BLOCK_FRAMES`."""
    bounds = np.cumsum([0, *map(len, units)])
    block_numbers = bounds[1:] // BLOCK_FRAMES
    first_units = np.flatnonzero(np.diff(block_numbers)) + 1
    for first, stop in pairwise([0, *first_units, len(units)]):
        centred = (np.vstack(units[first:stop]) - center).astype(dtype)
        frames = np.hstack([centred, np.square(centred), np.ones((len(centred), 1), dtype)])
        yield Block(frames, bounds[first : stop + 1] - bounds[first])


def unit_log_likelihoods(block: Block, model: Parameters) -> np.ndarray:
    """Return the log likelihood of each unit."""
    emissions, _, _ = _emissions(block.frames, model)
    return _align(emissions, block.bounds, model.stay, backward=False)[0]


def expect(blocks: list[Block], model: Parameters) -> tuple[Statistics, float]:
    """Return the statistics of all frames under a model, and their log likelihood per frame."""
    frame_count = sum(len(block.frames) for block in blocks)
    sums = np.zeros((model.weights.size, blocks[0].frames.shape[1]))
    transitions = np.zeros((2, len(model.stay)))
    log_likelihood = 0.0
    for block in blocks:
        emissions, shares, share_totals = _emissions(block.frames, model)
        unit_likelihoods, occupancy, block_transitions = _align(emissions, block.bounds, model.stay, backward=True)
        shares *= (occupancy / share_totals).astype(shares.dtype)[:, None]
        sums += shares.reshape(model.weights.size, -1) @ block.frames
        transitions += block_transitions
        log_likelihood += unit_likelihoods.sum() / frame_count
    return Statistics(sums.reshape(*model.weights.shape, -1), transitions), log_likelihood


def maximise(statistics: Statistics, old: Parameters, variance_floor: np.ndarray) -> Parameters:
    """Return the most likely parameters. What has hardly any frames keeps its `old` ones."""
    features = len(variance_floor)
    occupancy = np.maximum(statistics.sums[..., -1:], 1e-10)
    is_occupied = occupancy > MIN_OCCUPANCY
    means = np.where(is_occupied, statistics.sums[..., :features] / occupancy, old.means)
    variances = np.where(is_occupied, statistics.sums[..., features:-1] / occupancy - means**2, old.variances)
    weights = occupancy[..., 0] / occupancy.sum(axis=1)

    transitions = statistics.transitions.sum(axis=0)
    stay = statistics.transitions[STAYS] / np.maximum(transitions, 1e-10)
    stay = np.where(transitions > MIN_OCCUPANCY, stay, old.stay).clip(1e-4, 1 - 1e-4)
    stay[-1] = 1.0
    return Parameters(weights, means, np.maximum(variances, variance_floor), stay)


def _emissions(frames: np.ndarray, model: Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each state's log density of each frame, its Gaussians' unnormalised shares in that, and their totals."""
    precision = 1 / model.variances
    normaliser = (np.log(2 * np.pi * model.variances) + model.means**2 * precision).sum(axis=2)
    constant = np.log(model.weights) - normaliser / 2
    factors = np.concatenate([model.means * precision, -precision / 2, constant[..., None]], axis=2)
    log_densities = factors.reshape(model.weights.size, -1).astype(frames.dtype) @ frames.T
    log_densities = log_densities.reshape(*model.weights.shape, -1)  # (states, gaussians, frames)

    # A log-sum-exp over the Gaussians. It works in place, since this is the largest array in training.
    peak = log_densities.max(axis=1)
    log_densities -= peak[:, None]
    np.maximum(log_densities, NEGLIGIBLE, out=log_densities)
    shares = np.exp(log_densities, out=log_densities)
    share_totals = shares.sum(axis=1)
    return (peak + np.log(share_totals)).astype(np.float64), shares, share_totals


def _align(
    emissions: np.ndarray, bounds: np.ndarray, stay: np.ndarray, backward: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each unit's log likelihood and, with `backward`, each state's share of each frame and its transitions."""
    if len(stay) == 1:  # one state has every frame, and needs no compiled code
        return np.add.reduceat(emissions[0], bounds[:-1]), np.ones(1, np.float32), np.zeros((2, 1))
    unit_likelihoods, stayed, occupancy = _forward(emissions, bounds, stay)
    transitions = _backward(stayed, bounds, occupancy) if backward else np.zeros((2, len(stay)))
    return unit_likelihoods, occupancy, transitions


@kernel()
def _forward(emissions: np.ndarray, bounds: np.ndarray, stay: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Run the forward pass in the log domain.

    Return each unit's log likelihood; the chance that a path in a state at a frame was there a frame before; and the
    states' occupancy, so far only of each unit's last frame.
    """
    states = len(stay)
    log_stay = np.log(stay)
    log_move = np.log(1 - stay)
    unit_likelihoods = np.empty(len(bounds) - 1)
    stayed = np.ones(emissions.shape)
    occupancy = np.zeros(emissions.shape)
    forward = np.empty(states)
    for unit in range(len(unit_likelihoods)):
        first = bounds[unit]
        last = bounds[unit + 1] - 1
        forward[:] = -np.inf
        forward[0] = emissions[0, first]
        for frame in range(first + 1, last + 1):
            furthest_state = min(states - 1, frame - first)
            for state in range(furthest_state, 0, -1):
                staying = forward[state] + log_stay[state]
                arriving = forward[state - 1] + log_move[state - 1]
                log_ratio = -abs(staying - arriving)  # of the less likely way to the more likely one
                ratio = 0.0
                log_both = max(staying, arriving)
                if log_ratio > NEGLIGIBLE:
                    ratio = np.exp(log_ratio)
                    log_both += np.log1p(ratio)
                stayed[state, frame] = (1.0 if staying > arriving else ratio) / (1 + ratio)
                forward[state] = log_both + emissions[state, frame]
            forward[0] += log_stay[0] + emissions[0, frame]
        unit_likelihoods[unit] = forward.max() + np.log(np.exp(forward - forward.max()).sum())
        occupancy[:, last] = np.exp(forward - unit_likelihoods[unit])
    return unit_likelihoods, stayed, occupancy


@kernel()
def _backward(stayed: np.ndarray, bounds: np.ndarray, occupancy: np.ndarray) -> np.ndarray:
    """Fill in `occupancy` from each unit's last frame back to its first, and return the expected transitions."""
    states = len(occupancy)
    transitions = np.zeros((2, states))
    for unit in range(len(bounds) - 1):
        first = bounds[unit]
        for frame in range(bounds[unit + 1] - 1, first - 1, -1):
            for state in range(states):
                share = occupancy[state, frame]
                if share < 1e-12:
                    occupancy[state, frame] = 0.0
                elif frame > first:
                    staying = share * stayed[state, frame]
                    occupancy[state, frame - 1] += staying
                    transitions[STAYS, state] += staying
                    if state > 0:
                        occupancy[state - 1, frame - 1] += share - staying
                        transitions[MOVES, state - 1] += share - staying
    return transitions
