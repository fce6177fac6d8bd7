"""Which class holds when: an HMM with a least duration, decoded over the scores of sliding windows."""

from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ememe.audio import Audio, read_blocks
from ememe.kernels import kernel
from ememe.segmentation.vad import FRAMES_PER_SECOND, LevelMeter

STEP = 0.05
FRAMES_PER_STEP = round(STEP * FRAMES_PER_SECOND)
LOWEST_SCORE = -8.0  # no single window may veto a class
DIP_DB = 40.0  # a change is cheapest where the level lies this far below the speech around it
TOLERANCE = 0.005  # among settings this close to the least error, the one that cuts least wins
TUNING_STEPS = 100_000


class Decoder(NamedTuple):
    """Costs are in log probability times seconds."""

    min_length: float = 0.8
    change_cost: float = 0.5
    loud_cost: float = 1.0  # more, for a change in the middle of a sound


class Stretch(NamedTuple):
    """One turn, a row per step."""

    scores: np.ndarray
    loudness: np.ndarray  # at the step's start: 0 in a deep dip, 1 at a peak
    quietest: np.ndarray  # the time of the lowest level near the step's start
    start: float
    end: float


def stretch(audio: Audio, start: float, end: float, windows: np.ndarray, scores: np.ndarray) -> Stretch:
    """A step's score is the mean over the windows that cover it, each weighing most at its middle."""
    steps = max(1, round((end - start) / STEP))
    total, weight = np.zeros((steps, scores.shape[1])), np.zeros((steps, 1))
    for (first, last), own in zip(((windows - start) / STEP).round().astype(int), scores.clip(LOWEST_SCORE)):
        first = min(max(first, 0), steps - 1)
        taper = np.hanning(min(max(last, first + 1), steps) - first + 2)[1:-1, None]
        total[first : first + len(taper)] += taper * own
        weight[first : first + len(taper)] += taper
    meter = LevelMeter()
    levels = np.concatenate([meter.feed(block) for block in read_blocks(audio, start, end)] or [np.zeros(0)])[1:]
    levels = levels if len(levels) else np.zeros(1)
    depth = sliding_window_view(np.pad(levels, FRAMES_PER_SECOND // 2, "edge"), FRAMES_PER_SECOND + 1).max(1) - levels
    near = (np.arange(steps)[:, None] * FRAMES_PER_STEP + np.arange(-2, 3)).clip(0, len(levels) - 1)
    deepest = near[np.arange(steps), depth[near].argmax(1)]
    loudness = 1 - (depth[deepest] / DIP_DB).clip(0, 1)
    return Stretch(total / np.maximum(weight, 1e-9), loudness, start + deepest / FRAMES_PER_SECOND, start, end)


@kernel()
def _viterbi(scores: np.ndarray, costs: np.ndarray, shortest: int) -> np.ndarray:
    """Each step's class. A class holds for `shortest` steps or more, and entering one at step t costs `costs[t]`."""
    steps, classes = scores.shape
    shortest = min(shortest, steps)
    sums, best = np.zeros((steps + 1, classes)), np.full((steps + 1, classes), -np.inf)
    entered = np.zeros((steps + 1, classes), np.bool_)
    best[0] = 0
    for t in range(1, steps + 1):
        entry = -np.inf if t < shortest else best[t - shortest].max() - (costs[t - shortest] if t > shortest else 0)
        for k in range(classes):
            sums[t, k] = sums[t - 1, k] + scores[t - 1, k]
            if t >= shortest:
                held = best[t - 1, k] + scores[t - 1, k] if t > shortest else -np.inf
                fresh = entry + sums[t, k] - sums[t - shortest, k]
                best[t, k], entered[t, k] = max(held, fresh), fresh > held
    path, t, k = np.empty(steps, np.int64), steps, int(best[steps].argmax())
    while t > 0:
        first = t - shortest if entered[t, k] else t - 1
        for step in range(first, t):
            path[step] = k
        t, k = first, int(best[first].argmax()) if entered[t, k] else k
    return path


def _path(turn: Stretch, decoder: Decoder) -> np.ndarray:
    costs = (decoder.change_cost + decoder.loud_cost * turn.loudness) / STEP
    return _viterbi(turn.scores, costs, max(1, round(decoder.min_length / STEP)))


def decode(turn: Stretch, decoder: Decoder, word_edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Spans that cover the turn, and each one's mean score. A boundary moves to the nearest of any `word_edges`."""
    changes = np.flatnonzero(np.diff(_path(turn, decoder))) + 1
    times = turn.quietest[changes]
    if len(word_edges):
        times = word_edges[np.searchsorted((word_edges[1:] + word_edges[:-1]) / 2, times)]
    times = np.unique(times.round(2))
    edges = np.concatenate([[turn.start], times[(times > turn.start + STEP) & (times < turn.end - STEP)], [turn.end]])
    firsts = ((edges[:-1] - turn.start) / STEP).round().astype(int).clip(0, len(turn.scores) - 1)
    counts = np.maximum(1, np.diff(np.append(firsts, len(turn.scores))))
    return np.column_stack([edges[:-1], edges[1:]]), np.add.reduceat(turn.scores, firsts) / counts[:, None]


def tune(turns: Sequence[Stretch], truths: Sequence[np.ndarray], durations: np.ndarray) -> Decoder:
    """`truths` give each step's class, or -1. The least duration comes from the true episodes' `durations`."""
    enough = int(np.searchsorted(np.cumsum([len(truth) for truth in truths]), TUNING_STEPS)) + 1
    chosen = np.random.default_rng(0).permutation(len(turns))[:enough]
    truth = np.concatenate([truths[i] for i in chosen])
    shortest = round(float(np.clip(0.8 * np.quantile(durations, 0.05), 2 * STEP, 2.0)), 2)
    tried = []
    for costs in product((0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6), (0.0, 0.25, 0.5, 1.0, 2.0, 4.0)):
        path = np.concatenate([_path(turns[i], Decoder(shortest, *costs)) for i in chosen])
        tried.append((np.count_nonzero(np.diff(path)), np.mean(path[truth >= 0] != truth[truth >= 0]), costs))
    least = min(error for _, error, _ in tried)
    return Decoder(shortest, *min(entry for entry in tried if entry[1] <= least + TOLERANCE)[2])
