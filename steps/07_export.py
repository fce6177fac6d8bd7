#!/usr/bin/env python3
"""Stage 7: train one experiment again on all data. Writes exp/final, which `ememe predict --model` takes."""

import shlex
import sys
from pathlib import Path

from ememe.errors import note, say
from ememe.evaluation.export import Card, Choice, card_text, choose_best, choose_named, make_card
from ememe.evaluation.protocol_info import read_protocol_info
from ememe.evaluation.scores import Scored
from ememe.files import read_json, unused_name, write_text
from ememe.recipe.arguments import step_parser
from ememe.recipe.config import DEFAULTS
from ememe.recipe.jobs import run_tasks
from ememe.recipe.outputs import Input, Output, require
from ememe.recipe.plan import Plan, read_scores, valid_scores
from ememe.recipe.start import LEARNED_SPEAKERS, record_learned_from
from ememe.recipe.step import begin, continue_plan, run_step
from ememe.recipe.tasks import Training, training_task


def main() -> None:
    arguments = step_parser(__doc__, with_exp=True).parse_args()
    plan = continue_plan(7, arguments)
    final = plan.exp / "final"
    require(plan.scoring(*test) for test in plan.tests())
    results = read_scores(plan, valid_scores(plan))
    is_trial = arguments.first_stage != 1 and arguments.export is None
    choice = choose(plan, results, exported_card(final) if is_trial else None)
    begin(plan, [])  # only now, so that a mistyped --export is not remembered
    if choice is None:
        say(
            "Nothing is exported: no experiment with the norm train needs audio alone. Add --units vad, or use --export"
        )
    else:
        export(plan, choice, [result for result in results if result.experiment == choice.experiment], final)
    if final.exists():
        command = [str(Path(sys.executable).with_name("ememe")), "predict", "--model", str(final)]
        say(f"Use {'it' if choice else 'the model of an earlier run'} with: {shlex.join(command)} FILE...")


def exported_card(final: Path) -> Card | None:
    try:
        return read_json(final / "model.json")["card"] or None
    except OSError, ValueError, KeyError, TypeError:
        return None


def choose(plan: Plan, results: list[Scored], present: Card | None) -> Choice | None:
    """Choose what to export. Only an experiment that can be compared with the `present` model takes its place."""
    if plan.options.export not in ("", "best"):
        return choose_named(results, plan.options.export)
    of_this_run = choose_best(results, [plan.name(experiment) for experiment in plan.experiments])
    defended = choose_best(results, [present["experiment"]]) if present else None
    if of_this_run and defended and of_this_run.experiment not in defended.rivals:
        name = of_this_run.experiment
        note(f"{name} was tested on other items than the exported model. To export it, add --export {name}")
    return defended or of_this_run


def export(plan: Plan, choice: Choice, results: list[Scored], final: Path) -> None:
    """Train the chosen experiment on all data, unless `final` has it already. Another model that is there is kept."""
    scores = [Output.stored(folder) for folder in sorted({result.folder for result in results})]
    output = Output(final, 7, {"experiment": choice.experiment}, [Input(each) for each in scores])
    protocol = plan.data / results[0].protocol / "corpus"
    about = read_protocol_info(protocol)
    # The experiment may be an earlier run's, so its settings are taken from one of its folds' models.
    models = Output.stored(plan.exp / choice.experiment / "model")
    of_fold = read_json(models.path / "fold1" / "model.json")
    settings = DEFAULTS | of_fold["settings"]
    start_card = read_json(models.path / "fold1" / "start" / "model.json")["card"] if results[0].start else {}
    start_licences, start_targets = start_card.get("licences", {}), of_fold.get("start_targets", [])
    card = make_card(results, about, choice.reason, settings, start_licences, start_targets)
    is_same_model = not output.flaw()
    is_current = exported_card(final) == card and (final / LEARNED_SPEAKERS).is_file()
    if is_same_model and (is_current or output.users_files()):
        say(f"{final} is up to date with {choice.experiment}: {choice.reason}")
        return
    training = Training.of(models, settings, about["info"]["language"], [], settings["train.seed"], output.partial)
    training.card = dict(card)
    task = training_task(f"{choice.experiment}, all data", training, plan.options)
    write_text(output.start() / "README.md", card_text(card))
    record_learned_from(output.partial, protocol, training.start)
    run_tasks(__file__, [task], plan.options, plan.exp)
    kept = unused_name(final.with_name("final.replaced")) if output.stamp and not is_same_model else None
    output.finish(keep_old_as=kept)
    say(f"Exported {choice.experiment}: {choice.reason}")
    if kept:
        say(f"The model that it replaces is kept in {kept}")


def work(training: Training) -> None:
    from ememe.recipe.training import train

    train(training)


if __name__ == "__main__":
    run_step(main, Training, work)
