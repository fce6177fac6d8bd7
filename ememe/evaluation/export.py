"""Choosing the experiment that stage 7 exports, and the card that says what its model is and how well it did.

Only results on the same test items are ever compared.
"""

import re
from typing import Any, NamedTuple, TypedDict

from ememe.errors import EmemeError, unknown
from ememe.evaluation import result_tables
from ememe.evaluation.metrics import Threshold
from ememe.evaluation.protocol_info import ProtocolInfo, copies_note
from ememe.evaluation.scores import Dimensions, Result, Scored, gain_notes, grouped
from ememe.evaluation.typesetting import Table, as_text
from ememe.features.registry import feature_set
from ememe.models import AS_IS
from ememe.segmenters.units.registry import LIVE_DEFAULT, unit_named
from ememe.settings import Settings

CAUTION = "It reports how speech sounds, not what a person feels. Other speakers, languages and rooms will score lower."
_SETTING_IN_NAME = re.compile(r"\+train\.[^+/=]+=[^+/]*")
# What a card shows of results.csv and of dimensions.csv, with the headings.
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


class Choice(NamedTuple):
    """The experiment to export, and why."""

    experiment: str
    reason: str
    rivals: list[str]  # the experiments that it was compared with, itself included


def choose_named(results: list[Scored], name: str) -> Choice:
    """Find an experiment by its name in results.csv. Its protocol and its settings of `train` may be left out."""
    experiments = grouped(results, lambda result: result.experiment)
    name = name.rstrip("/").removeprefix("exp/")
    matches = [each for each in experiments if name in (each, each.partition("/")[2])]
    if not matches:
        plain = {each: _SETTING_IN_NAME.sub("", each) for each in experiments}
        matches = [each for each in experiments if name in (plain[each], plain[each].partition("/")[2])]
    if len(matches) > 1:
        raise EmemeError(f"--export {name}: fits several experiments; name one of {', '.join(matches)}")
    if not matches:
        raise unknown("experiment", name, experiments)
    result = experiments[matches[0]][0]
    if result.model == AS_IS:
        raise EmemeError(f"{name} is the start as it is, so there is nothing to export; give predict the start itself")
    if result.is_baseline or not result.featurizer.from_audio:
        raise EmemeError(f"{name} did not learn from audio, so it cannot label any; export another")
    return Choice(matches[0], "named by the user", matches)


def choose_best(results: list[Scored], wanted: list[str]) -> Choice | None:
    """Choose the best of all `results` that can be compared with the `wanted` experiments, if one of those will do."""
    candidates = _candidates(results)
    leads = [candidates[name] for name in wanted if name in candidates]
    if len(leads) > 1 or len(wanted) > 1:
        leads = [each for each in leads if _needs_audio_alone(each)] or [each for each in leads if _is_usable(each)]
    if not leads:
        return None
    lead = next((each for each in leads if each.unit == LIVE_DEFAULT), leads[0])
    conditions = {_conditions(each) for each in leads}
    rivals = [
        each
        for each in candidates.values()
        if _test_items(each) == _test_items(lead) and (_is_usable(each) or _conditions(each) in conditions)
    ]
    rivals = [each for each in rivals if each.norm == "train"] or rivals
    names = [each.experiment for each in rivals]
    if len(rivals) == 1:
        return Choice(names[0], "the only experiment" if len(candidates) == 1 else "the only one of its kind", names)
    on_dev = [each.dev for each in rivals if each.dev]
    if len(on_dev) == len(rivals):
        best = max(on_dev, key=lambda each: each.merit)
        return Choice(best.experiment, f"best of {len(rivals)} on the dev speakers", names)
    best = max(rivals, key=lambda each: each.merit)
    reason = f"best of {len(rivals)} by its score on the test speakers, which is therefore a little optimistic"
    return Choice(best.experiment, reason, names)


def _candidates(results: list[Scored]) -> dict[str, Scored]:
    """Take one result of each experiment that learned from audio: on its own unit, and over time if it was so scored.

    Where there are classes, they decide, and not any numbers beside them.
    """
    results = [result for result in results if isinstance(result, Result)] or results
    candidates: dict[str, Scored] = {}
    for result in results:
        if not result.is_trained or result.unit != result.test_unit or not result.featurizer.from_audio:
            continue
        if result.level == "time":
            candidates[result.experiment] = result
        elif result.is_main_level:
            candidates.setdefault(result.experiment, result)
    return candidates


def _test_items(result: Scored) -> tuple[str, str]:
    """Name what a result was tested on. Over time, that is the same for every unit."""
    return result.protocol, "time" if result.level == "time" else result.tested_on


def _conditions(result: Scored) -> tuple[str, str, bool]:
    return result.needs, result.norm, result.featurizer.needs_words


def _needs_audio_alone(result: Scored) -> bool:
    return result.norm == "train" and result.needs == "audio"


def _is_usable(result: Scored) -> bool:
    """Tell whether it works on new audio. Units that the signal cuts do, even inside turns that were annotated."""
    is_from_signal = unit_named(result.unit).from_signal and not result.featurizer.needs_words
    return _needs_audio_alone(result) or (result.norm == "train" and is_from_signal)


class Card(TypedDict):
    """What a model's `model.json` holds under `card`, and its README.md shows."""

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


def make_card(
    results: list[Scored],
    about: ProtocolInfo,
    reason: str,
    settings: Settings,
    start_licences: dict[str, str],
    start_targets: list[str],
) -> Card:
    """Describe the experiment that gave `results`, the `reason` for which it was chosen, and what it has of a start."""
    first, info = results[0], about["info"]
    of_classes = [result for result in results if isinstance(result, Result)]
    licences = {"data": info["licence"]}
    for each in first.featurizer.sets.values():
        licences |= each.licences()
    if student := settings.get(f"{first.model}.student"):
        licences |= feature_set(student).licences()
    for part, licence in start_licences.items():
        if part not in licences or part == "data":
            licences[f"{part} of {first.start}"] = licence
    notes = [*gain_notes(of_classes), CAUTION, *info["notes"]]
    notes += [note for each in first.featurizer.sets.values() for note in each.notes()]
    if info["synthetic"]:
        notes.insert(0, "Trained on SYNTHETIC data: it is of no use on real speech.")
    if copies := about.get("copies"):
        notes.append(copies_note(copies, with_names=False))  # a card names no speaker
    if first.settings:
        changed = ", ".join(f"{key}={value}" for key, value in first.settings.items())
        notes.append(f"It was trained with these settings, which are not the defaults: {changed}.")
    if first.start:
        notes.append(first.start_note)
    if start_targets:
        notes.append(
            f"It gives the {' and '.join(start_targets)} of {first.start} unchanged. They were not tested here."
        )
    if first.norm != "train":
        notes.append(f"Its scores used the test side's statistics ({first.norm}); prediction uses those of training.")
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
        *(result_tables.thresholds(records, level) for level, records in card["confidence"].items()),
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
