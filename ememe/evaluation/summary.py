"""results.csv and RESULTS."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ememe.evaluation import tables
from ememe.evaluation.published import Published
from ememe.evaluation.results import COLUMNS, Result
from ememe.evaluation.tables import Section, Table
from ememe.files import read_json
from ememe.tables import csv_text

WIDTH = 120


def sections(results: list[Result], data: Path, published: Path) -> list[Section]:
    found = []
    for name, own in tables.grouped(results, lambda result: result.protocol).items():
        about = read_json(data / name / "corpus" / "protocol.json")
        units = {tables.unit_of(r): data / r.items / "census.json" for r in own if r.model != "majority"}
        censuses = {unit: read_json(path) for unit, path in units.items()}
        found.append(Section(name, about, own, censuses, Published(published, about["info"]["complete"])))
    return found


def results_csv(results: list[Result]) -> str:
    return csv_text(pd.DataFrame([result.row() for result in results], columns=COLUMNS))


def as_text(table: Table) -> str:
    lines = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*lines)]
    padded = (
        "  ".join(c.ljust(w) if i < table.text_columns else c.rjust(w) for i, (c, w) in enumerate(zip(line, widths)))
        for line in lines
    )
    return "\n".join([f"## {table.title}", *textwrap.wrap(table.note, WIDTH), "", *map(str.rstrip, padded)]) + "\n"


def _tables(section: Section) -> Iterator[Table]:
    yield from (tables.leaders(section), tables.all_scores(section), tables.time_ranking(section))
    yield from (*tables.feature_types(section), tables.class_recalls(section))
    best = [own[0] for own in tables.rivals(section)]
    for result in section.results:
        if result in best or "confusion" in section.published.scores(result):
            yield tables.confusion(section, result)
    yield from (tables.unit_counts(section), *tables.unit_lengths(section))


def heading(section: Section) -> str:
    return "\n".join([f"# {section.title}", *section.notes]) + "\n"


def results_text(all_sections: list[Section]) -> str:
    parts = ([heading(section), *(as_text(t) for t in _tables(section) if t.rows)] for section in all_sections)
    return "\n".join(part for own in parts for part in own)
