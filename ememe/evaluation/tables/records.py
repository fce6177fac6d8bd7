"""A table, and the section of results that tables are made from."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ememe.evaluation.census import UnitCounts
from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.hearing import Hearing
from ememe.evaluation.protocol_info import ProtocolInfo
from ememe.evaluation.published import Published
from ememe.evaluation.results import Result, Scored

Key = TypeVar("Key")
AnyScored = TypeVar("AnyScored", bound=Scored)


@dataclass
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first columns hold words, and the rest numbers
    shades: list[list[float]] = field(default_factory=list)  # how dark each row's numbers are drawn, from 0 to 1


@dataclass
class Section:
    """The results of one protocol."""

    name: str
    folder: Path  # of the protocol's corpus
    about: ProtocolInfo
    results: list[Result]
    unit_counts: dict[str, UnitCounts]  # by the name of the units' folder
    published: Published
    dimensions: list[Dimensions] = field(default_factory=list)
    hearings: list[Hearing] = field(default_factory=list)

    def at(self, level: str) -> list[Result]:
        """Return the results that were scored at one level."""
        return [result for result in self.results if result.level == level]

    @property
    def title(self) -> str:
        corpora = self.about["corpus"]
        if self.about["is_cross"]:
            corpora += f", tested on {self.about['test_corpus']}"
        return f"{corpora}, protocol {self.name}"

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.about["info"]["synthetic"]:
            notes.append("SYNTHETIC DATA: these scores say nothing about real speech.")
        fold_count = len(self.about["folds"])
        folds = f"{fold_count} test folds" if fold_count > 1 else f"{fold_count} test fold"
        notes.append(f"{self.about['speakers']} speakers, {self.about['hours']:.2f} h, {folds}.")
        for start in dict.fromkeys(result.start for result in (*self.results, *self.dimensions) if result.start):
            notes.append(
                f"Systems with train.start_from started from the model {start}, which learned from other speech."
            )
        return notes + self.about["info"]["notes"]


def grouped(results: Iterable[AnyScored], key: Callable[[AnyScored], Key]) -> dict[Key, list[AnyScored]]:
    """Group results by a key, keeping their order."""
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups
