"""One left-to-right HMM of diagonal Gaussian mixtures per class, trained by Baum-Welch. A GMM has one state.

A frame is expanded to a row of x, x squared and 1, so that densities and statistics are matrix products.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ememe.kernels import kernel
from ememe.models.arrays import finite_matrix
from ememe.models.estimator import VARIANCE_FLOOR, Model

TOLERANCE = 1e-3  # training ends when the log likelihood per frame gains less
CLUSTERED_FRAMES_PER_GAUSSIAN = 200
KMEANS_ITERATIONS = 8
PRIOR_FRAMES = 0.1  # of its state's average frame that each Gaussian starts with, so that none is empty

BLOCK_FRAMES = 4096
MIN_OCCUPANCY = 1e-3  # in frames; a Gaussian or state with less keeps its parameters
NEGLIGIBLE = -30.0  # log probabilities are cut off here, which keeps slow denormal numbers out
STAYS = 0  # the rows of transition counts
MOVES = 1


class _Parameters(NamedTuple):
    weights: np.ndarray  # (states, gaussians)
    means: np.ndarray  # (states, gaussians, features)
    variances: np.ndarray
    stay: np.ndarray  # (states,) the chance of not moving on


class _Block(NamedTuple):
    """Whole units, one after the other."""

    frames: np.ndarray  # expanded
    bounds: np.ndarray  # where each unit starts, and where the last one ends


class _Statistics(NamedTuple):
    """What the frames are expected to have done under a model."""

    sums: np.ndarray  # (states, gaussians, expanded features) of the frames, weighted by each Gaussian's share
    transitions: np.ndarray  # (2, states) STAYS in each state, and MOVES out of it


class HMM(Model):
    """A left-to-right HMM for each class. A path starts in the first state and may end in any.

    X is a list of (frames, features) matrices, one for each unit.
    """

    takes_frames = True
    copies = 3.0
    tunable = {"states": (1, 100), "gaussians": (1, 1024), "iterations": (1, 1000)}

    center_: np.ndarray  # the mean frame, which is taken off every frame

    def __init__(
        self,
        states: int = 3,
        gaussians: int = 8,
        iterations: int = 20,
        tolerance: float = TOLERANCE,
        random_state: int = 0,
    ) -> None:
        self.states = states
        self.gaussians = gaussians
        self.iterations = iterations
        self.tolerance = tolerance
        self.random_state = random_state

    def log_likelihoods(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """Return the log likelihood of each unit under each class's model."""
        models = [_Parameters(*arrays) for arrays in zip(self.weights_, self.means_, self.variances_, self.stay_)]
        rows = []
        for block in _frame_blocks(X, self.center_, np.float64):
            rows.append(np.column_stack([_unit_log_likelihoods(block, model) for model in models]))
        return np.vstack(rows)

    def _checked(self, X: Any) -> list[np.ndarray]:
        units = [finite_matrix(unit) for unit in X]
        if any(len(unit) == 0 or unit.shape[1] != units[0].shape[1] for unit in units):
            raise ValueError("every unit needs one frame or more, with the same features")
        return units

    def _scores(self, X: list[np.ndarray]) -> np.ndarray:
        # Per frame: frames are far from independent, and the totals would make every posterior 0 or 1.
        return self.log_likelihoods(X) / np.array([len(unit) for unit in X])[:, None]

    def _fit(self, X: list[np.ndarray], targets: np.ndarray, groups: np.ndarray) -> None:
        frame_count = sum(len(unit) for unit in X)
        self.center_ = np.sum([unit.sum(axis=0, dtype=np.float64) for unit in X], axis=0) / frame_count
        squares = np.zeros_like(self.center_)
        for unit in X:
            squares += np.square(unit - self.center_).sum(axis=0)
        variance = squares / frame_count
        variance_floor = VARIANCE_FLOOR * np.where(variance > 1e-12, variance, 1.0)

        models = []
        for target in range(len(self.classes_)):
            units = [X[index] for index in np.flatnonzero(targets == target)]
            models.append(self._fit_class(units, variance_floor))
        self.weights_ = np.stack([model.weights for model in models])
        self.means_ = np.stack([model.means for model in models])
        self.variances_ = np.stack([model.variances for model in models])
        self.stay_ = np.stack([model.stay for model in models])

    def _fit_class(self, units: list[np.ndarray], variance_floor: np.ndarray) -> _Parameters:
        blocks = list(_frame_blocks(units, self.center_, np.float32))
        model = self._initial_model(blocks, variance_floor)
        previous_likelihood = -np.inf
        for _ in range(self.iterations):
            statistics, log_likelihood = _expect(blocks, model)
            model = _maximise(statistics, model, variance_floor)
            if abs(log_likelihood - previous_likelihood) < self.tolerance:
                break
            previous_likelihood = log_likelihood
        return model

    def _initial_model(self, blocks: list[_Block], variance_floor: np.ndarray) -> _Parameters:
        """Cut each unit into equal parts, one for each state, and cluster a sample of each state's frames."""
        random = np.random.default_rng(self.random_state)
        lengths = np.concatenate([np.diff(block.bounds) for block in blocks])
        step = max(1, lengths.sum() // (CLUSTERED_FRAMES_PER_GAUSSIAN * self.gaussians * self.states))
        sample = np.vstack([block.frames[::step] for block in blocks])
        sample_states = np.concatenate([_equal_parts(block, self.states)[::step] for block in blocks])

        sums = np.zeros((self.states, self.gaussians, sample.shape[1]))
        for state in range(self.states):
            frames = sample[sample_states == state]
            if len(frames) == 0:  # the units are too short to reach this state
                frames = sample
            if len(frames) < self.gaussians:
                frames = frames[np.arange(self.gaussians) % len(frames)]
            scaled = frames[:, : len(variance_floor)] / np.sqrt(variance_floor)
            membership = _kmeans(scaled.astype(np.float32), self.gaussians, seed=random.integers(2**31))
            sums[state] = membership @ frames + PRIOR_FRAMES * frames.mean(axis=0)

        transitions = np.empty((2, self.states))
        transitions[STAYS] = max(lengths.mean() / self.states - 1, 1)
        transitions[MOVES] = 1
        unused = np.zeros(1)  # every Gaussian and state has frames, so none falls back on an older model
        return _maximise(_Statistics(sums, transitions), _Parameters(unused, unused, unused, unused), variance_floor)


class GMM(HMM):
    """A diagonal Gaussian mixture for each class. X is a list of (frames, features) matrices, one for each unit."""

    tunable = {"gaussians": (1, 4096), "iterations": (1, 1000)}

    def __init__(
        self, gaussians: int = 16, iterations: int = 20, tolerance: float = TOLERANCE, random_state: int = 0
    ) -> None:
        super().__init__(1, gaussians, iterations, tolerance, random_state)


def _equal_parts(block: _Block, parts: int) -> np.ndarray:
    """Return the part that each frame is in when every unit is cut into equal parts."""
    positions = np.concatenate([np.arange(length) / length for length in np.diff(block.bounds)])
    return (positions * parts).astype(int)


def _kmeans(points: np.ndarray, clusters: int, seed: np.integer) -> np.ndarray:
    """Cluster points roughly. Return a row for each cluster, with 1 for its points and 0 for the others."""
    from sklearn.cluster import kmeans_plusplus  # slow to import, and prediction does without it

    centres, _ = kmeans_plusplus(points, clusters, random_state=seed, n_local_trials=2)
    for _ in range(KMEANS_ITERATIONS):
        nearest = (points @ centres.T - 0.5 * np.square(centres).sum(axis=1)).argmax(axis=1)
        membership = (nearest == np.arange(clusters)[:, None]).astype(np.float32)
        centres = membership @ points / np.maximum(membership.sum(axis=1, keepdims=True), 1)
    return membership


# The likelihoods of units, and the two steps of Baum-Welch training.


def _frame_blocks(units: Sequence[np.ndarray], center: np.ndarray, dtype: type) -> Iterator[_Block]:
    """Centre and expand the units' frames, in blocks of about `BLOCK_FRAMES`."""
    bounds = np.cumsum([0, *map(len, units)])
    block_numbers = bounds[1:] // BLOCK_FRAMES
    first_units = np.flatnonzero(np.diff(block_numbers)) + 1
    for first, stop in pairwise([0, *first_units, len(units)]):
        centred = (np.vstack(units[first:stop]) - center).astype(dtype)
        frames = np.hstack([centred, np.square(centred), np.ones((len(centred), 1), dtype)])
        yield _Block(frames, bounds[first : stop + 1] - bounds[first])


def _unit_log_likelihoods(block: _Block, model: _Parameters) -> np.ndarray:
    """Return the log likelihood of each unit."""
    emissions, _, _ = _emissions(block.frames, model)
    return _align(emissions, block.bounds, model.stay, backward=False)[0]


def _expect(blocks: list[_Block], model: _Parameters) -> tuple[_Statistics, float]:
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
    return _Statistics(sums.reshape(*model.weights.shape, -1), transitions), log_likelihood


def _maximise(statistics: _Statistics, old: _Parameters, variance_floor: np.ndarray) -> _Parameters:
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
    return _Parameters(weights, means, np.maximum(variances, variance_floor), stay)


def _emissions(frames: np.ndarray, model: _Parameters) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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
