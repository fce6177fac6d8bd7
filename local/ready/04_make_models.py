#!/usr/bin/env python3
"""Stage 4: fit and calibrate the heads. Writes exp/ready and exp/ready-large, which `ememe predict --model` takes."""

import shutil
from functools import partial
from pathlib import Path

import numpy as np

from ememe.audio import RATE
from ememe.corpora.collection import SOURCES
from ememe.errors import say
from ememe.evaluation.export import CAUTION, Card, card_text
from ememe.features.encoders.encoder import Encoder
from ememe.features.featurizer import Featurizer, Preparation
from ememe.features.for_training import adopt
from ememe.files import write_text
from ememe.recipe.config import DEFAULTS
from ememe.recipe.outputs import Output
from ememe.recipe.ready.calibration import calibrate, tune_decoder
from ememe.recipe.ready.heads import ReadyHead, fit, grouped_by_corpus
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import FEATURES, ReadyPlan, make, read_plan
from ememe.recipe.start import LEARNED_FROM
from ememe.recipe.step import run_step
from ememe.recognition.classifier import Classifier
from ememe.recognition.recognizer import Recognizer
from ememe.recognition.storage import load, save

NOT_FOR = (
    "Do not use it to decide anything about a person: not in hiring, at work, in school, in policing, at borders, for"
    " insurance or for a diagnosis. It detects no lies and no illness. Some of these uses are against the law, as under"
    " Article 5 of the EU's AI Act. Do not run it on people who have not agreed to that."
)
DATA = (
    "It learned from people who acted, a few of them children, and from adults and children who read aloud, which is"
    " taken to be neutral. It has met no spontaneous emotion. IndoWaveSentiment's disappointment counts as sadness."
)
VALUES = (
    "Its arousal and valence are derived from the classes: each has a fixed place from -1 to 1, and a regression"
    " learned those places. It learned from no ratings."
)


def main() -> None:
    plan = read_plan(__doc__)
    for name, pooled in (("ready", [plan.pooled_small()]), ("ready-large", [plan.pooled_small(), plan.pooled_large()])):
        make(plan.model(name, pooled), partial(write_model, plan, name, pooled))
    say(f"Use them with: ememe predict --model {plan.exp / 'ready'} FILE...")


def write_model(plan: ReadyPlan, name: str, pooled: list[Output], folder: Path) -> None:
    """Write a model with its own copy of the small encoder. The large one comes from the hub."""
    all_pieces = Pieces.read(plan.speech().path)
    pieces = all_pieces.for_heads()
    features = [np.load(each.path / FEATURES) for each in pooled]
    encoders = [adopt(plan.small_in(plan.blend().path), folder), plan.encoder("large")][: len(pooled)]

    is_known = ~pieces.table["corpus"].isin(plan.settings["left_out"]).to_numpy()
    known = pieces.table[is_known]
    is_unseen = ~is_known & pieces.table["label"].isin(known["label"]).to_numpy()
    unseen = pieces.take(is_unseen)
    new_head = partial(ReadyHead, plan.settings["shrinkage"], plan.corpus_weights)
    scores = []
    for encoder, own in zip(encoders, features):
        classifier = fit(new_head([encoder]), known, [own[is_known]])
        scores.append(classifier.log_probabilities(grouped_by_corpus(unseen.table, [own[is_unseen, 0]])))
    calibration = calibrate(scores, unseen.table, classifier.classes)
    neutral_prior = plan.settings["neutral_prior" if name == "ready" else "large_neutral_prior"]
    head = new_head(encoders, calibration, neutral_prior)
    if name == "ready":
        decoder = tune_decoder(recognizer_of(encoders, fit(head, known, [features[0][is_known]])), unseen)
    else:  # it is calibrated alike, and too slow to label all those turns
        decoder = load(plan.exp / "ready").decoder
    say(f"{name}: sharpness {np.round(calibration.sharpness, 2)}, decoder {decoder}")

    recognizer = recognizer_of(encoders, fit(head, pieces.table, features))
    card = make_card(plan, name, all_pieces, encoders, neutral_prior)
    recognizer.decoder, recognizer.card = decoder, dict(card)
    write_text(folder / "README.md", card_text(card))
    shutil.copyfile(plan.speech().path / LEARNED_FROM, folder / LEARNED_FROM)
    save(recognizer, folder)


def recognizer_of(encoders: list[Encoder], classifier: Classifier) -> Recognizer:
    featurizer = Featurizer({encoder.name: encoder for encoder in encoders}, Preparation.of(DEFAULTS))
    return Recognizer("episode", "cautious", "", featurizer, classifier, DEFAULTS)


def make_card(plan: ReadyPlan, name: str, pieces: Pieces, encoders: list[Encoder], neutral_prior: float) -> Card:
    """Describe a model, as far as that is possible before it is measured."""
    corpora = list(plan.corpus_weights)
    hours = len(pieces.samples) / RATE / 3600
    licences = {SOURCES[corpus].title: SOURCES[corpus].licence for corpus in corpora}
    for encoder in (plan.encoder("small"), *encoders[1:]):
        licences |= encoder.licences()
    probabilities = (
        f"Its probabilities assume that {neutral_prior:.0%} of speech is neutral; `--priors` changes"
        f" that. They are calibrated on corpora that the encoder never met ({', '.join(plan.settings['left_out'])}),"
        " before the head learned from those. They fade to the priors for audio that is unlike all that it knows."
    )
    return Card(
        experiment=name,
        chosen="",
        data=f"{', '.join(corpora)}: {pieces.table['file'].nunique()} clips, {hours:.1f} h without pauses",
        licences=licences,
        started_from="",
        protocol="",
        classes=sorted(set(pieces.table["label"])),
        scores=[],
        dimensions=[],
        confidence={},
        notes=[CAUTION, NOT_FOR, DATA, probabilities, VALUES],
    )


if __name__ == "__main__":
    run_step(main)
