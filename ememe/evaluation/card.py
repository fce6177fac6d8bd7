"""Which experiment is exported, and the card that says what the model is and how well it did."""

from typing import Any

from ememe.errors import EmemeError, unknown
from ememe.evaluation.results import Result
from ememe.evaluation.tables import Table, grouped
from ememe.features import names as feature_names
from ememe.units import names as unit_names

CAUTION = "It reports how speech sounds, not what a person feels. Other speakers, languages and rooms will score lower."


def choose(results: list[Result], named: str) -> tuple[str, str]:
    """The experiment and how it was chosen, or no experiment and why."""
    experiments = grouped(results, lambda result: result.experiment)
    if named:
        matches = [name for name in experiments if named.rstrip("/").removeprefix("exp/") in (name, name.split("/")[1])]
        if len(matches) != 1:
            raise unknown("experiment of this run", named, experiments)
        if "given" in feature_names.parts(experiments[matches[0]][0].feats):
            raise EmemeError(f"{named} learned from a feats.scp, so it could not hear audio; export another")
        return matches[0], "named by the user"
    own = [r for r in results if r.unit == r.test_unit and r.is_main_level]
    own = [result for result in own if "given" not in feature_names.parts(result.feats)]
    if len(experiments) == 1 and own:
        return own[0].experiment, "the only experiment"
    honest = [result for result in own if result.norm == "train"]
    # Units that the signal alone cuts work anywhere, even where the corpus's turns came from annotation.
    usable = [r for r in honest if r.needs == "audio"] or [
        r for r in honest if (unit_names.is_live(r.unit) or r.unit == "episode") and "bow" not in r.feats.split("+")
    ]
    if not (usable := [result for result in usable if result.unit == "vad"] or usable):
        return "", "no experiment with the norm train needs audio alone. Add --units vad, or name one with --export"
    best = max(usable, key=lambda result: result.uar)
    if len(usable) == 1:
        return best.experiment, "the only suitable experiment"
    return (
        best.experiment,
        f"best of {len(usable)} by its cross-validated score, which is therefore a little optimistic",
    )


def make_card(results: list[Result], about: dict[str, Any], how: str) -> dict[str, Any]:
    first, info = results[0], about["info"]
    encoders = [
        feature_names.encoder_source(p)[0] for p in feature_names.parts(first.feats) if feature_names.is_encoder(p)
    ]
    licences = {"data": info["licence"]} | {
        source: "Apache-2.0" if source.startswith("openai/whisper") else "see the encoder's own card"
        for source in encoders
    }
    notes = ["Trained on SYNTHETIC data: it is of no use on real speech."] * info["synthetic"] + [
        CAUTION,
        *info["notes"],
    ]
    if first.norm != "train":
        notes.append(f"Its scores used the test side's statistics ({first.norm}); prediction uses those of training.")
    kept = ("test_unit", "test_corpus", "needs", "level", "n", "uar", "uar_low", "uar_high", "wa")
    return {
        "experiment": first.experiment,
        "chosen": how,
        "data": f"{info['name']}: {about['speakers']} speakers, {about['hours']:.2f} h, {info['language']}",
        "licences": licences,
        "protocol": first.protocol,
        "classes": sorted(
            name for name, total in zip(first.classes, first.pooled.sum(1)) if total or about["is_cross"]
        ),
        "scores": [{key: result.row()[key] for key in kept} for result in results],
        "notes": notes,
    }


def card_text(card: dict[str, Any]) -> str:
    from ememe.evaluation.summary import as_text

    facts = {
        "Chosen as": card["chosen"],
        "Trained on all of": card["data"],
        "Classes": ", ".join(card["classes"]),
        "Protocol": card["protocol"],
        "Licences": "; ".join(f"{part}: {licence}" for part, licence in card["licences"].items()),
    }
    header = ["Test unit", "Corpus", "Needs", "Level", "n", "UAR", "Low", "High", "WA"]
    rows = [list(map(str, score.values())) for score in card["scores"]]
    note = "Percent, from the folds' models on speakers they never heard, with the 95 % interval of the UAR."
    head, _, body = as_text(Table("Scores", note, header, rows, 4)).partition("\n\n")
    lines = [f"# ememe model {card['experiment']}", "", *(f"- {name}: {value}" for name, value in facts.items())]
    return "\n".join([*lines, "", *(f"{note}\n" for note in card["notes"]), head, "", f"```\n{body}```\n"])
