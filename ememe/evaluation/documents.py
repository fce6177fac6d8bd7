"""The main tables as LaTeX and Markdown, and the figures as SVG, each in a file of its own."""

import re
from collections import Counter
from collections.abc import Iterator

from ememe.evaluation import summary, tables
from ememe.evaluation.figures import SectionFigures
from ememe.evaluation.tables import Section, Table

LONGEST_NAME = 80
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
    }
)
# Square brackets, which every interval has, make a link only with what follows them.
_MARKDOWN = re.compile(r"[\\`*_<>|&~$#]|(?<=\])[(\[:]")


def document_files(sections: list[Section], figures: dict[str, SectionFigures]) -> dict[str, str]:
    """Return the text of each file, by its path below exp/."""
    files = {}
    for section in sections:
        main = [table for table in _main_tables(section) if table.rows]
        for table, name in zip(main, _file_names([table.title for table in main])):
            files[f"tables/{section.name}/{name}.tex"] = as_latex(table)
            files[f"tables/{section.name}/{name}.md"] = as_markdown(table)
        drawn = figures[section.name].all()
        for figure, name in zip(drawn, _file_names([figure.name for figure in drawn])):
            files[f"figures/{section.name}/{name}.svg"] = figure.svg
    return files


def _main_tables(section: Section) -> Iterator[Table]:
    yield from summary.main_tables(section)
    yield from tables.unit_grids(section)
    yield from map(tables.confidence, tables.with_confidence(section))
    for hearing in section.hearings:
        yield tables.contrasts(hearing)
        yield tables.dependences(hearing)


def _file_names(titles: list[str]) -> Iterator[str]:
    """Turn titles into distinct names that any file system and LaTeX's \\input take."""
    counts: Counter[str] = Counter()
    for title in titles:
        name = "-".join(re.findall("[a-z0-9]+", title.lower()))[:LONGEST_NAME]
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}_{counts[name]}"


def as_latex(table: Table) -> str:
    """Write a table as a float for the package booktabs."""
    alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
    caption = _latex(f"{table.title}. {table.note}")
    lines = [
        r"\begin{table}",
        r"\centering",
        f"\\caption{{{caption}}}",
        f"\\begin{{tabular}}{{{alignment}}}",
        r"\toprule",
        _latex_row(table.header),
        r"\midrule",
        *map(_latex_row, table.rows),
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _latex_row(cells: list[str]) -> str:
    row = " & ".join(map(_latex, cells)) + r" \\"
    return f"{{}}{row}" if row.startswith(("[", "*")) else row  # the command before it would take these as its own


def _latex(text: str) -> str:
    return re.sub("-(?=-)", "-{}", _one_line(text).translate(_LATEX))  # two hyphens would join into a dash


def as_markdown(table: Table) -> str:
    """Write a table as GitHub and Pandoc take it."""
    rules = [":--" if column < table.text_columns else "--:" for column in range(len(table.header))]
    header, *rows = ([_markdown(cell) for cell in row] for row in (table.header, *table.rows))
    grid = "\n".join(f"| {' | '.join(row)} |" for row in (header, rules, *rows))
    return "\n\n".join(filter(None, [f"### {_markdown(table.title)}", _markdown(table.note), grid])) + "\n"


def _markdown(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", _one_line(text))


def _one_line(text: str) -> str:
    return " ".join(text.split())
