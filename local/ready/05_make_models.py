#!/usr/bin/env python3
"""Stage 5: fit and calibrate the heads. Writes exp/ready and exp/ready-large, which `ememe predict --model` takes."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.errors import say
from ememe.evaluation.card import card_text
from ememe.features.featurizer import Featurizer
from ememe.features.tuned import adopt
from ememe.files import write_text
from ememe.recipe.config import DEFAULTS
from ememe.recipe.experiments import LEARNED_FROM
from ememe.recipe.ready.card import ready_card
from ememe.recipe.ready.distant import DISTANT
from ememe.recipe.ready.models import Pooled, fit_classifier
from ememe.recipe.ready.plan import ReadyPlan, in_int8, make, run_stage
from ememe.recipe.ready.speech import Speech
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import save


def main(plan: ReadyPlan) -> None:
    for name, with_teacher in (("ready", False), ("ready-large", True)):
        make(plan.model(name), partial(write_model, plan, name, with_teacher))
    say(f"Use them with: ememe predict --model {plan.exp / 'ready'} FILE...")


def write_model(plan: ReadyPlan, name: str, with_teacher: bool, folder: Path) -> None:
    """Write a model with its own copy of the student. The teacher is too large for that, and comes from the hub."""
    speech = Speech.read(plan.speech().path)
    student = adopt(plan.student_in(plan.student().path / "final"), folder)
    encoders = [student]
    features = np.load(plan.student().path / "features.npz")
    pooled = [Pooled(features["final"], features["rehearsal"])]
    if with_teacher:
        encoders.append(plan.teacher_encoder())
        frozen = np.vstack([np.load(plan.teacher().path / "features.npz")["frozen"], features["distant_teacher"]])
        pooled.append(Pooled(final=frozen, rehearsal=frozen))
    distant = pd.DataFrame({"corpus": DISTANT, "label": "neutral"}, range(len(features["distant_teacher"])))
    classifier = fit_classifier(pd.concat([speech.pieces, distant], ignore_index=True), pooled, plan.design)
    featurizer = Featurizer({encoder.name: encoder for encoder in encoders})
    card = ready_card(name, speech, plan.design, [in_int8(plan.design.student), plan.teacher_encoder()])
    write_text(folder / "README.md", card_text(card))
    shutil.copyfile(plan.speech().path / LEARNED_FROM, folder / LEARNED_FROM)
    save(Recognizer("episode", "cautious", "", featurizer, classifier, DEFAULTS, card=dict(card)), folder)


if __name__ == "__main__":
    run_stage(__doc__, main)
