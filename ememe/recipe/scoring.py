"""Stage 6's work: from a folder of decisions to a folder of scores."""

from pathlib import Path

import pandas as pd

from ememe.corpora.labels.ratings import read_values
from ememe.errors import EmemeError, say
from ememe.evaluation.protocol_info import ProtocolInfo, has_classes
from ememe.evaluation.result_tables import with_interval
from ememe.evaluation.scorer import majority_decisions, read_decisions, score_classes, score_numbers, write_scores
from ememe.evaluation.scores import BASELINE, Description, needs, read_results
from ememe.formats.annotations import UNLABELLED
from ememe.formats.kaldi import DataDir
from ememe.formats.tables import read_csv
from ememe.recipe.experiments import Experiment, method_of
from ememe.recipe.outputs import Output
from ememe.recipe.plan import DEV, Plan
from ememe.segmenters.units.registry import unit_named


def score_test(plan: Plan, experiment: Experiment, unit: str, output: Output) -> None:
    """Score one experiment on one unit, and also on the dev speakers if there are any."""
    about, settings, kind = plan.about(experiment.protocol), plan.settings(experiment.protocol), unit_named(unit)
    method = method_of(unit)
    levels = method.levels(settings)
    uses_words = plan.featurizer(experiment).needs_words or (about["has_words"] and kind.decodes_with_words(settings))
    description = _describe(plan, experiment, unit, uses_words, output)
    decoded = output.inputs[0].output.path
    parts = {Path(): about["folds"]}
    if about["has_dev"]:
        parts[Path(DEV)] = [DEV]
    rated = method.ratings(plan.units(experiment.protocol, unit), plan.protocol(experiment.protocol))
    speech = _known_speech(plan, experiment.protocol)
    values = read_values(rated.path) if experiment.is_trained else {}  # a start's numbers have another scale
    with output.building() as folder:
        for subfolder, folds in parts.items():
            decisions = read_decisions(decoded / subfolder)
            if has_classes(about):
                reference = _reference(plan, experiment.protocol, folds) if "time" in levels else None
                scores = score_classes(decisions, levels, about["classes"], reference, folder / subfolder, speech)
                write_scores(scores, description, folder / subfolder)
            if values:
                score_numbers(decisions, values, folds, levels[0], description, folder / subfolder)


def score_baseline(plan: Plan, protocol: str, output: Output) -> None:
    """Score, over time, a system that always answers the commonest class."""
    about = plan.about(protocol)
    description = _describe(plan, Experiment(protocol, "turn", "none", BASELINE, "train"), "turn", False, output)
    decisions = majority_decisions(_reference(plan, protocol), about["folds"])
    with output.building() as folder:
        tested = _reference(plan, protocol, about["folds"])
        scores = score_classes(decisions, ["time"], about["classes"], tested, folder, _known_speech(plan, protocol))
        write_scores(scores, description, folder)


def _reference(plan: Plan, protocol: str, folds: list[str] | None = None) -> pd.DataFrame:
    """Read which class holds when, in some folds or in all."""
    reference = read_csv(plan.protocol(protocol).path / "reference.csv", ("start", "end"))
    return reference if folds is None else reference[reference["fold"].isin(folds)]


def _known_speech(plan: Plan, protocol: str) -> pd.DataFrame | None:
    """Read when anyone speaks, if the protocol made the recordings. A corpus's own may hold speech that it omits."""
    if not plan.settings(protocol)["split.conversation"]:
        return None
    return read_csv(plan.protocol(protocol).path / "utterances.csv", ("start", "end"))


def _describe(plan: Plan, experiment: Experiment, unit: str, uses_words: bool, output: Output) -> Description:
    about, protocol = plan.about(experiment.protocol), plan.protocol_name(experiment.protocol)
    return Description(
        experiment=str(output.path.parent.relative_to(plan.exp)),
        corpus=about["corpus"],
        test_corpus=about["test_corpus"],
        protocol=protocol,
        unit=experiment.unit,
        test_unit=unit,
        feats=experiment.feats,
        model=experiment.model,
        norm=experiment.norm,
        needs=needs(unit_named(unit), uses_words, about),
        items=f"{protocol}/{output.path.name.removeprefix('score_')}",
        start=plan.start.name if plan.start and experiment.model != BASELINE else "",
        start_is_checked=_start_is_checked(plan, about),
    )


def _start_is_checked(plan: Plan, about: ProtocolInfo) -> bool:
    """Tell whether every test speaker was compared with every speaker that the start learned from."""
    if not plan.start or plan.settings()["corpus.unrelated_speakers"]:
        return False
    return plan.start.speakers.is_complete and about["info"].get("speakers_are_known", True)


def score_data_dir(folder: Path, decoded: Path) -> None:
    """Score what `05_decode.py --model` decided, against a data directory's utt2label."""
    decisions, data = read_decisions(decoded), DataDir.read(folder)
    data.check()
    if set(decisions["id"]) != data.tables.get("utt2label", {}).keys():
        raise EmemeError(f"{folder}: needs a utt2label with just the utterances decoded in {decoded}")
    classes = [column[2:-1] for column in decisions if column.startswith("p(")]
    if not classes:
        raise EmemeError(f"{decoded}: holds numbers only, and utt2label gives classes; score numbers with a recipe")
    spelling = {name.casefold(): name for name in classes}
    labels = decisions["id"].map(data.tables["utt2label"])
    decisions["ref"] = [spelling.get(label.casefold(), label) for label in labels]
    if unknown := sorted(set(decisions["ref"]) - {*classes, UNLABELLED}):
        raise EmemeError(f"{folder / 'utt2label'}: the model knows {classes}, not {unknown}; map or remove them")
    description = Description(
        experiment=decoded.name,
        corpus=folder.name,
        test_corpus=folder.name,
        protocol="given",
        unit="utterance",
        test_unit="utterance",
        feats="its features",
        model="its model",
        norm="train",
        needs="audio",
        items=folder.name,
    )
    output = Output(decoded.with_name(f"{decoded.name}_score"), 6, {})
    with output.building() as partial:
        write_scores(score_classes(decisions, ["unit"], classes, None, partial), description, partial)
    (result,) = read_results(output.path, output.path)
    print(f"UAR {with_interval(result)}, WA {result.wa:.1f}, on {result.pooled.sum():.0f} units")
    say(f"Predictions and confusions are in {output.path}")
