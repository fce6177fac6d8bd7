#!/usr/bin/env python3
"""Stage 3: compute features. Writes ark and scp files to data/<protocol>/feats/<unit>/<set>.

By itself, on any Kaldi data directory:  03_make_feats.py --feats mfcc --frames DIR, which writes DIR/feats/mfcc.frames
"""

import argparse
import shutil
from collections import defaultdict
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.features import names
from ememe.files import write_json
from ememe.kaldi.datadir import DataDir
from ememe.kaldi.tables import read_table, write_table
from ememe.recipe import sources
from ememe.recipe.jobs import run_tasks
from ememe.recipe.naming import folder_name
from ememe.recipe.options import Options
from ememe.recipe.outputs import Output, digest_of
from ememe.recipe.plan import feature_output
from ememe.recipe.shards import Target, extract_shard, finish_features, shard_tasks
from ememe.recipe.step import begin, lock, run_step, step_parser, take_up


def main() -> None:
    parser = step_parser(__doc__)
    parser.add_argument(
        "--frames", action="store_true", help="on a data directory: a matrix per utterance, not a vector"
    )
    arguments = parser.parse_args()
    if (arguments.data / "utt2spk").is_file():
        return on_data_dir(arguments)
    plan = take_up(3, arguments)
    wanted = defaultdict[str, dict[Path, Target]](dict)
    for experiment, unit in plan.tests():
        copies = [plan.feature_sets(experiment, unit), *plan.training_copies(experiment)]
        for output in (output for copy in copies for output in copy.values()):
            wanted[experiment.protocol][output.path] = Target(output, output.inputs[0].output.path)
    begin(plan, (plan.units(experiment.protocol, unit) for experiment, unit in plan.tests()))
    for protocol, own in wanted.items():
        targets = [target for target in own.values() if target.output.flaw()]
        for target in (target for target in targets if target.output.settings["set"] == "bow"):
            make_tokens(target.output, target.units, plan.about(protocol)["info"]["language"])
        if targets := [target for target in targets if target.output.settings["set"] != "bow"]:
            dirs = {folder: DataDir.read(folder) for folder in {target.units for target in targets}}
            for data in dirs.values():
                data.check()
            extract(targets, dirs, read_table(plan.protocol(protocol).path / "reco2dur"), plan.options, plan.data)
    return None


def extract(targets: list[Target], dirs: dict[Path, DataDir], reco2dur: dict, options: Options, home: Path) -> None:
    for name in {
        target.output.settings["set"] for target in targets if names.is_encoder(target.output.settings["set"])
    }:
        from ememe.pretrained.hub import model_folder

        model_folder(names.encoder_source(name)[0])  # fetched once and here, since a cluster's nodes may be offline
    tasks = shard_tasks(targets, dirs, {recording: float(seconds) for recording, seconds in reco2dur.items()})
    run_tasks(__file__, tasks, options, home)
    for target in targets:
        finish_features(target.output)
        say(f"Wrote {target.output.path / 'feats.scp'}")


def make_tokens(output: Output, units: Path, language: str) -> None:
    """Only stems are stored. The vocabulary and its weights are fitted inside each fold."""
    from ememe.features.bow import BagOfWords

    stems = {
        key: BagOfWords(output.settings["stemmer"]).tokens(text, language)
        for key, text in read_table(units / "text").items()
    }
    if not any(stems.values()):
        raise EmemeError(f"bow needs the words of each unit, and {units} has none; see docs/words.md")
    with output.building() as folder:
        write_table(folder / "tokens", stems)
        write_json(folder / "shape.json", {"rows": len(stems), "columns": len(set(" ".join(stems.values()).split()))})


def on_data_dir(arguments: argparse.Namespace) -> None:
    from ememe.recipe.foreign import with_audio

    options, home = Options().changed(arguments), arguments.data / "feats"
    for name in options.feats:
        if [name] != names.audio_parts(names.stored_set(name)) or (arguments.frames and not names.has_frames(name)):
            raise EmemeError(f"{name} cannot be stored by itself{' as frames' * arguments.frames}; try `ememe extract`")
    lock(home)
    try:
        data = with_audio(arguments.data, home / ".piped", options.allow_pipes)
        contents = digest_of([data.tables, *map(sources.signature, data.tables["wav.scp"].values())])
        targets = []
        for name in options.feats or ["batliner"]:
            output = feature_output(home / folder_name(name + ".frames" * arguments.frames), name, arguments.frames, [])
            output.settings["data"] = contents
            targets += [Target(output, arguments.data)] if output.flaw() else []
        extract(targets, {arguments.data: data}, data.tables["reco2dur"], options, home)
    finally:
        shutil.rmtree(home / ".piped", ignore_errors=True)


if __name__ == "__main__":
    run_step(main, extract_shard)
