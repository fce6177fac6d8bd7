#!/usr/bin/env python3
"""Stage 3: compute features. Writes ark and scp files to data/<protocol>/feats/<unit>/<set>.

By itself, on any Kaldi data directory:  03_make_feats.py --feats mfcc --frames DIR, which writes DIR/feats/mfcc.frames
"""

import argparse
import shutil
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.features.featurizer import Featurizer, Preparation
from ememe.features.sets import TextualSet
from ememe.formats.kaldi import DataDir, Table, read_table, write_table
from ememe.formats.stamps import digest_of
from ememe.formats.transcripts import split_words
from ememe.recipe.arguments import Options, refuse_other_options, step_parser
from ememe.recipe.config import DEFAULTS
from ememe.recipe.jobs import run_tasks
from ememe.recipe.outputs import signature
from ememe.recipe.plan import Plan
from ememe.recipe.shards import (
    Shard,
    Target,
    extract_shard,
    finish_features,
    reuse_features,
    shard_tasks,
    store_vectors,
)
from ememe.recipe.step import begin, continue_plan, external_datadir, lock, run_step
from ememe.recipe.store import AcousticOutput, FeatureOutput, WordsOutput, write_shape


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument("--frames", action="store_true", help="on a data directory: a matrix per utterance")
    arguments = parser.parse_args()
    if (arguments.data / "utt2spk").is_file():
        on_data_dir(arguments)
        return
    if arguments.frames:
        raise EmemeError("--frames has no effect in a recipe, where the model decides; leave it out")
    plan = continue_plan(3, arguments)
    begin(plan, (plan.units(experiment.protocol, unit) for experiment, unit in plan.tests()))
    for protocol in dict.fromkeys(experiment.protocol for experiment in plan.experiments):
        make_features(plan, protocol)


def make_features(plan: Plan, protocol: str) -> None:
    wanted: dict[Path, FeatureOutput] = {}
    for experiment, unit in plan.tests():
        if experiment.protocol == protocol:
            wanted |= {each.path: each for each in plan.features(experiment, unit) + plan.training_copies(experiment)}
    targets = []
    for output in wanted.values():
        if not output.flaw():
            continue
        units = output.inputs[0].output.path
        if isinstance(output, WordsOutput):
            from_words(output, units, plan.about(protocol)["info"]["language"])
        elif other := reuse_features(output, plan.data):
            say(f"Wrote {output.path / 'feats.scp'}, from the same features in {other}")
        else:
            targets.append(Target(output, units, str(plan.start.folder) if plan.start else ""))
    if targets:
        dirs = {units: DataDir.read(units) for units in dict.fromkeys(target.units for target in targets)}
        for data in dirs.values():
            data.check()
        extract(targets, dirs, read_table(plan.protocol(protocol).path / "reco2dur"), plan.options, plan.data)


def on_data_dir(arguments: argparse.Namespace) -> None:
    """Compute the features of a data directory from elsewhere, outside any recipe."""
    refuse_other_options(arguments, "feats", "frames", "set", "allow_pipes", "nj", "cmd")
    options = Options().changed(arguments)
    home = arguments.data / "feats"
    outputs = [single_output(feats, options, home, arguments.frames) for feats in options.feats or ["batliner"]]
    lock(home)
    try:
        data = external_datadir(arguments.data, home / ".decoded", options.allow_pipes)
        contents = digest_of([data.tables, *map(signature, data.tables["wav.scp"].values())])
        for output in outputs:
            output.settings["data"] = contents
        targets = [Target(output, arguments.data) for output in outputs if output.flaw()]
        extract(targets, {arguments.data: data}, data.tables["reco2dur"], options, home)
    finally:
        shutil.rmtree(home / ".decoded", ignore_errors=True)


def single_output(feats: str, options: Options, home: Path, as_frames: bool) -> AcousticOutput:
    featurizer = Featurizer.named(feats, DEFAULTS | options.set)
    feature_set = featurizer.acoustic.get(feats)
    if feature_set is None or feature_set.stored()[0] is not feature_set:
        raise EmemeError(f"{feats} cannot be stored by itself; try `ememe extract`")
    if as_frames and not feature_set.has_frames:
        raise EmemeError(f"{feats} has no frames; leave --frames out")
    return AcousticOutput.of(feats, feature_set, home, [], Preparation(), as_frames)


def extract(targets: list[Target], dirs: dict[Path, DataDir], reco2dur: Table, options: Options, home: Path) -> None:
    """Compute the targets in jobs, and move them into place. Logs go below `home`."""
    for target in targets:
        target.output.feature_set.prepare()
    tasks = shard_tasks(targets, dirs, {recording: float(seconds) for recording, seconds in reco2dur.items()})
    run_tasks(__file__, tasks, options, home)
    for target in targets:
        finish_features(target.output)
        say(f"Wrote {target.output.path / 'feats.scp'}")


def from_words(output: WordsOutput, units: Path, language: str) -> None:
    """Store each unit's vector, or its tokens, whose vocabulary and weights are fitted inside each fold."""
    texts, feature_set = read_table(units / "text"), output.feature_set
    if not any(map(split_words, texts.values())):
        raise EmemeError(
            f"{output.settings['set']} needs the words of each unit, and {units} has none; give the table a column"
            " named text, or have the audio transcribed with --set words.source=transcribe"
        )
    if isinstance(feature_set, TextualSet):
        store_vectors(output, dict(zip(texts, feature_set.vectors(list(texts.values())))))
        say(f"Wrote {output.path / 'feats.scp'}")
        return
    tokens = {key: feature_set.tokens(text, language) for key, text in texts.items()}
    with output.building() as folder:
        write_table(folder / "tokens", tokens)
        write_shape(folder, len(tokens), len(set(" ".join(tokens.values()).split())))


if __name__ == "__main__":
    run_step(main, Shard, extract_shard)
