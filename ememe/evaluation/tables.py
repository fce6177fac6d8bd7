"""The tables of one protocol's results. RESULTS and the report show the same ones."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from ememe.evaluation import metrics
from ememe.evaluation.census import MOST_WORDS
from ememe.evaluation.published import Published
from ememe.evaluation.results import Result
from ememe.evaluation.timing import BOUNDARY_TOLERANCE
from ememe.features.names import EMOVOICE_TYPES

SIGNIFICANT = 0.05


@dataclass
class Table:
    title: str
    note: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int = 1  # the rest hold numbers
    shades: list[list[float]] = field(default_factory=list)  # from 0 to 1, for those


@dataclass
class Section:
    """One protocol."""

    name: str
    about: dict[str, Any]
    results: list[Result]
    censuses: dict[str, dict[str, Any]]  # by the units' folder
    published: Published

    def at(self, level: str) -> list[Result]:
        return [result for result in self.results if result.level == level]

    @property
    def title(self) -> str:
        tested = f", tested on {self.about['test_corpus']}" * self.about["is_cross"]
        return f"{self.about['corpus']}{tested}, protocol {self.name}"

    @property
    def notes(self) -> list[str]:
        info, folds = self.about["info"], len(self.about["folds"])
        size = f"{self.about['speakers']} speakers, {self.about['hours']:.2f} h, {folds} test fold{'s' * (folds > 1)}."
        return ["SYNTHETIC DATA: these scores say nothing about real speech."] * info["synthetic"] + [
            size,
            *info["notes"],
        ]


def grouped(results: Iterable[Result], key: Callable[[Result], Any]) -> dict[Any, list[Result]]:
    groups = defaultdict(list)
    for result in results:
        groups[key(result)].append(result)
    return groups


def percent(value: float | None, beside: float | None = None) -> str:
    ours = "-" if value is None or math.isnan(value) else f"{value:.1f}"
    return ours if beside is None else f"{ours} ({beside:.1f})"


def with_interval(result: Result) -> str:
    return "{:.1f} [{:.1f}, {:.1f}]".format(result.uar, *result.interval)


def unit_of(result: Result) -> str:
    """The test unit, with any of its settings that were changed."""
    return "+".join(part for part in result.items.rpartition("/")[2].split("+") if not part.startswith("score."))


def marked(name: str, marks: list[str]) -> str:
    return name + "".join(f" [{mark}]" for mark in marks)


def rivals(section: Section) -> list[list[Result]]:
    """For each set of test items, its systems from best to worst. Test-normalised ones compete only with each other."""
    usable = [r for r in section.results if r.is_main_level]
    groups = grouped(usable, lambda result: result.items).values()
    return [sorted([r for r in own if r.norm == "train"] or own, key=lambda r: -r.uar) for own in groups]


def _verdict(best: Result, other: Result) -> str:
    p = metrics.chance_of_lead(best.confusions, other.confusions)
    return f"{'beyond' if p < SIGNIFICANT else 'within'} chance (p {f'= {p:.3f}' if p >= 0.001 else '< 0.001'})"


def leaders(section: Section) -> Table:
    rows = []
    for best, *others in rivals(section):
        lead = "the only system"
        if others:
            lead = f"{best.uar - others[0].uar:.1f} over {others[0].system}: {_verdict(best, others[0])}"
        rows.append([unit_of(best), with_interval(best), marked(best.system, best.marks), lead])
    note = "The lead is tested in pairs over speakers. Each unit has its own test items, so the rows are no ranking."
    return Table("What leads for each unit", note, ["Unit", "UAR [95 %]", "Best system", "Lead"], rows, 4)


def all_scores(section: Section) -> Table:
    papers = [section.published.scores(result) for result in section.results]
    sources = sorted({paper["source"] for paper in papers if "uar" in paper})
    shown = [name for name in ("uar", "wa") if any(name in paper for paper in papers)]
    header = ["Unit", "Tested on", "Features", "Model", "Norm", "Needs", "Level", "n", "UAR [95 %]", "WA"]
    rows = [
        [r.unit, unit_of(r), r.feats, r.model + r.changes, r.norm, r.needs + " [oracle]" * (r.needs == "labels")]
        + [r.level, str(round(r.pooled.sum())), with_interval(r), percent(r.wa)]
        + [percent(paper.get(name)) for name in shown]
        for r, paper in zip(section.results, papers)
    ]
    note = "Percent. Intervals resample speakers. A norm other than train uses the test side's own statistics."
    note += f" Published: {'; '.join(sources)}." * bool(sources)
    return Table("All scores", note, header + [f"Published {name.upper()}" for name in shown], rows, 7)


def unit_grids(section: Section) -> Iterator[Table]:
    for level, results in grouped(section.results, lambda result: result.level).items():
        results = [r for r in results if level != "time" and r.feats not in EMOVOICE_TYPES]
        units = {r.items: marked(unit_of(r), ["oracle"] * (r.needs == "labels")) for r in results}
        systems = grouped(results, lambda r: marked(r.system, [mark for mark in r.marks if mark != "oracle"]))
        cells = {name: {result.items: with_interval(result) for result in own} for name, own in systems.items()}
        rows = [[name, *(own.get(items, "") for items in units)] for name, own in cells.items()]
        yield Table(f"Units and systems, scored per {level}", "UAR [95 % interval].", ["System", *units.values()], rows)


def time_ranking(section: Section) -> Table:
    rows = []
    for result in sorted(section.at("time"), key=lambda result: -result.wa):
        counts = result.details["boundaries"]
        shares = [100 * counts["hits"] / counts[side] if counts[side] else None for side in ("found", "true")]
        system = "always the commonest class" if result.model == "majority" else marked(result.system, result.marks)
        numbers = [percent(100 - result.wa), with_interval(result), percent(result.details["eder"])]
        rows.append([unit_of(result), system, result.needs, *numbers, *map(percent, shares)])
    header = ["Unit", "System", "Needs", "Time wrong", "UAR [95 %]", "EDER", "Boundary precision", "Boundary recall"]
    note = (
        "Percent of all labelled time; time that no unit covers is an error. EDER averages the error over recordings."
        f" A boundary counts within {BOUNDARY_TOLERANCE} s."
    )
    return Table("All units over time", note, header, rows, 3)


def feature_types(section: Section) -> Iterator[Table]:
    own = [result for result in section.at("unit") if result.feats in ("emovoice", *EMOVOICE_TYPES)]
    for results in grouped(own, lambda r: (r.items, r.unit, r.norm, r.changes)).values():
        if len({result.feats for result in results}) < 3:
            continue
        results = sorted(results, key=lambda r: ((*EMOVOICE_TYPES, "emovoice").index(r.feats), r.model))
        rows, shades, sources = [], [], set()
        for result in results:
            paper = section.published.scores(result)
            sources.add(paper.get("recalls_source"))
            recalls = [percent(value, paper.get("recalls", {}).get(name)) for name, value in result.recalls.items()]
            mean = paper.get("mean_recall")
            rows.append(
                [f"{result.feats.partition('.')[2] or 'all'}, {result.model}", *recalls, percent(result.uar, mean)]
            )
            shades.append([value / 100 for value in (*result.recalls.values(), result.uar)])
        note = "Recall in percent." + "".join(f" In brackets: {source}." for source in sorted(filter(None, sources)))
        title = marked(f"Feature types and classes, on {unit_of(results[0])} units", results[0].marks)
        yield Table(title, note + _late_fusion(results), ["Type", *results[0].classes, "UAR"], rows, 1, shades)


def _late_fusion(results: list[Result]) -> str:
    whole = {result.model: result for result in results if result.feats == "emovoice"}
    if not {"late-fusion", "cfs-nb"} <= whole.keys():
        return ""
    late, early = whole["late-fusion"], whole["cfs-nb"]
    outcome = "beats" if late.uar > early.uar else "does not beat"
    return f" Late fusion {outcome} all types together: {late.uar - early.uar:+.1f} points, {_verdict(late, early)}."


def class_recalls(section: Section) -> Table:
    rows, shades, sources = [], [], set()
    results = [result for result in section.results if result.feats not in EMOVOICE_TYPES]
    for result in results:
        paper = section.published.scores(result)
        sources.add(paper.get("recalls_source"))
        recalls = [percent(value, paper.get("recalls", {}).get(name)) for name, value in result.recalls.items()]
        rows.append([unit_of(result), marked(result.system, result.marks), result.level, *recalls])
        shades.append([value / 100 for value in result.recalls.values()])
    note = "Percent." + "".join(f" In brackets: {source}." for source in sorted(filter(None, sources)))
    return Table("Recall per class", note, ["Unit", "System", "Level", *section.results[0].classes], rows, 3, shades)


def confusion(section: Section, result: Result) -> Table:
    paper, totals = section.published.scores(result), result.pooled.sum(1)
    columns = [*result.classes, "none"][: len(result.classes) + bool(result.pooled[:, -1].any())]
    shares = (result.pooled / totals.clip(1e-9)[:, None])[:, : len(columns)].tolist()
    rows = []
    for name, own, total in zip(result.classes, shares, totals):
        theirs = paper.get("confusion", {}).get(name, {})
        rows.append([name, *(percent(100 * share, theirs.get(c)) for c, share in zip(columns, own)), f"{total:.0f}"])
    note = "Percent of each true class." + (
        f" In brackets: {paper['confusion_source']}." if "confusion" in paper else ""
    )
    title = f"Confusion per {result.level}: {unit_of(result)}, {marked(result.system, result.marks)}"
    return Table(title, note, ["True", *columns, "n"], rows, 1, shares)


def unit_counts(section: Section) -> Table:
    classes, rows, sources = section.about["classes"], [], set()
    for unit, census in section.censuses.items():
        paper = section.published.counts(section.name, unit)
        sources.add(paper.get("source"))
        parts = census["counts"] | {f"left out: {reason}": counts for reason, counts in census["left_out"].items()}
        for part, counts in parts.items():
            cells = [
                str(counts.get(name, 0)) + (f" ({paper[part][name]})" if part in paper else "") for name in classes
            ]
            rows.append([unit, part, *cells, str(sum(counts.values()))])
    note = "".join(f"In brackets: {source}. " for source in sorted(filter(None, sources))).strip()
    return Table("Units per class", note, ["Unit", "Part", *classes, "Total"], rows, 2)


def unit_lengths(section: Section) -> Iterator[Table]:
    rows = [[unit, *(f"{value:.2f}" for value in census["seconds"])] for unit, census in section.censuses.items()]
    yield Table("Unit durations", "Seconds.", ["Unit", "5 %", "25 %", "Median", "75 %", "95 %"], rows)
    rows, shades = [], []
    for unit, census in section.censuses.items():
        for name, counts in census["words"].items() if unit.partition("+")[0] in ("chunk", "ememe", "pause") else ():
            shades.append([count / max(sum(counts), 1) for count in counts])
            rows.append([unit, name, *(percent(100 * share) for share in shades[-1])])
    header = ["Unit", "Class", *map(str, range(1, MOST_WORDS)), f"{MOST_WORDS}+"]
    yield Table("Words per chunk", "Percent of each class's units.", header, rows, 2, shades)
