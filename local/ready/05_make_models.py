#!/usr/bin/env python3
"""Stage 5: fit and calibrate the heads. Writes exp/ready and exp/ready-large, which `ememe predict --model` takes."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from ememe.audio import RATE
from ememe.corpora.collection import SOURCES
from ememe.errors import say
from ememe.evaluation.export import CAUTION, Card, card_text
from ememe.features.featurizer import Featurizer
from ememe.features.for_training import adopt
from ememe.files import write_text
from ememe.models.arrays import log_softmax
from ememe.recipe.config import DEFAULTS
from ememe.recipe.ready.heads import CLASSES, ReadyHead, grouped_by_corpus, piece_weights
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.start import LEARNED_FROM
from ememe.recipe.step import run_step
from ememe.recognition.classifier import Classifier
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import save

DISTANT = "distant"  # the corpus that the distant copies count as
SHARPNESS = np.geomspace(0.5, 30, 120)  # candidates for the factor that turns outputs into log probabilities

NOT_FOR = (
    "Do not use it to decide anything about a person: not in hiring, at work, in school, in policing, at borders, for"
    " insurance or for a diagnosis. It detects no lies and no illness. Some of these uses are against the law, as under"
    " Article 5 of the EU's AI Act. Do not run it on people who have not agreed to that."
)
DATA = (
    "It learned from adults who acted, and from LibriSpeech's readers, whose speech is taken to be neutral. It has"
    " met no child and no spontaneous emotion. IndoWaveSentiment's disappointment counts as sadness."
)
VALUES = (
    "Its arousal and valence are derived from the classes: each has a fixed place from -1 to 1, and a regression"
    " learned those places. It learned from no ratings."
)


def main() -> None:
    plan = read_plan(__doc__)
    for name, with_teacher in (("ready", False), ("ready-large", True)):
        make(plan.model(name), partial(write_model, plan, name, with_teacher))
    say(f"Use them with: ememe predict --model {plan.exp / 'ready'} FILE...")


def write_model(plan: ReadyPlan, name: str, with_teacher: bool, folder: Path) -> None:
    """Write a model with its own copy of the student. The teacher is too large for that, and comes from the hub."""
    settings = plan.settings
    pieces = Pieces.read(plan.speech().path)
    student = np.load(plan.student().path / "features.npz")
    distant = pd.DataFrame({"corpus": DISTANT, "label": "neutral"}, range(len(student["distant_teacher"])))
    examples = pd.concat([pieces.table, distant], ignore_index=True)
    weights = plan.corpus_weights | {DISTANT: settings["distant_weight"]}
    encoders = [adopt(plan.student_in(plan.student().path / "final"), folder)]
    frozen = []
    if with_teacher:
        encoders.append(plan.encoder("teacher"))
        frozen.append(np.vstack([np.load(plan.teacher().path / "features.npz")["frozen"], student["distant_teacher"]]))

    plain_head = ReadyHead(settings["alpha"], weights)
    sharpness = calibrate(plain_head, examples, [student["calibration"], *frozen], settings["left_out"])
    head = ReadyHead(settings["alpha"], weights, sharpness, settings["neutral_lean"], settings["neutral_prior"])
    classifier = fit(head, examples, [student["final"], *frozen])
    classifier.regressor = head.regressor()

    card = make_card(plan, name, pieces)
    write_text(folder / "README.md", card_text(card))
    shutil.copyfile(plan.speech().path / LEARNED_FROM, folder / LEARNED_FROM)
    featurizer = Featurizer({encoder.name: encoder for encoder in encoders})
    save(Recognizer("episode", "cautious", "", featurizer, classifier, DEFAULTS, card=dict(card)), folder)


def fit(head: ReadyHead, examples: pd.DataFrame, features: list[np.ndarray]) -> Classifier:
    """Fit a classifier to each encoder's features of the examples."""
    classifier = Classifier(head, None, "train")
    widths = [each.shape[1] for each in features]
    classifier.fit(grouped_by_corpus(examples, features), examples["label"].to_numpy(), widths)
    return classifier


def calibrate(head: ReadyHead, examples: pd.DataFrame, features: list[np.ndarray], left_out: list[str]) -> float:
    """Find the sharpness at which a head that is fitted without some corpora is as sure of them as it is right."""
    is_left_out = examples["corpus"].isin(left_out).to_numpy()
    classifier = fit(head, examples[~is_left_out], [each[~is_left_out] for each in features])
    unseen = examples[is_left_out]
    scores = classifier.log_probabilities(grouped_by_corpus(unseen, [each[is_left_out] for each in features]))
    weights = piece_weights(unseen, dict.fromkeys(left_out, 1.0), balance=0)
    accuracy = np.average(CLASSES[scores.argmax(1)] == unseen["label"].to_numpy(), weights=weights)
    confidences = [np.average(np.exp(log_softmax(scores * each).max(1)), weights=weights) for each in SHARPNESS]
    sharpness = SHARPNESS[np.abs(np.array(confidences) - accuracy).argmin()]
    say(f"Left out {' and '.join(left_out)}: {100 * accuracy:.1f} % right, so the sharpness is {sharpness:.2f}")
    return sharpness


def make_card(plan: ReadyPlan, name: str, pieces: Pieces) -> Card:
    """Describe a model, as far as that is possible before it is measured."""
    corpora = list(plan.corpus_weights)
    hours = len(pieces.samples) / RATE / 3600
    licences = {SOURCES[corpus].title: SOURCES[corpus].licence for corpus in corpora}
    licences |= plan.encoder("student").licences() | plan.encoder("teacher").licences()
    probabilities = (
        f"Its probabilities assume that {plan.settings['neutral_prior']:.0%} of speech is neutral; `--priors` changes"
        f" that. They are calibrated on {' and '.join(plan.settings['left_out'])}, by the network as it stood before it"
        " met those, and they fade to the priors for audio that is unlike all that it learned from."
    )
    return Card(
        experiment=name,
        chosen="",
        data=f"{', '.join(corpora)}: {pieces.table['file'].nunique()} clips, {hours:.1f} h without pauses",
        licences=licences,
        started_from="",
        protocol="",
        classes=CLASSES.tolist(),
        scores=[],
        dimensions=[],
        confidence={},
        notes=[CAUTION, NOT_FOR, DATA, probabilities, VALUES],
    )


if __name__ == "__main__":
    run_step(main)
