#!/usr/bin/env python3
"""Stage 2: tune the small encoder. Writes exp/tuning. A run that was stopped goes on from its checkpoint."""

from functools import partial
from pathlib import Path

from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import describe, verified_folder
from ememe.features.encoders.whisper_weights import WhisperWeights
from ememe.files import read_json
from ememe.recipe.ready.heads import one_hot, piece_weights
from ememe.recipe.ready.pieces import Pieces
from ememe.recipe.ready.stages import ReadyPlan, make, read_plan
from ememe.recipe.step import run_step

DOUBT = 0.2  # the share of a target that all classes of its corpus get, since listeners often miss what was acted


def main() -> None:
    plan = read_plan(__doc__)
    make(plan.tuning(), partial(tune, plan))
    make(plan.blend(), partial(blend, plan))


def tune(plan: ReadyPlan, folder: Path) -> None:
    """Tune on the corpora that have several classes, but for those that are left out."""
    from ememe.models.training import Schedule  # brings torch
    from ememe.models.tuning import Examples, Tuner

    settings = plan.settings
    pieces = Pieces.read(plan.speech().path)
    has_contrasts = pieces.table.groupby("corpus")["label"].transform("nunique") > 1
    pieces = pieces.take((has_contrasts & ~pieces.table["corpus"].isin(settings["left_out"])).to_numpy())
    table = pieces.table
    weights = piece_weights(table, plan.corpus_weights)
    speakers, corpora = table["speaker"].to_numpy(), table["corpus"].to_numpy()
    examples = Examples(pieces.audio(), one_hot(table["label"]), weights, speakers, corpora)
    rivals = examples.rivals
    examples.targets += DOUBT * (rivals / rivals.sum(axis=1, keepdims=True) - examples.targets)

    small = plan.encoder("small")
    schedule = Schedule(settings["steps"], settings["batch"], settings["learning_rate"], seed=settings["seed"])
    tuner = Tuner(small.source, small.depth, rivals.shape[1], schedule, folder / "checkpoint.pt")
    tuner.run(examples)
    tuner.write_encoder(folder)


def blend(plan: ReadyPlan, folder: Path) -> None:
    """Write a weighted mean of the encoder's weights before and after tuning.

    This is WiSE-FT (Wortsman et al. 2022). It keeps more of what carries over to other speakers and languages.
    """
    from ememe.models.tuning import write_whisper

    share = plan.settings["pretrained_share"]
    tuned = plan.tuning().path
    before = weights_of(plan.encoder("small"))
    mixed = {}
    for name, after in weights_of(plan.small_in(tuned)).items():
        mixed[name] = after + share * (before[name][: len(after)] - after)  # tuning keeps fewer positions
    write_whisper(folder, read_json(tuned / "config.json"), mixed)


def weights_of(encoder: Encoder) -> WhisperWeights:
    spec = describe(encoder.source, encoder.depth, "float32")
    return WhisperWeights(verified_folder(encoder.source, spec), spec)


if __name__ == "__main__":
    run_step(main)
