"""Stored features: the outputs of stage 3, which are arks or tokens, and how the later stages read them back."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from ememe.features.featurizer import Features, Featurizer, Preparation
from ememe.features.for_training import UNCHANGED, Copy
from ememe.features.registry import name_of
from ememe.features.sets import AcousticSet, FeatureSet, LexicalSet, TextualSet
from ememe.files import read_json, write_json
from ememe.formats.ark import read_floats
from ememe.formats.kaldi import read_table
from ememe.recipe.outputs import Input, Output, folder_name

if TYPE_CHECKING:
    import pandas as pd


@dataclass(kw_only=True)
class AcousticOutput(Output):
    """The arks of one acoustic set, for the units as they are or for one changed copy of them."""

    feature_set: AcousticSet
    copy: Copy

    @classmethod
    def of(
        cls,
        name: str,
        wanted: AcousticSet,
        home: Path,
        inputs: list[Input],
        preparation: Preparation,
        as_frames: bool,
        copy: Copy = UNCHANGED,
    ) -> Self:
        """Describe what is stored below `home` to serve a set. That may be a larger one, whose columns it takes."""
        stored, _ = wanted.stored()
        if stored is not wanted:
            name = name_of(stored)
        folder = _with_variant(name, stored)
        if as_frames:
            folder += ".frames"
        folder += copy.suffix
        settings = {"set": name, "spec": stored.spec(), "frames": as_frames, **asdict(copy)}
        settings["preparation"] = preparation.spec()
        return cls(home / folder_name(folder), 3, settings, inputs, feature_set=stored, copy=copy)


@dataclass(kw_only=True)
class WordsOutput(Output):
    """What a set makes of each unit's text: the ark of a textual set, or the tokens of a lexical one."""

    feature_set: TextualSet | LexicalSet

    @classmethod
    def of(cls, name: str, wanted: TextualSet | LexicalSet, home: Path, inputs: list[Input]) -> Self:
        settings = {"set": name, "spec": wanted.spec()}
        return cls(home / _with_variant(name, wanted), 3, settings, inputs, feature_set=wanted)


FeatureOutput = AcousticOutput | WordsOutput


def _with_variant(name: str, feature_set: FeatureSet) -> str:
    return f"{name}.{feature_set.variant}" if feature_set.variant else name


def write_shape(folder: Path, rows: int, columns: int) -> None:
    """Note the size that stage 4 must hold. Rows are units or frames; a lexical set's columns are distinct tokens."""
    write_json(folder / "shape.json", {"rows": rows, "columns": columns})


def _read_shape(folder: Path) -> tuple[int, int]:
    shape = read_json(folder / "shape.json")
    return shape["rows"], shape["columns"]


class _Place(NamedTuple):
    """Where one unit's features lie."""

    ark: Path
    offset: int
    length: int  # a matrix's frames, or a vector's values


