#!/usr/bin/env python3
"""Stage 5: tune the network that tells speakers apart. Writes exp/voices. A stopped run goes on from its checkpoint."""

from functools import partial
from pathlib import Path

import numpy as np

from ememe.corpora.collection import SOURCES
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step
from ememe.segmenters.voices import NETWORK


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.voices(), partial(tune, plan))


def tune(plan: ReadyPlan, folder: Path) -> None:
    """Tune on the corpora that name their speakers."""
    from ememe.models.training import Schedule
    from ememe.models.voice_tuning import Voices, VoiceTuner, read_start, write_network

    start = read_start(plan.corpus)
    pieces = Pieces.read(plan.speech().path)
    audio = pieces.audio()
    weights = {name: weight for name, weight in plan.corpus_weights.items() if SOURCES[name].names_speakers}
    corpora = []
    for name in weights:
        speakers = pieces.table[pieces.table["corpus"] == name].groupby("speaker").groups
        corpora.append([[audio[row] for row in rows] for rows in speakers.values()])

    settings = plan.settings
    steps, batch, learning_rate = (settings[f"voices.{key}"] for key in ("steps", "batch", "learning_rate"))
    tuner = VoiceTuner(start, Schedule(steps, batch, learning_rate, seed=settings["seed"]), folder / "checkpoint.pt")
    tuner.run(Voices(corpora, np.array(list(weights.values()))))
    write_network(tuner.blended_weights(settings["pretrained_share"]), folder / NETWORK.name)


if __name__ == "__main__":
    run_step(main)
