"""How numbers, units and systems are written in a table."""

import math
from collections.abc import Iterable

from ememe.evaluation import metrics
from ememe.evaluation.results import Result, Scored

SIGNIFICANT = 0.05


def percent(value: float | None, published: float | None = None) -> str:
    """Write a percentage, with the published one in brackets if there is one."""
    text = "-" if value is None or math.isnan(value) else f"{value:.1f}"
    if published is not None:
        text += f" ({published:.1f})"
    return text


def with_interval(result: Result) -> str:
    """Write a result's UAR and its confidence interval."""
    low, high = result.interval
    return f"{result.uar:.1f} [{low:.1f}, {high:.1f}]"


def significance(first: Result, second: Result) -> str:
    """Say whether two results on the same items differ by more than chance."""
    p = metrics.chance_of_lead(first.confusions, second.confusions)
    verdict = "beyond chance" if p < SIGNIFICANT else "within chance"
    p_text = "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
    return f"{verdict} ({p_text})"


def unit_of(result: Scored) -> str:
    """Name the test unit, with any of its settings that were changed."""
    folder_name = result.items.rpartition("/")[2]
    return "+".join(part for part in folder_name.split("+") if not part.startswith("score."))


def marked(name: str, marks: list[str]) -> str:
    """Append marks in square brackets, as in "ememe [oracle]"."""
    return name + "".join(f" [{mark}]" for mark in marks)


def marked_if_oracle(name: str, result: Result) -> str:
    """Append the mark of a result whose boundaries came from the test labels."""
    return marked(name, [mark for mark in result.marks if mark == "oracle"])


def marked_system(result: Scored) -> str:
    """Name a result's system with all its marks."""
    return marked(result.system, result.marks)


def system_across_units(result: Result) -> str:
    """Name a result's system for a row or line that spans units, where being an oracle is the unit's mark."""
    return marked(result.system, [mark for mark in result.marks if mark != "oracle"])


def citing(note: str, sources: Iterable[str]) -> str:
    """Add to a note where the figures in brackets come from. Empty sources are skipped."""
    citations = [f"In brackets: {source}." for source in sorted(set(sources)) if source]
    return " ".join([note, *citations]).strip()
