#!/usr/bin/env python3
"""Stage 3: compute features. Writes ark and scp files to data/<protocol>/feats/<unit>/<set>.

By itself, on any Kaldi data directory:  03_make_feats.py --feats mfcc --frames DIR, which writes DIR/feats/mfcc.frames
"""

import argparse
import glob
import math
import os
import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ememe.audio import AudioFile
from ememe.errors import EmemeError, say
from ememe.features.acoustic import read_given
from ememe.features.featurizer import Featurizer, Preparation
from ememe.features.for_training import Copy
from ememe.features.registry import feature_set
from ememe.features.sets import AcousticSet, Spec
from ememe.files import read_json, replacing, write_json, write_text
from ememe.formats.ark import write_record
from ememe.formats.kaldi import DataDir, Table, read_table, write_table
from ememe.formats.stamps import digest_of
from ememe.recipe.arguments import Options, refuse_other_options, step_parser
from ememe.recipe.config import DEFAULTS
from ememe.recipe.jobs import Task, run_tasks
from ememe.recipe.outputs import signature
from ememe.recipe.plan import Plan
from ememe.recipe.step import begin, continue_plan, external_datadir, lock, run_step
from ememe.recipe.store import AcousticOutput, FeatureOutput, LexicalOutput, write_shape
from ememe.segmenters.spans import Recording, Spans
from ememe.segmenters.speech import SPEECH_TABLE, Speech
from ememe.segmenters.units.base import CONTEXT

# A shard's size does not depend on the number of jobs, so the files do not.
SHORTEST_SHARD = 120  # seconds of audio
MOST_SHARDS = 400
SHARD_BYTES = 1e9


class Target(NamedTuple):
    """An output to compute, and the folder of its units."""

    output: AcousticOutput
    units: Path
    model_folder: str = ""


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
        if isinstance(output, LexicalOutput):
            make_tokens(output, units, plan.about(protocol)["info"]["language"])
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


def finish_features(output: AcousticOutput) -> None:
    """Join the shards' indexes into feats.scp, and move the output into place."""
    lines = {}
    rows = 0
    widths = set()
    for index in output.partial.glob("feats.*.json"):
        for key, (offset, *shape) in read_json(index).items():
            lines[key] = f"{key} {output.path / index.stem}.ark:{offset}\n"
            rows += shape[0] if len(shape) == 2 else 1
            widths.add(shape[-1])
    if len(widths) > 1:
        raise EmemeError(f"the features in feats.scp have {min(widths)} and {max(widths)} columns; make them alike")
    write_text(output.partial / "feats.scp", "".join(lines[key] for key in sorted(lines)))
    write_shape(output.partial, rows, max(widths, default=0))
    output.finish()


def reuse_features(output: AcousticOutput, data: Path) -> Path | None:
    """Make an output from equal features of another protocol below `data`, if there are any. Return their folder."""
    _, *inside_protocol = output.path.relative_to(data).parts
    for other in sorted(data.glob(os.path.join("*", *map(glob.escape, inside_protocol)))):
        if other != output.path and output.is_same_as(other):
            folder = output.start(resume=False)
            for path in (*other.glob("feats.*.ark"), *other.glob("feats.*.json")):
                link_or_copy(path, folder / path.name)
            finish_features(output)
            return other
    return None


def link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links
        shutil.copyfile(source, target)


def make_tokens(output: LexicalOutput, units: Path, language: str) -> None:
    """Store each unit's tokens. The vocabulary and its weights are fitted inside each fold."""
    tokens = {key: output.feature_set.tokens(text, language) for key, text in read_table(units / "text").items()}
    if not any(tokens.values()):
        name = output.settings["set"]
        raise EmemeError(f"{name} needs the words of each unit, and {units} has none; see docs/predict.md")
    with output.building() as folder:
        write_table(folder / "tokens", tokens)
        write_shape(folder, len(tokens), len(set(" ".join(tokens.values()).split())))


