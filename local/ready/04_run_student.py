#!/usr/bin/env python3
"""Stage 4: blend the student, and pool its layers over all speech in int8, as prediction will. Writes exp/student.

Distant copies of the neutral corpora are added here, for the teacher too.
"""

from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import describe, verified_folder
from ememe.features.encoders.whisper_weights import WhisperWeights
from ememe.files import read_json
from ememe.recipe.ready.pieces import Pieces, pool_layers
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.student(), partial(run_student, plan))


def run_student(plan: ReadyPlan, folder: Path) -> None:
    pieces = Pieces.read(plan.speech().path)
    distant = list(pieces.distant_copies())
    features = {"distant_teacher": pool_layers(plan.encoder("teacher"), distant)}
    for phase in ("calibration", "final"):
        blend(plan, plan.tuning().path / phase, folder / phase)
        features[phase] = pool_layers(plan.student_in(folder / phase), chain(pieces.half_augmented(), distant))
    np.savez(folder / "features.npz", allow_pickle=False, **features)


def blend(plan: ReadyPlan, tuned: Path, target: Path) -> None:
    """Write a weighted mean of the student's weights before and after tuning.

    This is WiSE-FT (Wortsman et al. 2022). It keeps more of what carries over to other speakers and languages.
    """
    from ememe.models.tuning import write_whisper  # brings torch

    share = plan.settings["pretrained_share"]
    before = weights_of(plan.encoder("student"))
    mixed = {}
    for name, after in weights_of(plan.student_in(tuned)).items():
        mixed[name] = after + share * (before[name][: len(after)] - after)  # tuning keeps fewer positions
    write_whisper(target, read_json(tuned / "config.json"), mixed)


def weights_of(encoder: Encoder) -> WhisperWeights:
    spec = describe(encoder.source, encoder.depth, "float32")
    return WhisperWeights(verified_folder(encoder.source, spec), spec)


if __name__ == "__main__":
    run_step(main)
