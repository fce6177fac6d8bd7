"""Tuning a fold's encoder on its training units, for a model that asks for that."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio.augmentation import EFFECTS
from ememe.audio.samples import SPEECH_DB, at_level
from ememe.features.featurizer import Features, Featurizer
from ememe.features.for_training import adopt, student_of
from ememe.models import make_model
from ememe.models.arrays import example_weights
from ememe.models.linear import FineTuned, Linear
from ememe.recipe.store import FeatureStore
from ememe.recipe.tasks import Training
from ememe.recognition.classifier import Classifier
from ememe.segmenters.units.stored import spans_of


class TunedStore(FeatureStore):
    """The features of a tuned encoder. Stage 3 cannot have stored them, so they are computed when first read."""

    def __init__(self, featurizer: Featurizer) -> None:
        self.featurizer = featurizer
        self.copies = [{}]
        self._vectors: dict[str, np.ndarray] = {}

    def width(self, name: str) -> int:
        return len(self.featurizer.columns())

    def originals(self) -> TunedStore:
        return self

    def read(self, units: pd.DataFrame) -> Features:
        new = units[~units.index.isin(self._vectors)]
        if len(new):
            for rows, features in self.featurizer.extract(spans_of(new), as_frames=False, language=""):
                self._vectors |= dict(zip(new.index[rows], features.acoustic))
        spans = spans_of(units)
        vectors = np.array([self._vectors[key] for key in units.index], np.float32).reshape(-1, self.width(""))
        return Features(vectors, spans.texts, spans.durations, spans.offsets, spans.speakers)


def tune_encoder(training: Training, frozen: FeatureStore, examples: pd.DataFrame) -> TunedStore:
    """Tune the encoder, and put it into the model's folder in int8."""
    from ememe.models.training import Schedule  # brings torch
    from ememe.models.tuning import Examples, Tuner

    model = make_model(training.model, training.settings, random_state=training.seed)
    assert isinstance(model, FineTuned)
    units = examples[~model.is_held_out(examples["speaker"].to_numpy())]
    classes, labels = np.unique(units["label"], return_inverse=True)
    targets = np.eye(len(classes))[labels]
    if model.teacher_share and len(classes) > 1:
        teacher = Classifier(Linear(), frozen.featurizer.lexical, "train")
        targets = _distilled_targets(teacher, frozen.read(units), units["label"].to_numpy(), model.teacher_share)
    audio = _unit_audio(frozen.featurizer, units)
    weights = example_weights(labels, model.balanced)
    tuning = Examples(audio, targets, weights, units["speaker"].to_numpy(), corpora=np.zeros(len(units)))

    student = student_of(frozen.featurizer, model.student)
    effects = training.settings["train.augment"] or tuple(EFFECTS)
    schedule = Schedule(model.steps, model.batch, model.learning_rate, effects, model.random_state)
    folder = _work_folder(training)
    tuner = Tuner(student.source, student.depth, len(classes), schedule, folder / "checkpoint.pt")
    tuner.run(tuning)
    tuner.write_encoder(folder)
    tuned = adopt(replace(student, source=str(folder), precision="int8", recorded=None), training.target)
    return TunedStore(Featurizer({tuned.name: tuned}, frozen.featurizer.preparation))


def forget_checkpoint(training: Training) -> None:
    shutil.rmtree(_work_folder(training), ignore_errors=True)


def _work_folder(training: Training) -> Path:
    return training.target / "tuning"


def _distilled_targets(teacher: Classifier, features: Features, labels: np.ndarray, teacher_share: float) -> np.ndarray:
    """Fit the teacher, and return each example's shares of the classes: its label, mixed with the teacher's answer."""
    teacher.fit(replace(features, acoustic=features.acoustic.copy()), labels, [])  # it standardises in place
    one_hot = (labels[:, None] == np.array(teacher.classes)).astype(float)
    return one_hot + teacher_share * (np.exp(teacher.log_probabilities(features)) - one_hot)


def _unit_audio(featurizer: Featurizer, units: pd.DataFrame) -> list[np.ndarray]:
    """Read each unit as the encoder will receive it, in half precision to spare memory."""
    audio: dict[int, np.ndarray] = {}
    for rows, clips in featurizer.preparation.batches(spans_of(units)):
        audio |= {row: at_level(samples, SPEECH_DB).astype(np.float16) for row, samples in zip(rows, clips)}
    return [audio[row] for row in range(len(units))]
