#!/usr/bin/env python3
"""Stage 2: pool the frozen teacher's layers over all speech. Writes exp/teacher."""

from pathlib import Path

import numpy as np

from ememe.recipe.ready.plan import ReadyPlan, make, run_stage
from ememe.recipe.ready.speech import Speech, pool_layers


def main(plan: ReadyPlan) -> None:
    def fill(folder: Path) -> None:
        speech = Speech.read(plan.speech().path)
        np.savez(folder / "features.npz", frozen=pool_layers(plan.teacher_encoder(), speech.half_augmented()))

    make(plan.teacher(), fill)


if __name__ == "__main__":
    run_stage(__doc__, main)
