#!/usr/bin/env python3
"""Stage 3: tune the student. Writes exp/tuning. If it is stopped, the same command goes on from its checkpoint."""

from pathlib import Path

import numpy as np

from ememe.recipe.ready.plan import ReadyPlan, make, run_stage
from ememe.recipe.ready.speech import Speech


def main(plan: ReadyPlan) -> None:
    def fill(folder: Path) -> None:
        from ememe.recipe.ready.distilling import distil  # brings torch

        teacher_features = np.load(plan.teacher().path / "features.npz")["frozen"]
        distil(Speech.read(plan.speech().path), teacher_features, plan.design, folder)

    make(plan.tuning(), fill)


if __name__ == "__main__":
    run_stage(__doc__, main)
