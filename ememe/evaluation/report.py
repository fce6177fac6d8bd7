"""report.html: one file, with no script, no audio and nothing fetched."""

from ememe.evaluation import figures
from ememe.evaluation.tables import Section


def report_html(sections: list[Section]) -> str:
    """Return the text of report.html."""
    return figures.templates().get_template("report.html.jinja").render(sections=sections, figures=figures)
