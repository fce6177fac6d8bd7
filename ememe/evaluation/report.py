"""The files that sum up all results: results.csv, dimensions.csv, RESULTS, report.html, and tables/ and figures/.

report.html is one file, with no script, no audio and nothing fetched.
"""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import jinja2
import pandas as pd

from ememe.evaluation import result_tables
from ememe.evaluation.figures import SectionFigures
from ememe.evaluation.raters import rater_tables
from ememe.evaluation.scores import DIMENSIONS_COLUMNS, RESULTS_COLUMNS, Dimensions, Result, Scored
from ememe.evaluation.sections import Section
from ememe.evaluation.typesetting import Table, as_latex, as_markdown, as_text
from ememe.formats.tables import csv_text

LONGEST_FILE_NAME = 80
_BEFORE_ID = re.compile(r'( id="|href="#|url\(#)(?=[^<>]*>)')  # within a tag, and not in text


def csv_files(results: list[Scored]) -> dict[str, str]:
    """Return the text of results.csv, and of dimensions.csv if there are numbers."""
    rows = [result.row() for result in results if isinstance(result, Result)]
    files = {"results.csv": csv_text(pd.DataFrame(rows, columns=RESULTS_COLUMNS))}
    if rows := [row for result in results if isinstance(result, Dimensions) for row in result.rows()]:
        files["dimensions.csv"] = csv_text(pd.DataFrame(rows, columns=DIMENSIONS_COLUMNS))
    return files


def results_text(sections: list[Section]) -> str:
    """Return the text of RESULTS."""
    parts = []
    for section in sections:
        parts.append(heading(section))
        parts.extend(as_text(table) for table in _text_tables(section) if table.rows)
    return "\n".join(parts)


def heading(section: Section) -> str:
    return "\n".join([f"# {section.title}", *section.notes]) + "\n"


def _text_tables(section: Section) -> Iterator[Table]:
    """Yield the tables of RESULTS, some of which may have no rows."""
    yield result_tables.leaders(section)
    yield result_tables.all_scores(section)
    yield result_tables.dimension_scores(section)
    yield from rater_tables(section)
    yield result_tables.time_ranking(section)
    yield from result_tables.feature_types(section)
    yield result_tables.class_recalls(section)
    best_systems = [ranking[0] for ranking in section.rankings()]
    for result in section.results:
        if result in best_systems or section.published.scores(result).confusion:
            yield result_tables.confusion(section, result)
    yield result_tables.unit_counts(section)
    yield result_tables.unit_durations(section)
    yield result_tables.words_per_chunk(section)


def report_html(sections: list[Section], figures: dict[str, SectionFigures]) -> str:
    """Return the text of report.html, with each section's figures by its name. Jinja escapes every label and id."""
    numbers = count(1)

    def inline(svg: str) -> str:
        """Return an SVG file's element, with ids that no other figure in the page has."""
        return _BEFORE_ID.sub(rf"\1figure{next(numbers)}-", svg[svg.index("<svg") :])

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["inline"] = inline
    template = environment.get_template("report.html.jinja")
    return template.render(sections=sections, figures=figures, tables=result_tables, rater_tables=rater_tables)


def document_files(sections: list[Section], figures: dict[str, SectionFigures]) -> dict[str, str]:
    """Return the main tables as LaTeX and Markdown, and the figures as SVG, each by its path below exp/."""
    files = {}
    for section in sections:
        tables = [table for table in _document_tables(section) if table.rows]
        for table, name in zip(tables, _file_names([table.title for table in tables])):
            files[f"tables/{section.name}/{name}.tex"] = as_latex(table)
            files[f"tables/{section.name}/{name}.md"] = as_markdown(table)
        drawn = figures[section.name].all()
        for figure, name in zip(drawn, _file_names([figure.name for figure in drawn])):
            files[f"figures/{section.name}/{name}.svg"] = figure.svg
    return files


def _document_tables(section: Section) -> Iterator[Table]:
    yield from _text_tables(section)
    yield from result_tables.unit_grids(section)
    yield from map(result_tables.confidence, section.with_confidence())
    for importance in section.importances:
        yield result_tables.contrasts(importance)
        yield result_tables.dependences(importance)


def _file_names(titles: list[str]) -> Iterator[str]:
    """Turn titles into distinct names that any file system and LaTeX's \\input take."""
    counts: Counter[str] = Counter()
    for title in titles:
        name = "-".join(re.findall("[a-z0-9]+", title.lower()))[:LONGEST_FILE_NAME]
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}_{counts[name]}"
