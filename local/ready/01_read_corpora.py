#!/usr/bin/env python3
"""Stage 1: read the corpora, cut out their pauses, and bring them to one level. Writes data/speech."""

from functools import partial
from pathlib import Path

import numpy as np

from ememe.corpora.collection import SOURCES
from ememe.evaluation.leaks import file_fingerprints
from ememe.recipe.outputs import signature, watch
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.start import LEARNED_FROM
from ememe.recipe.step import run_step


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.speech(), partial(read_corpora, plan))


def read_corpora(plan: ReadyPlan, folder: Path) -> None:
    pieces = Pieces.cut({name: SOURCES[name].clips(plan.corpus / name) for name in plan.corpus_weights})
    pieces.write(folder)
    files = pieces.table["file"].unique().tolist()
    np.save(folder / LEARNED_FROM, file_fingerprints(files))
    watch(folder, {path: signature(path) for path in files}, "")


if __name__ == "__main__":
    run_step(main)
