"""results.csv, dimensions.csv and RESULTS."""

import textwrap
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from ememe.evaluation import dimensions, tables
from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.protocol_info import read_protocol_info
from ememe.evaluation.published import Published
from ememe.evaluation.results import COLUMNS, Result, Scored
from ememe.evaluation.tables import Section, Table
from ememe.files import read_json
from ememe.formats.tables import csv_text

WIDTH = 120


def sections(results: list[Scored], data: Path, published: Path) -> list[Section]:
    """Make a section for each protocol, from its results and what stage 2 wrote below `data`."""
    by_protocol = tables.grouped(results, lambda result: result.protocol)
    return [_section(protocol, group, data, published) for protocol, group in by_protocol.items()]


def _section(protocol: str, results: list[Scored], data: Path, published: Path) -> Section:
    corpus_folder = data / protocol / "corpus"
    about = read_protocol_info(corpus_folder)
    folders = {tables.unit_of(result): data / result.items for result in results if not result.is_baseline}
    unit_counts = {unit: read_json(folder / "census.json") for unit, folder in folders.items()}
    of_classes = [result for result in results if isinstance(result, Result)]
    of_numbers = [result for result in results if isinstance(result, Dimensions)]
    papers = Published(published, applies=about["info"]["complete"])
    return Section(protocol, corpus_folder, about, of_classes, unit_counts, papers, of_numbers)


def csv_files(results: list[Scored]) -> dict[str, str]:
    """Return the text of results.csv, and of dimensions.csv if there are numbers."""
    rows = [result.row() for result in results if isinstance(result, Result)]
    files = {"results.csv": csv_text(pd.DataFrame(rows, columns=COLUMNS))}
    if rows := [row for result in results if isinstance(result, Dimensions) for row in result.rows()]:
        files["dimensions.csv"] = csv_text(pd.DataFrame(rows, columns=dimensions.COLUMNS))
    return files


def results_text(all_sections: list[Section]) -> str:
    """Return the text of RESULTS."""
    parts = []
    for section in all_sections:
        parts.append(heading(section))
        parts.extend(as_text(table) for table in main_tables(section) if table.rows)
    return "\n".join(parts)


def heading(section: Section) -> str:
    return "\n".join([f"# {section.title}", *section.notes]) + "\n"


def main_tables(section: Section) -> Iterator[Table]:
    """Yield the tables of RESULTS, some of which may have no rows."""
    yield tables.leaders(section)
    yield tables.all_scores(section)
    yield tables.dimension_scores(section)
    yield from tables.rater_tables(section)
    yield tables.time_ranking(section)
    yield from tables.feature_types(section)
    yield tables.class_recalls(section)
    best_systems = [ranking[0] for ranking in tables.rankings(section)]
    for result in section.results:
        if result in best_systems or section.published.scores(result).confusion:
            yield tables.confusion(section, result)
    yield tables.unit_counts(section)
    yield tables.unit_durations(section)
    yield tables.words_per_chunk(section)


def as_text(table: Table) -> str:
    """Lay a table out as plain text, with words aligned to the left and numbers to the right."""
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [f"## {table.title}", *textwrap.wrap(table.note, WIDTH), ""]
    for row in rows:
        cells = [
            cell.ljust(width) if column < table.text_columns else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths))
        ]
        lines.append("  ".join(cells).rstrip())
    return "\n".join(lines) + "\n"
