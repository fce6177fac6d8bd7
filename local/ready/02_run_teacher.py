#!/usr/bin/env python3
"""Stage 2: pool the frozen teacher's layers over all speech. Writes exp/teacher."""

from functools import partial
from pathlib import Path

import numpy as np

from ememe.recipe.ready.pieces import Pieces, pool_layers
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.teacher(), partial(run_teacher, plan))


def run_teacher(plan: ReadyPlan, folder: Path) -> None:
    pieces = Pieces.read(plan.speech().path)
    np.savez(folder / "features.npz", frozen=pool_layers(plan.encoder("teacher"), pieces.half_augmented()))


if __name__ == "__main__":
    run_step(main)
