#!/usr/bin/env python3
"""Stage 1: read the corpora, cut out their pauses, and bring them to one level. Writes data/speech."""

from pathlib import Path

import numpy as np

from ememe.corpora.collection import SOURCES
from ememe.evaluation.leaks import file_fingerprints
from ememe.recipe.experiments import LEARNED_FROM
from ememe.recipe.outputs import signature, watch
from ememe.recipe.ready.plan import ReadyPlan, make, run_stage
from ememe.recipe.ready.speech import gather_speech


def main(plan: ReadyPlan) -> None:
    def fill(folder: Path) -> None:
        clips = {name: SOURCES[name].clips(path) for name, path in plan.corpus_folders().items()}
        speech = gather_speech(clips)
        speech.write(folder)
        files = speech.pieces["file"].unique().tolist()
        np.save(folder / LEARNED_FROM, file_fingerprints(files))
        watch(folder, {path: signature(path) for path in files}, "")

    make(plan.speech(), fill)


if __name__ == "__main__":
    run_stage(__doc__, main)
