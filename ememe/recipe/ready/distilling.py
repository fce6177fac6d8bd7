"""Tuning the student on the labels and the teacher's scores."""

from pathlib import Path

import numpy as np

from ememe.features.encoders.encoder import Encoder
from ememe.models.arrays import log_softmax
from ememe.models.tuning import Examples, Schedule, Tuner
from ememe.recipe.ready.design import Design
from ememe.recipe.ready.heads import CLASSES, fit_head, one_hot, piece_weights
from ememe.recipe.ready.speech import Speech

TEACHER_ALPHA = 0.3
TEACHER_SHARPNESS = 7.0  # turns a ridge's outputs into log probabilities
BALANCE = 0.5  # surprise has few clips, which the student would learn by heart at full weight


def distil(speech: Speech, teacher_features: np.ndarray, design: Design, folder: Path) -> None:
    """Write the encoders `rehearsal`, which has not heard the corpora that are left out, and `final`."""
    student = Encoder.parse(design.student)
    schedule = Schedule(design.steps, design.batch, design.learning_rate, seed=design.seed)
    tuner = Tuner(student.source, student.depth, len(CLASSES), schedule, folder / "checkpoint.pt")
    is_early = ~speech.pieces["corpus"].isin(design.left_out).to_numpy()
    phases = {
        "rehearsal": (is_early, round(design.rehearsal * design.steps)),
        "final": (np.ones(len(speech), bool), design.steps),
    }
    for name, (is_used, last_step) in phases.items():
        if tuner.step <= last_step:
            tuner.run(_examples(speech, teacher_features, np.flatnonzero(is_used), design), last_step)
            tuner.write_encoder(folder / name)


def _examples(speech: Speech, teacher_features: np.ndarray, rows: np.ndarray, design: Design) -> Examples:
    pieces = speech.pieces.iloc[rows]
    features = teacher_features[rows]
    labels = one_hot(pieces["label"])
    weights = piece_weights(pieces, design.weights, BALANCE)
    teacher = fit_head(features, labels, weights, TEACHER_ALPHA)
    scores = np.exp(log_softmax(TEACHER_SHARPNESS * teacher.outputs(features)))
    targets = design.teacher_share * scores + (1 - design.teacher_share) * labels
    audio = speech.audio()
    return Examples([audio[row] for row in rows], targets, weights, pieces["speaker"].to_numpy())
