"""One left-to-right HMM of diagonal Gaussian mixtures per class, trained by Baum-Welch. A GMM has one state."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ememe.kernels import kernel
from ememe.models.base import VARIANCE_FLOOR, Model, finite_matrix

BLOCK_FRAMES = 4096
TOLERANCE = 1e-3  # training ends when the log likelihood per frame gains less
MIN_OCCUPANCY = 1e-3  # in frames; a Gaussian or state with less keeps its parameters
NEGLIGIBLE = -30.0  # log probabilities are cut off here, which keeps slow denormal numbers out


class Parameters(NamedTuple):
    weights: np.ndarray  # (states, gaussians)
    means: np.ndarray  # (states, gaussians, features)
    variances: np.ndarray
    stay: np.ndarray  # (states,) the chance of not moving on


class Block(NamedTuple):
    """Whole units. A frame is a row of x, x squared and 1, so that densities and statistics are matrix products."""

    frames: np.ndarray
    bounds: np.ndarray


class HMM(Model):
    """X is a list of (frames, features) matrices. A path starts in the first state and may end in any."""

    takes_frames = True
    copies = 3.0
    tunable = {"states": (1, 100), "gaussians": (1, 1024), "iterations": (1, 1000)}

    def __init__(
        self,
        states: int = 3,
        gaussians: int = 8,
        iterations: int = 20,
        tolerance: float = TOLERANCE,
        random_state: int = 0,
    ) -> None:
        self.states, self.gaussians, self.iterations = states, gaussians, iterations
        self.tolerance, self.random_state = tolerance, random_state

    def log_likelihoods(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """Of each unit under each class's model."""
        models = [Parameters(*each) for each in zip(self.weights_, self.means_, self.variances_, self.stay_)]
        return np.vstack(
            [
                np.column_stack([_expect(block, model, posteriors=False)[0] for model in models])
                for block in _blocks(X, self.center_, np.float64)
            ]
        )

    def _checked(self, X: Any) -> list[np.ndarray]:
        units = [finite_matrix(unit) for unit in X]
        if any(not len(unit) or unit.shape[1] != units[0].shape[1] for unit in units):
            raise ValueError("every unit needs one frame or more, with the same features")
        return units

    def _scores(self, X: list[np.ndarray]) -> np.ndarray:
        # Per frame: frames are far from independent, and the totals would make every posterior 0 or 1.
        return self.log_likelihoods(X) / np.array([len(unit) for unit in X])[:, None]

    def _fit(self, X: list[np.ndarray], targets: np.ndarray, groups: np.ndarray) -> None:
        total = sum(map(len, X))
        self.center_: np.ndarray = np.sum([unit.sum(0, dtype=np.float64) for unit in X], 0) / total
        variance = sum(np.square(unit - self.center_).sum(0) for unit in X) / np.float64(total)
        floor = VARIANCE_FLOOR * np.where(variance > 1e-12, variance, 1.0)
        fitted = [self._fit_class([X[i] for i in np.flatnonzero(targets == k)], floor) for k in np.unique(targets)]
        self.weights_, self.means_, self.variances_, self.stay_ = (np.stack(each) for each in zip(*fitted))

    def _fit_class(self, units: list[np.ndarray], floor: np.ndarray) -> Parameters:
        blocks = list(_blocks(units, self.center_, np.float32))
        frames = sum(map(len, units))
        model, previous = self._first_guess(blocks, floor), -np.inf
        for _ in range(self.iterations):
            statistics = np.zeros((model.weights.size, 2 * len(floor) + 1))
            moves, likelihood = np.zeros((2, self.states)), 0.0
            for block in blocks:
                totals, posteriors, block_moves = _expect(block, model, posteriors=True)
                statistics += posteriors @ block.frames
                moves += block_moves
                likelihood += totals.sum() / frames
            model = _maximise(statistics.reshape(*model.weights.shape, -1), moves, model, floor)
            if abs(likelihood - previous) < self.tolerance:
                break
            previous = likelihood
        return model

    def _first_guess(self, blocks: list[Block], floor: np.ndarray) -> Parameters:
        """Each unit is cut into equal parts, one a state, and a sample of each state's frames is clustered."""
        from sklearn.cluster import kmeans_plusplus  # slow to import, and prediction does without it

        random, width = np.random.default_rng(self.random_state), len(floor)
        lengths = np.concatenate([np.diff(block.bounds) for block in blocks])
        step = max(1, lengths.sum() // (200 * self.gaussians * self.states))
        sample = np.vstack([block.frames[::step] for block in blocks])
        places = [np.concatenate([np.arange(n) / n for n in np.diff(block.bounds)])[::step] for block in blocks]
        states = (np.concatenate(places) * self.states).astype(int)
        statistics = np.zeros((self.states, self.gaussians, sample.shape[1]))
        for state in range(self.states):
            own = sample[states == state] if (states == state).any() else sample
            own = own if len(own) >= self.gaussians else own[np.arange(self.gaussians) % len(own)]
            points = (own[:, :width] / np.sqrt(floor)).astype(np.float32)
            centres = kmeans_plusplus(points, self.gaussians, random_state=random.integers(2**31), n_local_trials=2)[0]
            for _ in range(8):
                nearest = (points @ centres.T - 0.5 * np.square(centres).sum(1)).argmax(1)
                members = (nearest == np.arange(self.gaussians)[:, None]).astype(np.float32)
                centres = members @ points / np.maximum(members.sum(1, keepdims=True), 1)
            statistics[state] = members @ own + 0.1 * own.mean(0)
        moves = np.outer([max(lengths.mean() / self.states - 1, 1), 1], np.ones(self.states))
        nothing = np.zeros(1)
        return _maximise(statistics, moves, Parameters(nothing, nothing, nothing, nothing), floor)


class GMM(HMM):
    tunable = {"gaussians": (1, 4096), "iterations": (1, 1000)}

    states = 1

    def __init__(
        self,
        gaussians: int = 16,
        iterations: int = 20,
        tolerance: float = TOLERANCE,
        random_state: int = 0,
    ) -> None:
        self.gaussians, self.iterations = gaussians, iterations
        self.tolerance, self.random_state = tolerance, random_state


def _blocks(units: Sequence[np.ndarray], center: np.ndarray, dtype: type) -> Iterator[Block]:
    ends = np.cumsum([len(unit) for unit in units])
    edges = [0, *(np.flatnonzero(np.diff(ends // BLOCK_FRAMES)) + 1), len(units)]
    for first, last in zip(edges, edges[1:]):
        centred = (np.vstack(units[first:last]) - center).astype(dtype)
        bounds = np.concatenate([[0], ends[first:last] - (ends[first - 1] if first else 0)])
        yield Block(np.hstack([centred, np.square(centred), np.ones((len(centred), 1), dtype)]), bounds)


def _expect(block: Block, model: Parameters, posteriors: bool) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's log likelihood; if asked, each Gaussian's share of each frame, and the expected stays and moves."""
    precision = 1 / model.variances
    spread = (np.log(2 * np.pi * model.variances) + model.means**2 * precision).sum(2)
    terms = np.concatenate(
        [model.means * precision, -precision / 2, (np.log(model.weights) - spread / 2)[..., None]], 2
    )
    shares = terms.reshape(model.weights.size, -1).astype(block.frames.dtype) @ block.frames.T
    shares = shares.reshape(*model.weights.shape, -1)
    peak = shares.max(1)
    shares -= peak[:, None]
    np.exp(np.maximum(shares, NEGLIGIBLE, out=shares), out=shares)
    mass = shares.sum(1)
    emissions = (peak + np.log(mass)).astype(np.float64)
    if len(model.stay) == 1:
        totals, occupancy, moves = np.add.reduceat(emissions[0], block.bounds[:-1]), 1.0, np.zeros((2, 1))
    else:
        totals, occupancy, moves = _forward_backward(emissions, block.bounds, model.stay, posteriors)
    if posteriors:
        shares *= (occupancy / mass).astype(shares.dtype)[:, None]
    return totals, shares.reshape(model.weights.size, -1), moves


def _maximise(statistics: np.ndarray, moves: np.ndarray, old: Parameters, floor: np.ndarray) -> Parameters:
    width, occupancy = len(floor), np.maximum(statistics[..., -1:], 1e-10)
    seen = occupancy > MIN_OCCUPANCY
    means = np.where(seen, statistics[..., :width] / occupancy, old.means)
    variances = np.where(seen, statistics[..., width:-1] / occupancy - means**2, old.variances)
    leaving = moves.sum(0)
    stay = np.where(leaving > MIN_OCCUPANCY, moves[0] / np.maximum(leaving, 1e-10), old.stay).clip(1e-4, 1 - 1e-4)
    stay[-1] = 1.0
    weights = occupancy[..., 0] / occupancy.sum(1)
    return Parameters(weights, means, np.maximum(variances, floor), stay)


@kernel(error_model="numpy")
def _forward_backward(
    emissions: np.ndarray, bounds: np.ndarray, stay: np.ndarray, posteriors: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Forward in the log domain, noting each state's chance of having stayed; backward needs only those chances."""
    states = len(stay)
    log_stay, log_move = np.log(stay), np.log(1 - stay)
    totals, moves = np.empty(len(bounds) - 1), np.zeros((2, states))
    stayed, occupancy = np.ones(emissions.shape), np.zeros(emissions.shape)
    forward = np.empty(states)
    for unit in range(len(totals)):
        first, last = bounds[unit], bounds[unit + 1] - 1
        forward[:] = -np.inf
        forward[0] = emissions[0, first]
        for t in range(first + 1, last + 1):
            for s in range(min(states - 1, t - first), 0, -1):
                here, before = forward[s] + log_stay[s], forward[s - 1] + log_move[s - 1]
                ratio = np.exp(-abs(here - before)) if abs(here - before) < -NEGLIGIBLE else 0.0
                stayed[s, t] = (1.0 if here > before else ratio) / (1 + ratio)
                forward[s] = max(here, before) + (np.log1p(ratio) if ratio else 0.0) + emissions[s, t]
            forward[0] += log_stay[0] + emissions[0, t]
        totals[unit] = forward.max() + np.log(np.exp(forward - forward.max()).sum())
        if posteriors:
            occupancy[:, last] = np.exp(forward - totals[unit])
            for t in range(last, first - 1, -1):
                for s in range(states):
                    if occupancy[s, t] < 1e-12:
                        occupancy[s, t] = 0.0
                    elif t > first:
                        staying = occupancy[s, t] * stayed[s, t]
                        occupancy[s, t - 1] += staying
                        moves[0, s] += staying
                        if s:
                            occupancy[s - 1, t - 1] += occupancy[s, t] - staying
                            moves[1, s - 1] += occupancy[s, t] - staying
    return totals, occupancy, moves
