"""The outputs of stage 3: arks for an acoustic set, and tokens for a lexical one."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from ememe.features.base import AcousticSet, FeatureSet, LexicalSet
from ememe.features.copies import UNCHANGED, Copy
from ememe.features.featurizer import Preparation
from ememe.features.registry import name_of
from ememe.files import read_json, write_json
from ememe.recipe.naming import folder_name
from ememe.recipe.outputs import Input, Output


@dataclass(kw_only=True)
class AcousticOutput(Output):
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
class LexicalOutput(Output):
    feature_set: LexicalSet

    @classmethod
    def of(cls, name: str, wanted: LexicalSet, home: Path, inputs: list[Input]) -> Self:
        settings = {"set": name, "spec": wanted.spec()}
        return cls(home / _with_variant(name, wanted), 3, settings, inputs, feature_set=wanted)


FeatureOutput = AcousticOutput | LexicalOutput


def _with_variant(name: str, feature_set: FeatureSet) -> str:
    return f"{name}.{feature_set.variant}" if feature_set.variant else name


def write_shape(folder: Path, rows: int, columns: int) -> None:
    """Note the size that stage 4 must hold. Rows are units or frames; a lexical set's columns are distinct tokens."""
    write_json(folder / "shape.json", {"rows": rows, "columns": columns})


def read_shape(folder: Path) -> tuple[int, int]:
    shape = read_json(folder / "shape.json")
    return shape["rows"], shape["columns"]