class FeatureStore:
    """The stored features of one kind of unit. `folders` has one for each set, and again for each training copy."""

    def __init__(self, featurizer: Featurizer, folders: Sequence[Path], as_frames: bool) -> None:
        self.featurizer = featurizer
        self.as_frames = as_frames
        count = len(featurizer.sets)
        self.copies = [dict(zip(featurizer.sets, folders[i : i + count])) for i in range(0, len(folders), count)]
        self._columns = {}  # of each acoustic and then each textual set, among those that are stored for it
        for name, each in featurizer.acoustic.items():
            _, stored_width = _read_shape(self.copies[0][name])
            self._columns[name] = range(stored_width)[each.stored()[1]]
        self._columns |= {name: range(len(each.columns())) for name, each in featurizer.textual.items()}

    def originals(self) -> FeatureStore:
        """Return it without the training copies."""
        return FeatureStore(self.featurizer, list(self.copies[0].values()), self.as_frames)

    def size(self) -> tuple[int, int]:
        """Return the rows (units or frames) and the columns of all that it holds."""
        columns = sum(map(len, self._columns.values()))
        for name, each in self.featurizer.sets.items():
            rows, width = _read_shape(self.copies[0][name])
            if each is self.featurizer.lexical:
                columns += self.featurizer.lexical.most_columns(width)
        return rows * len(self.copies), columns

    def width(self, name: str) -> int:
        """Count the columns of one acoustic or textual set."""
        return len(self._columns[name])

    def type_widths(self) -> list[int]:
        """Count the columns of each type of stored feature. A set is one type unless it says otherwise."""
        widths = []
        for name, each in self.featurizer.acoustic.items():
            widths += each.type_widths() or [self.width(name)]
        return widths + [self.width(name) for name in self.featurizer.textual]

    def column_names(self) -> list[str]:
        names = []
        for name, each in self.featurizer.acoustic.items():
            names += each.columns() or [f"{name}.{number}" for number in self._columns[name]]
        return names + [column for each in self.featurizer.textual.values() for column in each.columns()]

    def read(self, units: pd.DataFrame) -> Features:
        """Read these units alone, into one matrix. Each copy of them follows the one before."""
        ids = units.index.tolist()
        acoustic, frame_counts = self._read_frames(ids) if self.as_frames else (self._read_vectors(ids), None)

        def for_each_copy(values: np.ndarray) -> np.ndarray:
            return np.tile(values, len(self.copies))

        return Features(
            acoustic,
            tokens=for_each_copy(self._read_tokens(ids)),
            durations=for_each_copy((units["end"] - units["start"]).to_numpy()),
            offsets=for_each_copy(units["offset"].to_numpy(float)),
            speakers=for_each_copy(units["speaker"].factorize(sort=True)[0]),
            frame_counts=frame_counts,
        )

    def _read_frames(self, ids: list[str]) -> tuple[np.ndarray, np.ndarray]:
        ((name, columns),) = self._columns.items()
        folders = [copy[name] for copy in self.copies]
        frame_counts = np.array([_places(folder)[key].length for folder in folders for key in ids], np.int64)
        frames = np.empty((frame_counts.sum(), len(columns)), np.float32)
        units = np.split(frames, np.cumsum(frame_counts))
        for number, folder in enumerate(folders):
            _fill(units[number * len(ids) : (number + 1) * len(ids)], folder, ids)
        return frames, frame_counts

    def _read_vectors(self, ids: list[str]) -> np.ndarray:
        vectors = np.empty((len(self.copies) * len(ids), sum(map(len, self._columns.values()))), np.float32)
        for folders, rows in zip(self.copies, np.split(vectors, len(self.copies))):
            first = 0
            for name, columns in self._columns.items():
                _fill(rows[:, first : first + len(columns)], folders[name], ids, skip=columns.start)
                first += len(columns)
        return vectors

    def _read_tokens(self, ids: list[str]) -> np.ndarray:
        for name, each in self.featurizer.sets.items():
            if each is self.featurizer.lexical:
                tokens = read_table(self.copies[0][name] / "tokens")
                return np.array([tokens.get(key, "") for key in ids], object)
        return np.full(len(ids), "", object)


@lru_cache(8)
def _places(folder: Path) -> dict[str, _Place]:
    """Find each unit's record. Unlike feats.scp, the shards' indexes stay true when the work directory is moved."""
    places: dict[str, _Place] = {}
    for index in folder.glob("feats.*.json"):
        ark = index.with_suffix(".ark")
        places |= {key: _Place(ark, offset, shape[0]) for key, (offset, *shape) in read_json(index).items()}
    return places


def _fill(rows: np.ndarray | list[np.ndarray], folder: Path, ids: list[str], skip: int = 0) -> None:
    """Fill `rows[i]` with the features of `ids[i]`, from the column `skip` on."""
    places = _places(folder)
    by_ark = defaultdict(list)
    for number, key in enumerate(ids):
        by_ark[places[key].ark].append(number)
    for ark, numbers in by_ark.items():
        with ark.open("rb") as file:
            for number in numbers:
                read_floats(file, places[ids[number]].offset, rows[number], skip)
