#!/usr/bin/env python3
"""Stage 3: pool both encoders' layers over spliced speech, in int8 as prediction will. Writes exp/pooled."""

from functools import partial
from pathlib import Path

import numpy as np

from ememe.features.encoders.encoder import Encoder
from ememe.recipe.ready.pieces import Pieces, pool_layers
from ememe.recipe.ready.stages import FEATURES, ReadyPlan, make, read_plan
from ememe.recipe.step import run_step


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.pooled_small(), partial(pool, plan, plan.small_in(plan.blend().path)))
    make(plan.pooled_large(), partial(pool, plan, plan.encoder("large")))


def pool(plan: ReadyPlan, encoder: Encoder, folder: Path) -> None:
    np.save(folder / FEATURES, pool_layers(encoder, Pieces.read(plan.speech().path).for_heads()))


if __name__ == "__main__":
    run_step(main)
