"""The decoder of episodes, against trying every path."""

from itertools import groupby, product

import numpy as np
import pytest

from ememe.recognition.viterbi import STEP, Costs, ScoredTurn, best_path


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
        turn = ScoredTurn(random.normal(size=(steps, 3)), random.random(steps), np.zeros(steps), 0, steps * STEP)
        entry_costs = (costs.change_cost + costs.loud_cost * turn.loudness[1:]) / STEP
        totals = turn.scores[np.arange(steps), paths].sum(axis=1) - (np.diff(paths) != 0) @ entry_costs
        np.testing.assert_array_equal(best_path(turn, costs), paths[totals.argmax()])
