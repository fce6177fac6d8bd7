#!/usr/bin/env python3
"""Stage 4: fit a recogniser for each fold, without that fold's speakers. Writes exp/<protocol>/<experiment>/model."""

from typing import Any

from ememe.errors import say
from ememe.recipe.jobs import run_tasks
from ememe.recipe.step import begin, run_step, step_parser, take_up
from ememe.recipe.training import training_task


def main() -> None:
    plan = take_up(4, step_parser(__doc__, with_exp=True).parse_args())
    outputs = {experiment: plan.models(experiment) for experiment in plan.experiments}
    begin(plan, (source.output for output in outputs.values() for source in output.inputs))
    outputs = {experiment: output for experiment, output in outputs.items() if output.flaw()}
    tasks = [
        training_task(plan, experiment, fold, output.partial / f"fold{number}")
        for experiment, output in outputs.items()
        for number, fold in enumerate(plan.about(experiment.protocol)["folds"], 1)
    ]
    for output in outputs.values():
        output.start()
    run_tasks(__file__, tasks, plan.options, plan.exp)
    for output in outputs.values():
        output.finish()
    say(f"Trained {len(outputs)} of {len(plan.experiments)} experiments; any others were up to date")


def work(task: dict[str, Any]) -> None:
    from ememe.recipe.fitting import fit_task

    fit_task(task)


if __name__ == "__main__":
    run_step(main, work)
