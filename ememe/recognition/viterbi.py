"""Which class holds when within a turn: an HMM with a least duration, decoded over the scores of sliding windows."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ememe.audio import Audio, read_blocks
from ememe.segmenters.energy import FRAMES_PER_SECOND, LevelMeter

STEP = 0.05  # seconds
FRAMES_PER_STEP = round(STEP * FRAMES_PER_SECOND)
LOWEST_SCORE = -8.0  # no single window may veto a class
DIP_DB = 40.0  # a change is cheapest where the level lies this far below the speech around it


class Costs(NamedTuple):
    """What a change of class costs, in log probability times seconds."""

    min_length: float = 0.8  # the seconds that a class holds at least
    change_cost: float = 0.5
    loud_cost: float = 1.0  # more, for a change in the middle of a sound


class ScoredTurn(NamedTuple):
    """One turn, with a row for each step."""

    scores: np.ndarray
    loudness: np.ndarray  # at the step's start: 0 in a deep dip, 1 at a peak
    quietest: np.ndarray  # the time of the lowest level near the step's start
    start: float
    end: float


def score_turn(audio: Audio, windows: np.ndarray, window_scores: np.ndarray) -> ScoredTurn:
    """Spread the scores of a turn's windows over its steps, and measure the level at each."""
    start, end = windows[0, 0], windows[-1, 1]
    steps = max(1, round((end - start) / STEP))
    scores = _step_scores(windows - start, window_scores, steps)
    depth = _depth_below_peaks(audio, start, end)
    near = (np.arange(steps)[:, None] * FRAMES_PER_STEP + np.arange(-2, 3)).clip(0, len(depth) - 1)
    deepest = near[np.arange(steps), depth[near].argmax(1)]
    loudness = 1 - (depth[deepest] / DIP_DB).clip(0, 1)
    return ScoredTurn(scores, loudness, start + deepest / FRAMES_PER_SECOND, start, end)


def _step_scores(windows: np.ndarray, window_scores: np.ndarray, steps: int) -> np.ndarray:
    """Average the windows that cover each step. A window weighs most at its middle."""
    total = np.zeros((steps, window_scores.shape[1]))
    weight = np.zeros((steps, 1))
    for (first, stop), scores in zip((windows / STEP).round().astype(int), window_scores.clip(LOWEST_SCORE)):
        first = min(max(first, 0), steps - 1)
        stop = min(max(stop, first + 1), steps)
        taper = np.hanning(stop - first + 2)[1:-1, None]
        total[first:stop] += taper * scores
        weight[first:stop] += taper
    return total / np.maximum(weight, 1e-9)


def _depth_below_peaks(audio: Audio, start: float, end: float) -> np.ndarray:
    """Measure how many dB each frame lies below the loudest one within half a second."""
    meter = LevelMeter()
    blocks = [meter.feed(block) for block in read_blocks(audio, start, end)]
    levels = np.concatenate([np.zeros(0), *blocks])[1:]  # the meter's smoothing lags by one frame
    if not len(levels):
        return np.zeros(1)
    padded = np.pad(levels, FRAMES_PER_SECOND // 2, "edge")
    return sliding_window_view(padded, FRAMES_PER_SECOND + 1).max(1) - levels


def best_path(turn: ScoredTurn, costs: Costs) -> np.ndarray:
    """Find each step's class on the best path on which a class holds `costs.min_length` or longer."""
    entry_costs = (costs.change_cost + costs.loud_cost * turn.loudness) / STEP
    steps, classes = turn.scores.shape
    shortest = min(max(1, round(costs.min_length / STEP)), steps)
    sums = np.vstack([np.zeros(classes), turn.scores.cumsum(0)])  # of the scores before each step
    # The best path through t steps that ends in class k scores sums[t, k] + leads[t, k]. Staying in a class keeps
    # the lead. A class that starts at t counts only `shortest` steps later, so that many steps are computed at once.
    leads = np.full((steps + shortest + 1, classes), -np.inf)
    leads[shortest : 2 * shortest] = 0
    for first in range(shortest, steps - shortest + 1, shortest):
        entries = slice(first, min(first + shortest, steps))
        best = (sums[entries] + leads[entries]).max(axis=1) - entry_costs[entries]
        ends = leads[entries.start + shortest - 1 : entries.stop + shortest]
        ends[1:] = best[:, None] - sums[entries]
        np.maximum.accumulate(ends, out=ends)
    path = np.zeros(steps, np.int64)
    end = steps
    while end > 0:
        winner = (sums[end] + leads[end]).argmax()
        start = int(np.searchsorted(leads[: end + 1, winner], leads[end, winner])) - shortest
        path[start:end] = winner
        end = start
    return path


def decode_turn(turn: ScoredTurn, costs: Costs, word_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Cut a turn into spans of one class, and average each one's scores. Boundaries move to any `word_edges`."""
    changes = np.flatnonzero(np.diff(best_path(turn, costs))) + 1
    times = turn.quietest[changes]
    if len(word_edges):
        nearest = np.searchsorted((word_edges[1:] + word_edges[:-1]) / 2, times)
        times = word_edges[nearest]
    times = np.unique(times.round(2))
    inside = times[(times > turn.start + STEP) & (times < turn.end - STEP)]
    edges = np.concatenate([[turn.start], inside, [turn.end]])
    first_steps = ((edges[:-1] - turn.start) / STEP).round().astype(int).clip(0, len(turn.scores) - 1)
    step_counts = np.maximum(1, np.diff(np.append(first_steps, len(turn.scores))))
    mean_scores = np.add.reduceat(turn.scores, first_steps) / step_counts[:, None]
    return np.column_stack([edges[:-1], edges[1:]]), mean_scores
