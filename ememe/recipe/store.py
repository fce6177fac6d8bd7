"""Reading back what stages 2 and 3 stored, as a recogniser's observations."""

from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ememe.features import names
from ememe.files import read_json
from ememe.kaldi.ark import read_floats
from ememe.kaldi.tables import read_table
from ememe.models import model_class
from ememe.recognition.observations import Observations
from ememe.units.table import read_units

stored_units = lru_cache(4)(lambda folder: read_units(Path(folder)))


@lru_cache(8)
def _places(folder: str) -> dict[str, tuple[Any, ...]]:
    """Each unit's ark, offset and shape. Unlike feats.scp, these stay true when the work directory is moved."""
    indexes = ((index.with_suffix(".ark"), read_json(index)) for index in Path(folder).glob("feats.*.json"))
    return {key: (ark, *place) for ark, own in indexes for key, place in own.items()}


def _read(folder: str, ids: list[str], rows: Any, skip: int = 0) -> None:
    """Fill `rows[i]` with the features of `ids[i]`."""
    places, by_ark = _places(folder), defaultdict(list)
    for number, key in enumerate(ids):
        by_ark[places[key][0]].append(number)
    for ark, numbers in by_ark.items():
        with ark.open("rb") as file:
            for number in numbers:
                read_floats(file, places[ids[number]][1], rows[number], skip)


def widths(task: dict[str, Any]) -> dict[str, int]:
    """The number of columns of each acoustic part."""
    stored = {
        part: read_json(Path(task["stores"][part], "shape.json"))["columns"]
        for part in names.audio_parts(task["feats"])
    }
    return {part: names.width_within(part, width) for part, width in stored.items()}


def observations(task: dict[str, Any], units: pd.DataFrame) -> Observations:
    """`task` is from `Plan.task`. Only these units are read, into one matrix, and again for each of its `copies`."""
    ids, own, lengths = units.index.tolist(), widths(task), None
    copies = [task["stores"], *task.get("copies", [])]
    if model_class(task["model"]).takes_frames:
        folder = task["stores"][task["feats"]]
        lengths = np.array([_places(folder)[key][2] for key in ids], np.int64)
        acoustic = np.empty((lengths.sum(), own[task["feats"]]), np.float32)
        _read(folder, ids, np.split(acoustic, np.cumsum(lengths)))
    else:
        acoustic = np.empty((len(copies) * len(ids), sum(own.values())), np.float32)
        for stores, rows in zip(copies, np.split(acoustic, len(copies))):
            for part, columns in zip(own, np.hsplit(rows, np.cumsum(list(own.values()), dtype=int))):
                _read(stores[part], ids, columns, names.stored_columns(part).start or 0)
    stems = read_table(Path(task["stores"]["bow"], "tokens")) if "bow" in task["stores"] else {}
    tokens = np.array([stems.get(key, "") for key in ids], object)
    durations, speakers = (units["end"] - units["start"]).to_numpy(), pd.factorize(units["speaker"], sort=True)[0]
    per_unit = (np.tile(own, len(copies)) for own in (durations, units["offset"].to_numpy(float), tokens, speakers))
    return Observations(acoustic, *per_unit, lengths=lengths)  # type: ignore[misc]
