"""The decoder of episodes, against trying every path."""

from itertools import groupby, product

import numpy as np
import pytest

from ememe.recognition.viterbi import Costs, best_path, decode_turn
from ememe.segmenters.speech import Speech
from ememe.segmenters.windows import STEP, WindowedTurn


@pytest.mark.parametrize("steps, shortest", list(product([1, 4, 7, 8], [1, 2, 3, 4, 9])))
def test_no_path_is_better(steps, shortest):
    random = np.random.default_rng(0)
    costs = Costs(shortest * STEP, 0.01, 0.03)
    paths = np.array(
        [
            path
            for path in product(range(3), repeat=steps)
            if all(len(list(run)) >= min(shortest, steps) for _, run in groupby(path))
        ]
    )
    for _ in range(20):
        scores, loudness = random.normal(size=(steps, 3)), random.random(steps)
        entry_costs = (costs.change_cost + costs.loud_cost * loudness[1:]) / STEP
        totals = scores[np.arange(steps), paths].sum(axis=1) - (np.diff(paths) != 0) @ entry_costs
        np.testing.assert_array_equal(best_path(scores, loudness, costs), paths[totals.argmax()])


def test_it_ignores_blips_and_snaps_to_words():
    scores = np.log(np.array([[0.9, 0.1], [0.1, 0.9]]))[np.repeat([0, 1, 0, 1], [20, 3, 17, 40])]
    edges = np.linspace(1, 5, 81)
    windows = np.column_stack([edges[:-1], edges[1:]])
    turn = WindowedTurn(Speech([0, 5]), windows, np.zeros(80), edges[:-1], word_edges=np.zeros(0))
    assert decode_turn(turn, scores, Costs())[0].tolist() == [[1, 3], [3, 5]]
    with_words = turn._replace(word_edges=np.array([2.0, 3.2]))
    assert decode_turn(with_words, scores, Costs())[0].tolist() == [[1, 3.2], [3.2, 5]]
