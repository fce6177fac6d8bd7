"""Which class holds when within a turn: an HMM with a least duration over the windows' scores, and its tuning."""

from itertools import product
from typing import NamedTuple

import numpy as np

from ememe.segmenters.windows import STEP, WindowedTurn

LOWEST_SCORE = -8.0  # no single window may veto a class
CHANGE_COSTS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
LOUD_COSTS = (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)
TOLERANCE = 0.002  # among costs this close to the least error, those that cut least win


class Costs(NamedTuple):
    """What a change of class costs, in log probability times seconds."""

    min_length: float = 0.8  # the seconds that a class holds at least
    change_cost: float = 0.5
    loud_cost: float = 1.0  # more, for a change in the middle of a sound


def decode_turn(
    turn: WindowedTurn, window_scores: np.ndarray, costs: Costs, ending_pause: float = np.inf
) -> tuple[np.ndarray, np.ndarray]:
    """Cut a turn where its class changes, and at each `ending_pause`. Return the runs' times and their mean scores."""
    scores = step_scores(turn, window_scores)
    changes = np.flatnonzero(np.diff(best_path(scores, turn.loudness, costs))) + 1
    times = turn.quietest[changes]
    if len(turn.word_edges):
        nearest = np.searchsorted((turn.word_edges[1:] + turn.word_edges[:-1]) / 2, times)
        times = turn.word_edges[nearest]
    times = np.unique(times.round(2))
    inside = times[(times > turn.start + STEP) & (times < turn.end - STEP)]
    (recorded,) = turn.analysed.to_recorded(np.array([[turn.start, turn.end]]))
    pauses = turn.analysed.to_spoken(turn.analysed.within(*recorded).between_pauses(ending_pause)[1:, 0])
    edges = np.concatenate([[turn.start], np.union1d(inside, pauses), [turn.end]])
    first_steps = ((edges[:-1] - turn.start) / STEP).round().astype(int).clip(0, len(scores) - 1)
    step_counts = np.maximum(1, np.diff(np.append(first_steps, len(scores))))
    mean_scores = np.add.reduceat(scores, first_steps) / step_counts[:, None]
    return np.column_stack([edges[:-1], edges[1:]]), mean_scores


def step_scores(turn: WindowedTurn, window_scores: np.ndarray) -> np.ndarray:
    """Average the windows that cover each step. A window weighs most at its middle."""
    steps = len(turn.loudness)
    total = np.zeros((steps, window_scores.shape[1]))
    weight = np.zeros((steps, 1))
    windows = ((turn.windows - turn.start) / STEP).round().astype(int)
    for (first, stop), scores in zip(windows, window_scores.clip(LOWEST_SCORE)):
        first = min(max(first, 0), steps - 1)
        stop = min(max(stop, first + 1), steps)
        taper = np.hanning(stop - first + 2)[1:-1, None]
        total[first:stop] += taper * scores
        weight[first:stop] += taper
    return total / np.maximum(weight, 1e-9)


def best_path(scores: np.ndarray, loudness: np.ndarray, costs: Costs) -> np.ndarray:
    """Find each step's class on the best path on which a class holds `costs.min_length` or longer."""
    entry_costs = (costs.change_cost + costs.loud_cost * loudness) / STEP
    steps, classes = scores.shape
    shortest = min(max(1, round(costs.min_length / STEP)), steps)
    sums = np.vstack([np.zeros(classes), scores.cumsum(0)])  # of the scores before each step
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


class LabelledTurn(NamedTuple):
    """A turn to tune on, with a row for each step."""

    scores: np.ndarray
    loudness: np.ndarray
    truth: np.ndarray  # the true class's column, or -1


class _Trial(NamedTuple):
    changes: int
    error: float
    costs: Costs


def best_costs(turns: list[LabelledTurn], min_length: float) -> Costs:
    """Try every pair of costs, and return those that label the most steps rightly."""
    truth = np.concatenate([turn.truth for turn in turns])
    is_known = truth >= 0
    trials = []
    for change_cost, loud_cost in product(CHANGE_COSTS, LOUD_COSTS):
        costs = Costs(min_length, change_cost, loud_cost)
        path = np.concatenate([best_path(turn.scores, turn.loudness, costs) for turn in turns])
        error = float(np.mean(path[is_known] != truth[is_known])) if is_known.any() else 0.0
        trials.append(_Trial(int(np.count_nonzero(np.diff(path))), error, costs))
    least_error = min(trial.error for trial in trials)
    return min(trial for trial in trials if trial.error <= least_error + TOLERANCE).costs
