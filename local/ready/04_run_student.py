#!/usr/bin/env python3
"""Stage 4: blend the student, and pool its layers over all speech in int8, as prediction will. Writes exp/student.

Distant copies of the neutral corpora are added here, for the teacher too.
"""

from itertools import chain
from pathlib import Path

import numpy as np

from ememe.recipe.ready.blending import blend
from ememe.recipe.ready.distant import distant_speech
from ememe.recipe.ready.plan import ReadyPlan, in_int8, make, run_stage
from ememe.recipe.ready.speech import Speech, pool_layers


def main(plan: ReadyPlan) -> None:
    def fill(folder: Path) -> None:
        speech = Speech.read(plan.speech().path)
        distant = list(distant_speech(speech))
        features = {"distant_teacher": pool_layers(plan.teacher_encoder(), distant)}
        for phase in ("rehearsal", "final"):
            blend(
                plan.tuning().path / phase, in_int8(plan.design.student), plan.design.pretrained_share, folder / phase
            )
            features[phase] = pool_layers(plan.student_in(folder / phase), chain(speech.half_augmented(), distant))
        np.savez(folder / "features.npz", allow_pickle=False, **features)

    make(plan.student(), fill)


if __name__ == "__main__":
    run_stage(__doc__, main)
