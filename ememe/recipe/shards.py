"""Features on disk, made a shard of recordings at a time. All units of a recording share one pass over its frames."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from ememe.errors import EmemeError
from ememe.features import names
from ememe.files import read_json, replacing, write_json, write_text
from ememe.kaldi.datadir import DataDir
from ememe.recipe.jobs import Task
from ememe.recipe.outputs import Output

if TYPE_CHECKING:
    import numpy as np

SHORTEST_SHARD, MOST_SHARDS = 120, 400  # seconds of audio, and a count; neither depends on the number of jobs
ENCODER_COST, FRONT_END_COST = 0.02, 0.0005  # seconds of work per second of audio, roughly


class Kind(NamedTuple):
    set: str
    frames: bool
    speed: float


class Target(NamedTuple):
    output: Output
    units: Path


def shard_tasks(targets: Sequence[Target], dirs: Mapping[Path, DataDir], durations: dict[str, float]) -> list[Task]:
    """A task lists its own spans, so that a job reads no table of the whole corpus."""
    size, now, shard_of = max(SHORTEST_SHARD, sum(durations.values()) / MOST_SHARDS), 0.0, {}
    for recording in sorted(durations):
        shard_of[recording], now = math.floor(now / size) + 1, now + durations[recording]
    spans: dict[int, dict[str, list]] = defaultdict(lambda: defaultdict(list))
    for folder, data in dirs.items():
        channels, given = data.tables.get("reco2channel", {}), data.tables.get("feats.scp", {})
        for key, segment in data.segments().items():
            source = data.tables["wav.scp"][segment.recording], int(channels.get(segment.recording, segment.channel))
            end = data.end_of(key, segment, durations[segment.recording])
            spans[shard_of[segment.recording]][str(folder)].append((key, *source, segment.start, end, given.get(key)))
    tasks, partials = [], [target.output.start() for target in targets]
    for shard, own in sorted(spans.items()):
        wanted = [
            target.output.settings | {"units": str(target.units), "index": str(partial / f"feats.{shard}.json")}
            for target, partial in zip(targets, partials)
            if str(target.units) in own and not (partial / f"feats.{shard}.json").exists()
        ]
        cost = sum(ENCODER_COST if names.is_encoder(each["set"]) else FRONT_END_COST for each in wanted)
        needed = {each["units"]: own[each["units"]] for each in wanted}
        results = [Path(each["index"]) for each in wanted]
        tasks.append(Task(f"shard {shard}", {"targets": wanted, "spans": needed}, results, cost * size, 1e9))
    return tasks


def extract_shard(task: dict[str, Any]) -> None:
    """Writes `feats.N.ark`, and then `feats.N.json` with each unit's place in it."""
    from ememe.kaldi.ark import write_record

    by_set = defaultdict[Kind, dict[str, Path]](dict)
    for target in task["targets"]:
        by_set[Kind(*(target[key] for key in Kind._fields))][target["units"]] = Path(target["index"])
    passes = defaultdict[tuple[str, ...], list[Kind]](list)
    for kind, own in by_set.items():
        passes[tuple(sorted(own))].append(kind)
    for folders, kinds in passes.items():
        spans = [(folder, *span) for folder in folders for span in task["spans"][folder]]
        places: dict[Path, dict[str, Any]] = {index: {} for kind in kinds for index in by_set[kind].values()}
        with ExitStack() as stack:
            arks = {
                i: stack.enter_context(stack.enter_context(replacing(i.with_suffix(".ark"))).open("wb")) for i in places
            }
            for kind, (folder, key, *_), values in _computed(kinds, spans):
                index = by_set[kind][folder]
                places[index][key] = write_record(arks[index], key, values), *values.shape
        for index, own_places in places.items():
            write_json(index, own_places, indent=None)


def _computed(kinds: list[Kind], spans: list[tuple]) -> Iterator[tuple[Any, tuple, "np.ndarray"]]:
    import numpy as np

    from ememe.audio import AudioFile
    from ememe.features import sets
    from ememe.frontend.clips import batches

    for kind in (kind for kind in kinds if kind.set == "given"):
        yield from ((kind, span, _given(span[1], span[-1], frames=kind.frames)) for span in spans)
    if not (kinds := [kind for kind in kinds if kind.set != "given"]):
        return
    # Units of several schemes often are the same span, which is then computed once.
    owners = defaultdict[tuple[str, int], dict[tuple[float, float], list]](lambda: defaultdict(list))
    for span in sorted(spans, key=lambda span: span[2:6]):
        owners[span[2:4]][span[4:6]].append(span)
    numbered = [same for own in owners.values() for same in own.values()]
    for numbers, clips in batches((AudioFile(*source), np.array(list(own))) for source, own in owners.items()):
        for kind in sorted(kinds, key=lambda kind: kind.set != "emovoice"):  # its frames serve the smaller sets too
            heard = clips if kind.speed == 1 else clips.at_speed(kind.speed)
            computed = (sets.frames if kind.frames else sets.vectors)(kind.set, heard)
            yield from ((kind, span, values) for n, values in zip(numbers, computed) for span in numbered[n])


def _given(key: str, entry: str | None, frames: bool) -> "np.ndarray":
    """From a feats.scp. For a model on vectors, frames are pooled by the functionals of `batliner`."""
    import numpy as np

    from ememe.frontend.functionals import pooled
    from ememe.kaldi.ark import read_entry

    if not entry:
        raise EmemeError("the features `given` need a Kaldi data directory with a feats.scp as the corpus")
    with np.errstate(over="ignore"):
        values = np.array(read_entry(entry), np.float32, order="C")
    if not values.size or not np.isfinite(values).all():
        raise EmemeError(f"{entry}: the features of {key} are empty or not finite; compute them again")
    return np.atleast_2d(values) if frames else values if values.ndim == 1 else pooled(values)


def finish_features(output: Output) -> None:
    """Join the shards' indexes into feats.scp, and note the size that stage 4 must hold."""
    partial, lines, rows, widths = output.partial, {}, 0, set()
    for index in partial.glob("feats.*.json"):
        for key, (offset, *shape) in read_json(index).items():
            lines[key] = f"{key} {output.path / index.stem}.ark:{offset}\n"
            rows += shape[0] if shape[1:] else 1
            widths.add(shape[-1])
    if len(widths) > 1:
        raise EmemeError(f"the features in feats.scp have {min(widths)} and {max(widths)} columns; make them alike")
    write_text(partial / "feats.scp", "".join(lines[key] for key in sorted(lines)))
    write_json(partial / "shape.json", {"rows": rows, "columns": max(widths, default=0)})
    output.finish()
