"""The card that says what an exported model is, and how well it did."""

from typing import Any, TypedDict

from ememe.evaluation import tables
from ememe.evaluation.confidence import Threshold
from ememe.evaluation.dimensions import Dimensions
from ememe.evaluation.protocol_info import ProtocolInfo
from ememe.evaluation.results import Result, Scored
from ememe.evaluation.summary import as_text
from ememe.evaluation.tables import Table

CAUTION = "It reports how speech sounds, not what a person feels. Other speakers, languages and rooms will score lower."
SCORE_COLUMNS = {
    "test_unit": "Test unit",
    "test_corpus": "Corpus",
    "needs": "Needs",
    "level": "Level",
    "n": "n",
    "uar": "UAR",
    "uar_low": "Low",
    "uar_high": "High",
    "wa": "WA",
}
DIMENSION_COLUMNS = {
    "target": "Target",
    "test_unit": "Test unit",
    "test_corpus": "Corpus",
    "needs": "Needs",
    "n": "n",
    "ccc": "CCC",
    "ccc_low": "Low",
    "ccc_high": "High",
    "correlation": "Correlation",
    "mean_error": "Mean error",
}


class Card(TypedDict):
    experiment: str
    chosen: str
    started_from: str
    data: str
    licences: dict[str, str]
    protocol: str
    classes: list[str]
    scores: list[dict[str, Any]]  # with the keys of SCORE_COLUMNS
    dimensions: list[dict[str, Any]]  # with the keys of DIMENSION_COLUMNS
    confidence: dict[str, list[Threshold]]  # on its own unit, under the level that it was scored at
    notes: list[str]


def make_card(results: list[Scored], about: ProtocolInfo, reason: str, start_licences: dict[str, str]) -> Card:
    """Describe the experiment that gave `results`, the `reason` for which it was chosen, and any start's licences."""
    first, info = results[0], about["info"]
    licences = {"data": info["licence"]}
    for feature_set in first.featurizer.sets.values():
        licences |= feature_set.licences()
    for part, licence in start_licences.items():
        if part not in licences or part == "data":
            licences[f"{part} of {first.start}"] = licence
    notes = [CAUTION, *info["notes"]]
    if info["synthetic"]:
        notes.insert(0, "Trained on SYNTHETIC data: it is of no use on real speech.")
    if first.norm != "train":
        notes.append(f"Its scores used the test side's statistics ({first.norm}); prediction uses those of training.")
    of_classes = [result for result in results if isinstance(result, Result)]
    dimension_rows = [row for result in results if isinstance(result, Dimensions) for row in result.rows()]
    test_counts = dict(zip(of_classes[0].classes, of_classes[0].pooled.sum(1))) if of_classes else {}
    data = f"{info['name']}: {about['speakers']} speakers, {about['hours']:.2f} h"
    if info["language"] and info.get("has_one_language", True):
        data += f", {info['language']}"
    return Card(
        experiment=first.experiment,
        chosen=reason,
        started_from=first.start,
        data=data,
        licences=licences,
        protocol=first.protocol,
        classes=sorted(name for name, count in test_counts.items() if count or len(about["folds"]) == 1),
        scores=[{key: result.row()[key] for key in SCORE_COLUMNS} for result in of_classes],
        dimensions=[{key: row[key] for key in DIMENSION_COLUMNS} for row in dimension_rows],
        confidence={each.level: each.details["confidence"]["thresholds"] for each in of_classes if _is_own_test(each)},
        notes=notes,
    )


def _is_own_test(result: Result) -> bool:
    return result.unit == result.test_unit and result.is_main_level and "confidence" in result.details


def card_text(card: Card) -> str:
    """Write a card as Markdown."""
    facts = {
        "Chosen as": card["chosen"],
        "Started from": card["started_from"],
        "Trained on all of": card["data"],
        "Classes": ", ".join(card["classes"]),
        "Numbers": ", ".join(dict.fromkeys(row["target"] for row in card["dimensions"])),
        "Protocol": card["protocol"],
        "Licences": "; ".join(f"{part}: {licence}" for part, licence in card["licences"].items()),
    }
    unseen = "the folds' models on the speaker ids that they did not learn from"
    card_tables = [
        _table("Scores", f"Percent, from {unseen}, with the UAR's 95 % interval.", SCORE_COLUMNS, card["scores"]),
        *(tables.thresholds(records, level) for level, records in card["confidence"].items()),
        _table("Numbers", f"From {unseen}, with the CCC's 95 % interval.", DIMENSION_COLUMNS, card["dimensions"]),
    ]
    paragraphs = [
        f"# ememe model {card['experiment']}",
        "\n".join(f"- {name}: {value}" for name, value in facts.items() if value),
        *card["notes"],
        *(_as_block(table) for table in card_tables if table.rows),
    ]
    return "\n\n".join(paragraphs) + "\n"


def _table(title: str, note: str, columns: dict[str, str], records: list[dict[str, Any]]) -> Table:
    rows = [[str(record[key]) for key in columns] for record in records]
    return Table(title, note, list(columns.values()), rows, text_columns=4)


def _as_block(table: Table) -> str:
    heading, _, body = as_text(table).partition("\n\n")
    return f"{heading}\n\n```\n{body}```"
