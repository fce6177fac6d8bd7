#!/usr/bin/env python3
"""Stage 5: tune the network that tells speakers apart. Writes exp/voices. A stopped run goes on from its checkpoint."""

import hashlib
import io
import zipfile
from functools import partial
from pathlib import Path

import numpy as np

from ememe.corpora.collection import SOURCES
from ememe.errors import EmemeError
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step
from ememe.segmenters.voices import NETWORK

WHEEL = "Resemblyzer-0.1.4-py3-none-any.whl"
WHEEL_SHA256 = "8f12eb2f1a9982d32e8db7856de754709b59c93a77bcf0ff536584b619a9dd1f"


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.voices(), partial(tune, plan))


def tune(plan: ReadyPlan, folder: Path) -> None:
    """Tune on the corpora that name their speakers."""
    import torch

    from ememe.models.training import Schedule
    from ememe.models.voice_tuning import Voices, VoiceTuner, write_network

    start = torch.load(read_start(plan.corpus), map_location="cpu", weights_only=True)["model_state"]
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


def read_start(corpora: Path) -> io.BytesIO:
    """Return Resemblyzer's weights, from its makers' wheel."""
    wheel = corpora / WHEEL
    if not wheel.is_file() or hashlib.sha256(wheel.read_bytes()).hexdigest() != WHEEL_SHA256:
        raise EmemeError(
            f"{wheel}: is missing or changed; in its folder, run: pip download --no-deps resemblyzer==0.1.4"
        )
    with zipfile.ZipFile(wheel) as archive:
        return io.BytesIO(archive.read("resemblyzer/pretrained.pt"))


if __name__ == "__main__":
    run_step(main)
