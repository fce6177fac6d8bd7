"""report.html: one file, with no script, no audio and nothing fetched. Jinja escapes every label and id."""

import math
from collections import Counter
from pathlib import Path
from typing import Any

import jinja2

from ememe.evaluation import metrics, tables
from ememe.evaluation.results import Result
from ememe.evaluation.tables import Section, Table
from ememe.text import read_text

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#8c8c8c", "#c9b800", "#5d3a9b", "#7a4b2a")
MOST_SPEAKERS, MOST_LINES, MOST_FEATURES = 60, 6, 30


def report_html(sections: list[Section]) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
    )
    drawn = {"length_chart": _length_chart, "timelines": _timelines, "details": _details}
    environment.globals.update(tables=tables, colour=lambda i: COLOURS[i % len(COLOURS)], **drawn)
    return environment.get_template("report.html.jinja").render(sections=sections)


def _length_chart(section: Section) -> dict[str, Any] | None:
    """UAR against each unit's median length, on a logarithmic axis. Positions are percent of the plot."""
    same_unit = [result for result in section.at("unit") if result.unit == result.test_unit]
    lines = [own for own in tables.grouped(same_unit, lambda r: (r.system, r.norm)).values() if len(own) > 1]
    lines = sorted(lines, key=lambda own: (own[0].norm != "train", -len(own)))[:MOST_LINES]
    if not lines:
        return None
    lengths = {r: max(section.censuses[tables.unit_of(r)]["seconds"][2], 0.01) for own in lines for r in own}
    first, last = math.floor(math.log2(min(lengths.values())) - 0.1), math.ceil(math.log2(max(lengths.values())) + 0.1)

    def across(seconds: float) -> float:
        return round(100 * (math.log2(seconds) - first) / (last - first), 1)

    return {
        "ticks": [(across(2.0**power), f"{2.0**power:.3g} s") for power in range(first, last + 1)],
        "lines": [
            (
                tables.marked(own[0].system, [mark for mark in own[0].marks if mark != "oracle"]),
                [(across(lengths[r]), r) for r in sorted(own, key=lengths.__getitem__)],
            )
            for own in lines
        ],
    }


def _timelines(section: Section) -> list[tuple[str, float, list[tuple[str, list]]]]:
    """Per shown turn: its name, its length, and a row for the reference and for each unit's best system."""
    ranked = sorted((r for r in section.at("time") if r.model != "majority"), key=lambda result: -result.wa)
    best = [own[0] for own in tables.grouped(ranked, lambda result: result.items).values()]
    found = []
    for turn, own in best[0].details["timelines"].items() if best else ():
        rows = [(tables.marked(tables.unit_of(r), r.marks), r.details["timelines"][turn]["hyp"]) for r in best]
        found.append((turn, own["ref"][-1][1], [("reference", own["ref"]), *rows]))
    return found


def _details(section: Section, result: Result) -> list[Table]:
    own = [tables.confusion(section, result), _speakers(result), _by_length(result)]
    return [table for table in (*own, _selected(result)) if table.rows]


def _speakers(result: Result) -> Table:
    scores = zip(result.details["speakers"], result.confusions, metrics.uar(result.confusions))
    worst = sorted(scores, key=lambda entry: entry[2])[:MOST_SPEAKERS]
    values = [[*metrics.recalls(matrix).tolist(), score] for _, matrix, score in worst]
    rows = [[name, *map(tables.percent, own)] for (name, _, _), own in zip(worst, values)]
    note = "Percent, the hardest speakers first" + f", {MOST_SPEAKERS} of them" * (
        len(result.confusions) > MOST_SPEAKERS
    )
    shades = [[value / 100 for value in own] for own in values]
    return Table("Recall per speaker", note + ".", ["Speaker", *result.classes, "UAR"], rows, 1, shades)


def _by_length(result: Result) -> Table:
    rows = [
        [f"{part['from']:g} to {part['to']:g} s" if part["to"] else f"{part['from']:g} s or more", str(part["n"])]
        + [tables.percent(part["wa"])]
        for part in result.details.get("by_length", [])
    ]
    return Table("Accuracy by the unit's length", "", ["Length", "n", "WA"], rows)


def _selected(result: Result) -> Table:
    lists = sorted(result.folder.parent.glob("model/fold*/selected.txt"))
    counts = Counter(name for path in lists for name in read_text(path).splitlines())
    rows = [[name, str(count)] for name, count in counts.most_common(MOST_FEATURES)]
    note = f"{counts.total() / max(len(lists), 1):.0f} a fold; all are in {result.experiment}/model/fold*/selected.txt."
    return Table("Features selected most often", note, ["Feature", "Folds"], rows)
