"""A table of text cells, and how it is written as plain text, LaTeX and Markdown."""

import math
import re
import textwrap
from dataclasses import dataclass, field

WIDTH = 120  # of a note in plain text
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


@dataclass
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the first columns hold words, and the rest numbers
    shades: list[list[float]] = field(default_factory=list)  # how dark each row's numbers are drawn, from 0 to 1


def percent(value: float | None, published: float | None = None) -> str:
    """Write a percentage, with the published one in brackets if there is one."""
    text = "-" if value is None or math.isnan(value) else f"{value:.1f}"
    if published is not None:
        text += f" ({published:.1f})"
    return text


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
