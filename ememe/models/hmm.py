"""One left-to-right HMM of diagonal Gaussian mixtures per class, trained by Baum-Welch. A GMM has one state."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ememe.models.arrays import finite_matrix
from ememe.models.base import VARIANCE_FLOOR, Model
from ememe.models.baum_welch import (
    MOVES,
    STAYS,
    Block,
    Parameters,
    Statistics,
    expect,
    frame_blocks,
    maximise,
    unit_log_likelihoods,
)

TOLERANCE = 1e-3  # training ends when the log likelihood per frame gains less
CLUSTERED_FRAMES_PER_GAUSSIAN = 200
KMEANS_ITERATIONS = 8
PRIOR_FRAMES = 0.1  # of its state's average frame that each Gaussian starts with, so that none is empty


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
        models = [Parameters(*arrays) for arrays in zip(self.weights_, self.means_, self.variances_, self.stay_)]
        rows = []
        for block in frame_blocks(X, self.center_, np.float64):
            rows.append(np.column_stack([unit_log_likelihoods(block, model) for model in models]))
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

    def _fit_class(self, units: list[np.ndarray], variance_floor: np.ndarray) -> Parameters:
        blocks = list(frame_blocks(units, self.center_, np.float32))
        model = self._initial_model(blocks, variance_floor)
        previous_likelihood = -np.inf
        for _ in range(self.iterations):
            statistics, log_likelihood = expect(blocks, model)
            model = maximise(statistics, model, variance_floor)
            if abs(log_likelihood - previous_likelihood) < self.tolerance:
                break
            previous_likelihood = log_likelihood
        return model

    def _initial_model(self, blocks: list[Block], variance_floor: np.ndarray) -> Parameters:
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
        return maximise(Statistics(sums, transitions), Parameters(unused, unused, unused, unused), variance_floor)


class GMM(HMM):
    """A diagonal Gaussian mixture for each class. X is a list of (frames, features) matrices, one for each unit."""

    tunable = {"gaussians": (1, 4096), "iterations": (1, 1000)}

    def __init__(
        self, gaussians: int = 16, iterations: int = 20, tolerance: float = TOLERANCE, random_state: int = 0
    ) -> None:
        super().__init__(1, gaussians, iterations, tolerance, random_state)


def _equal_parts(block: Block, parts: int) -> np.ndarray:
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
