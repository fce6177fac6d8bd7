#!/usr/bin/env python3
"""Stage 3: tune the student. Writes exp/tuning. If it is stopped, the same command goes on from its checkpoint."""

from functools import partial
from pathlib import Path

import numpy as np

from ememe.recipe.ready.heads import CorpusRidge, grouped_by_corpus, piece_weights
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step
from ememe.recognition.classifier import Classifier

TEACHER_ALPHA = 0.3
TEACHER_SHARPNESS = 7.0
BALANCE = 0.5  # surprise has few clips, which the student would learn by heart at full weight


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.tuning(), partial(tune_student, plan))


def tune_student(plan: ReadyPlan, folder: Path) -> None:
    """Write the encoders `calibration`, which has not learned from the corpora that are left out, and `final`."""
    from ememe.models.tuning import Examples, Schedule  # brings torch
    from ememe.recipe.finetuning import distilled_targets, tune

    settings = plan.settings
    all_pieces = Pieces.read(plan.speech().path)
    frozen = np.load(plan.teacher().path / "features.npz")["frozen"]
    schedule = Schedule(settings["steps"], settings["batch"], settings["learning_rate"], seed=settings["seed"])
    phases: list[tuple[str, list[str], int]] = [
        ("calibration", settings["left_out"], round(settings["calibration_step"] * schedule.steps)),
        ("final", [], schedule.steps),
    ]
    for phase, left_out, last_step in phases:
        is_used = ~all_pieces.table["corpus"].isin(left_out).to_numpy()
        pieces = all_pieces.take(is_used)
        teacher = Classifier(CorpusRidge(TEACHER_ALPHA, plan.corpus_weights, BALANCE, TEACHER_SHARPNESS), None, "train")
        features = grouped_by_corpus(pieces.table, [frozen[is_used]])
        targets = distilled_targets(teacher, features, pieces.table["label"].to_numpy(), settings["teacher_share"])
        weights = piece_weights(pieces.table, plan.corpus_weights, BALANCE)
        examples = Examples(pieces.audio(), targets, weights, pieces.table["speaker"].to_numpy())
        tune(plan.encoder("student"), examples, schedule, last_step, folder / "checkpoint.pt", folder / phase)


if __name__ == "__main__":
    run_step(main)