# Jobs compute a shard of audio at a time. All units in a shard share one pass over its frames


class Span(NamedTuple):
    """One unit, as a job is told it."""

    key: str
    path: str
    channel: int
    start: float
    end: float
    context_start: float  # of what is analysed at once
    context_end: float
    given: str | None  # its entry in the corpus's feats.scp
    speech: list[list[float]]  # the stretches of it inside the context, if pauses are skipped


@dataclass
class Extraction:
    """One set's features for the units of one directory or several."""

    name: str
    spec: Spec
    as_frames: bool
    copy: Copy
    model_folder: str  # of a model that may hold the only copy of an encoder, or empty
    indexes: dict[str, Path]  # by the units' folder: the `feats.N.json` to write, with `feats.N.ark` beside it

    def feature_set(self) -> AcousticSet:
        restored = feature_set(self.name).restored(self.spec, Path(self.model_folder) if self.model_folder else None)
        assert isinstance(restored, AcousticSet)
        return restored


@dataclass
class Shard:
    """The work on some minutes of audio. It lists its own spans, so that a job reads no table of the whole corpus."""

    extractions: list[Extraction]
    spans: dict[str, list[Span]]  # by the units' folder
    preparation: Spec


def shard_tasks(
    targets: Sequence[Target], dirs: Mapping[Path, DataDir], durations: dict[str, float]
) -> list[Task[Shard]]:
    """Start the targets' outputs, and make a task of each shard with what is not computed yet."""
    size = max(SHORTEST_SHARD, sum(durations.values()) / MOST_SHARDS)
    partials = [target.output.start() for target in targets]
    preparation = targets[0].output.settings["preparation"] if targets else {}
    tasks = []
    for number, spans in sorted(spans_by_shard(dirs, durations, size).items()):
        extractions: dict[tuple[str, str, bool, Copy], Extraction] = {}
        seconds = 0.0
        for (output, units, model_folder), partial in zip(targets, partials):
            index = partial / f"feats.{number}.json"
            if str(units) not in spans or index.exists():
                continue
            name, spec, as_frames = (output.settings[key] for key in ("set", "spec", "frames"))
            key = name, output.feature_set.variant, as_frames, output.copy
            extraction = extractions.setdefault(key, Extraction(name, spec, as_frames, output.copy, model_folder, {}))
            extraction.indexes[str(units)] = index
            seconds += output.feature_set.cost * size
        indexes = [index for each in extractions.values() for index in each.indexes.values()]
        needed = {folder: spans[folder] for each in extractions.values() for folder in each.indexes}
        shard = Shard(list(extractions.values()), needed, preparation)
        tasks.append(Task(f"shard {number}", shard, indexes, seconds, SHARD_BYTES))
    return tasks


def spans_by_shard(
    dirs: Mapping[Path, DataDir], durations: dict[str, float], size: float
) -> dict[int, dict[str, list[Span]]]:
    """Share out the spans. A short recording stays in one shard, and a long one goes on into the next ones."""
    first_shard = {}
    seconds_before = 0.0
    for recording in sorted(durations):
        first_shard[recording] = math.floor(seconds_before / size) + 1
        seconds_before += durations[recording]
    shards: dict[int, dict[str, list[Span]]] = defaultdict(lambda: defaultdict(list))
    for folder, data in dirs.items():
        channels, given = data.tables.get("reco2channel", {}), data.tables.get("feats.scp", {})
        speech = {name: Speech.from_text(text) for name, text in data.tables.get(SPEECH_TABLE, {}).items()}
        context_tables = [f"utt2{column}" for column in CONTEXT if f"utt2{column}" in data.tables]
        for key, segment in data.segments().items():
            recording = segment.recording
            channel = int(channels.get(recording, segment.channel))
            end = data.end_of(key, segment, durations[recording])
            context = [float(data.tables[table][key]) for table in context_tables] or [segment.start, end]
            context_start, context_end = context
            stretches = speech[recording].within(context_start, context_end).stretches.tolist() if speech else []
            span = Span(
                key,
                data.tables["wav.scp"][recording],
                channel,
                segment.start,
                end,
                context_start,
                context_end,
                given.get(key),
                stretches,
            )
            shards[first_shard[recording] + math.floor(context_start / size)][str(folder)].append(span)
    return shards


