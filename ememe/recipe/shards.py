"""The jobs of stage 3: features on disk, a shard of audio at a time. All units and sets share one reading of it."""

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
from ememe.errors import EmemeError
from ememe.features.acoustic import read_given
from ememe.features.featurizer import Preparation
from ememe.features.for_training import Copy
from ememe.features.registry import feature_set
from ememe.features.sets import AcousticSet, Spec
from ememe.files import read_json, replacing, write_json, write_text
from ememe.formats.ark import write_record
from ememe.formats.kaldi import DataDir
from ememe.recipe.jobs import Task
from ememe.recipe.store import AcousticOutput, FeatureOutput, write_shape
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
    for number, spans in sorted(_spans_by_shard(dirs, durations, size).items()):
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
        takes_gpu = any(each.spec.get("precision") == "float32" for each in shard.extractions)
        tasks.append(Task(f"shard {number}", shard, indexes, seconds, SHARD_BYTES, takes_gpu))
    return tasks


def _spans_by_shard(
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
            for index, key, values in _compute_features(extractions, spans, Preparation.restored(shard.preparation)):
                places[index][key] = write_record(arks[index], key, values), *values.shape
        for index in indexes:
            write_json(index, places[index], indent=None)


def _compute_features(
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
    distinct, owners = _distinct_spans(spans)
    for numbers, clips in preparation.batches(distinct):
        copies = {copy: copy.apply(clips) for copy in {extraction.copy for extraction, _ in computed}}
        for extraction, features in computed:
            changed = copies[extraction.copy]
            rows = features.frames(changed) if extraction.as_frames else features.vectors(changed)
            for number, values in zip(numbers, rows):
                for folder, key in owners[number]:
                    yield extraction.indexes[folder], key, values


def _distinct_spans(spans: list[tuple[str, Span]]) -> tuple[Spans, list[list[tuple[str, str]]]]:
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


def store_vectors(output: FeatureOutput, vectors: Mapping[str, np.ndarray]) -> None:
    """Make an output of one shard from the units' vectors."""
    index = output.start(resume=False) / "feats.1.json"
    with index.with_suffix(".ark").open("wb") as ark:
        places = {key: (write_record(ark, key, values), len(values)) for key, values in vectors.items()}
    write_json(index, places, indent=None)
    finish_features(output)


def finish_features(output: FeatureOutput) -> None:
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
                _link_or_copy(path, folder / path.name)
            finish_features(output)
            return other
    return None


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:  # some file systems have no hard links
        shutil.copyfile(source, target)
