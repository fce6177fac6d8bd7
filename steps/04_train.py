#!/usr/bin/env python3
"""Stage 4: fit a recogniser for each fold, without that fold's speakers. Writes exp/<protocol>/<experiment>/model."""

from ememe.errors import say
from ememe.recipe.arguments import step_parser
from ememe.recipe.jobs import run_tasks
from ememe.recipe.plan import check_experiments
from ememe.recipe.step import begin, continue_plan, run_step
from ememe.recipe.tasks import Training, fold_training_tasks


def main() -> None:
    plan = continue_plan(4, step_parser(__doc__, with_exp=True).parse_args())
    outputs = {experiment: plan.models(experiment) for experiment in plan.systems()}
    begin(plan, (source.output for output in outputs.values() for source in output.inputs))
    outputs = {experiment: output for experiment, output in outputs.items() if output.flaw()}
    for protocol in dict.fromkeys(experiment.protocol for experiment in outputs):
        check_experiments(plan, protocol)
    tasks = [task for experiment, output in outputs.items() for task in fold_training_tasks(plan, experiment, output)]
    for output in outputs.values():
        output.start()
    run_tasks(__file__, tasks, plan.options, plan.exp)
    for output in outputs.values():
        output.finish()
    trained = sum(experiment.is_trained for experiment in outputs)
    say(f"Trained {trained} of {len(plan.experiments)} experiments; any others were up to date")


def work(training: Training) -> None:
    from ememe.recipe.training import train  # brings pandas, which the driver does without

    train(training)


if __name__ == "__main__":
    run_step(main, Training, work)