def extract_shard(shard: Shard) -> None:
    """Write each `feats.N.ark`, and then `feats.N.json` with each unit's offset and shape in it."""
    passes = defaultdict[tuple[str, ...], list[Extraction]](list)  # those of the same units share their clips
    for extraction in shard.extractions:
        passes[tuple(sorted(extraction.indexes))].append(extraction)
    for folders, extractions in passes.items():
        indexes = [index for extraction in extractions for index in extraction.indexes.values()]
        places: dict[Path, dict[str, tuple[int, ...]]] = {index: {} for index in indexes}
        with ExitStack() as stack:
            temporaries = {index: stack.enter_context(replacing(index.with_suffix(".ark"))) for index in indexes}
            arks = {index: stack.enter_context(path.open("wb")) for index, path in temporaries.items()}
            spans = [(folder, span) for folder in folders for span in shard.spans[folder]]
            for index, key, values in compute_features(extractions, spans, Preparation.restored(shard.preparation)):
                places[index][key] = write_record(arks[index], key, values), *values.shape
        for index in indexes:
            write_json(index, places[index], indent=None)


def compute_features(
    extractions: list[Extraction], spans: list[tuple[str, Span]], preparation: Preparation
) -> Iterator[tuple[Path, str, np.ndarray]]:
    """Yield each unit's features, with the index that they belong to and its key."""
    computed = []
    for extraction in extractions:
        features = extraction.feature_set()
        if features.from_audio:
            computed.append((extraction, features))
            continue
        for folder, span in spans:
            yield extraction.indexes[folder], span.key, read_given(span.key, span.given, extraction.as_frames)
    if not computed:
        return
    # The costliest set goes first, since its frames serve the smaller ones too.
    computed.sort(key=lambda pair: -pair[1].cost)
    distinct, owners = distinct_spans(spans)
    for numbers, clips in preparation.batches(distinct):
        copies = {copy: copy.apply(clips) for copy in {extraction.copy for extraction, _ in computed}}
        for extraction, features in computed:
            changed = copies[extraction.copy]
            rows = features.frames(changed) if extraction.as_frames else features.vectors(changed)
            for number, values in zip(numbers, rows):
                for folder, key in owners[number]:
                    yield extraction.indexes[folder], key, values


def distinct_spans(spans: list[tuple[str, Span]]) -> tuple[Spans, list[list[tuple[str, str]]]]:
    """Find the distinct spans, and for each the folder and key of every unit that has it.

    Units of several kinds are often the same span, which is then computed once.
    """
    units = defaultdict[tuple[tuple[str, int], tuple[float, ...]], list[tuple[str, str]]](list)
    speech = defaultdict[tuple[str, int], list[list[float]]](list)
    for folder, span in spans:
        file = span.path, span.channel
        units[file, (span.start, span.end, span.context_start, span.context_end)].append((folder, span.key))
        speech[file] += span.speech
    keys = sorted(units)
    numbers = {file: number for number, file in enumerate(sorted(speech))}
    recordings = [Recording(AudioFile(*file), known_speech=Speech.union(speech[file])) for file in numbers]
    sources = np.array([numbers[file] for file, _ in keys])
    times, contexts = np.hsplit(np.array([edges for _, edges in keys]), 2)
    distinct = replace(Spans.of(recordings[0], times), recordings=recordings, sources=sources, context_times=contexts)
    return distinct, [units[key] for key in keys]


if __name__ == "__main__":
    run_step(main, Shard, extract_shard)
