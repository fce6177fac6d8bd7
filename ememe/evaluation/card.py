"""The card that says what an exported model is, and how well it did."""

from typing import Any, TypedDict

from ememe.evaluation.protocol_info import ProtocolInfo
from ememe.evaluation.results import Result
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


class Card(TypedDict):
    experiment: str
    chosen: str
    data: str
    licences: dict[str, str]
    protocol: str
    classes: list[str]
    scores: list[dict[str, Any]]  # with the keys of SCORE_COLUMNS
    notes: list[str]


def make_card(results: list[Result], about: ProtocolInfo, reason: str) -> Card:
    """Describe the experiment that gave `results`, and the `reason` for which it was chosen."""
    first, info = results[0], about["info"]
    licences = {"data": info["licence"]}
    for feature_set in first.featurizer.sets.values():
        licences |= feature_set.licences()
    notes = [CAUTION, *info["notes"]]
    if info["synthetic"]:
        notes.insert(0, "Trained on SYNTHETIC data: it is of no use on real speech.")
    if first.norm != "train":
        notes.append(f"Its scores used the test side's statistics ({first.norm}); prediction uses those of training.")
    test_counts = dict(zip(first.classes, first.pooled.sum(1)))
    return Card(
        experiment=first.experiment,
        chosen=reason,
        data=f"{info['name']}: {about['speakers']} speakers, {about['hours']:.2f} h, {info['language']}",
        licences=licences,
        protocol=first.protocol,
        classes=sorted(name for name, count in test_counts.items() if count or len(about["folds"]) == 1),
        scores=[{key: result.row()[key] for key in SCORE_COLUMNS} for result in results],
        notes=notes,
    )


def card_text(card: Card) -> str:
    """Write a card as Markdown."""
    facts = {
        "Chosen as": card["chosen"],
        "Trained on all of": card["data"],
        "Classes": ", ".join(card["classes"]),
        "Protocol": card["protocol"],
        "Licences": "; ".join(f"{part}: {licence}" for part, licence in card["licences"].items()),
    }
    rows = [[str(score[key]) for key in SCORE_COLUMNS] for score in card["scores"]]
    note = (
        "Percent, from the folds' models on the speaker ids that they did not learn from, with the UAR's 95 % interval."
    )
    heading, _, table = as_text(Table("Scores", note, list(SCORE_COLUMNS.values()), rows, 4)).partition("\n\n")
    paragraphs = [
        f"# ememe model {card['experiment']}",
        "\n".join(f"- {name}: {value}" for name, value in facts.items()),
        *card["notes"],
        heading,
        f"```\n{table}```\n",
    ]
    return "\n\n".join(paragraphs)
