"""report.html: one file, with no script, no audio and nothing fetched."""

import re
from itertools import count
from pathlib import Path

import jinja2

from ememe.evaluation import tables
from ememe.evaluation.figures import SectionFigures
from ememe.evaluation.tables import Section

_BEFORE_ID = re.compile(r'( id="|href="#|url\(#)(?=[^<>]*>)')  # within a tag, and not in text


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
    return environment.get_template("report.html.jinja").render(sections=sections, figures=figures, tables=tables)
