"""A section of the report: the scores of one protocol, with its units' counts and the papers' figures beside them."""

from dataclasses import dataclass, field
from pathlib import Path

from ememe.evaluation.census import UnitCounts
from ememe.evaluation.importance import FeatureImportance
from ememe.evaluation.protocol_info import ProtocolInfo, copies_note, read_protocol_info
from ememe.evaluation.published import Published
from ememe.evaluation.scores import Dimensions, Result, Scored, gain_notes, grouped
from ememe.files import read_json


@dataclass
class Section:
    """The results of one protocol."""

    name: str
    folder: Path  # of the protocol's corpus
    about: ProtocolInfo
    results: list[Result]
    unit_counts: dict[str, UnitCounts]  # by the name of the units' folder
    published: Published
    dimensions: list[Dimensions]
    importances: list[FeatureImportance] = field(default_factory=list)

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
        notes += dict.fromkeys(result.start_note for result in (*self.results, *self.dimensions) if result.start)
        if copies := self.about.get("copies"):
            notes.append(copies_note(copies))
        return notes + self.about["info"]["notes"] + gain_notes(self.results)

    def at(self, level: str) -> list[Result]:
        """Return the results that were scored at one level."""
        return [result for result in self.results if result.level == level]

    def rankings(self) -> list[list[Result]]:
        """Rank the trained systems on each set of test items from best to worst.

        Test-normalised systems are ranked only where there are no others.
        """
        results = [result for result in self.results if result.is_main_level and result.is_trained]
        ranked = []
        for same_items in grouped(results, lambda result: result.items).values():
            train_normalised = [result for result in same_items if result.norm == "train"]
            ranked.append(sorted(train_normalised or same_items, key=lambda result: -result.uar))
        return ranked

    def with_confidence(self) -> list[Result]:
        """Return each unit's best system, if its scores tell of its confidence."""
        return [best for best, *_ in self.rankings() if "confidence" in best.details]

    def best_dimensions(self) -> list[Dimensions]:
        """Return the system with the highest mean CCC on each set of test items, test-normalised only if all are."""
        same_items = grouped(self.dimensions, lambda result: result.items).values()
        return [max(results, key=lambda result: (result.norm == "train", result.merit)) for results in same_items]


def read_sections(results: list[Scored], data: Path, published: Path) -> list[Section]:
    """Make a section for each protocol, from its results and what stage 2 wrote below `data`."""
    by_protocol = grouped(results, lambda result: result.protocol)
    return [_section(protocol, group, data, published) for protocol, group in by_protocol.items()]


def _section(protocol: str, results: list[Scored], data: Path, published: Path) -> Section:
    corpus_folder = data / protocol / "corpus"
    about = read_protocol_info(corpus_folder)
    folders = {result.tested_on: data / result.items for result in results if not result.is_baseline}
    unit_counts = {unit: read_json(folder / "census.json") for unit, folder in folders.items()}
    of_classes = [result for result in results if isinstance(result, Result)]
    of_numbers = [result for result in results if isinstance(result, Dimensions)]
    papers = Published(published, applies=about["info"]["complete"])
    return Section(protocol, corpus_folder, about, of_classes, unit_counts, papers, of_numbers)
