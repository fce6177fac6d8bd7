#!/usr/bin/env python3
"""Stage 5: let each fold's recogniser label its test speakers. Writes exp/<protocol>/<experiment>/decode_<unit>.

By itself, on any Kaldi data directory:  05_decode.py --model exp/final DIR exp/decode_new
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

from ememe.errors import EmemeError, say
from ememe.recipe.experiments import Experiment
from ememe.recipe.jobs import Task, run_tasks
from ememe.recipe.outputs import Output
from ememe.recipe.plan import Plan
from ememe.recipe.step import begin, folder, run_step, step_parser, take_up
from ememe.recipe.training import size_of


def main() -> None:
    parser = step_parser(__doc__, with_exp=True)
    parser.add_argument("--model", type=folder, metavar="DIR", help="decode the data directory `data` into `exp`")
    arguments = parser.parse_args()
    if arguments.model:
        return on_data_dir(arguments)
    plan = take_up(5, arguments)
    outputs = {test: plan.decoding(*test) for test in plan.tests()}
    begin(plan, (source.output for output in outputs.values() for source in output.inputs))
    outputs = {test: output for test, output in outputs.items() if output.flaw()}
    tasks = [task for test, output in outputs.items() for task in fold_tasks(plan, *test, output.start())]
    run_tasks(__file__, tasks, plan.options, plan.exp)
    for output in outputs.values():
        output.finish()
    return say(f"Decoded {len(outputs)} of {len(plan.tests())} test sets; any others were up to date")


def fold_tasks(plan: Plan, experiment: Experiment, unit: str, partial: Path) -> list[Task]:
    about, (rows, columns) = plan.about(experiment.protocol), size_of(plan, experiment, unit)
    models, values = plan.models(experiment).path, rows * columns / len(about["folds"])
    shared = plan.task(experiment, unit) | {"classes": about["classes"]}
    shared["corpus"] = str(plan.protocol(experiment.protocol).path)
    tasks = []
    for number, fold in enumerate(about["folds"], 1):
        target = partial / f"fold{number}.csv"
        own = shared | {"fold": fold, "recognizer": str(models / f"fold{number}"), "target": str(target)}
        seconds = 0.02 + values * (2e-6 if unit == "episode" else 3e-8)
        tasks.append(Task(f"{plan.name(experiment)} on {unit}, fold {fold}", own, [target], seconds, 6 * values))
    return tasks


def work(task: dict[str, Any]) -> None:
    from ememe.recipe.decoding import decode_task

    decode_task(task)


def on_data_dir(arguments: argparse.Namespace) -> None:
    from ememe.recipe.decoding import decode_audio
    from ememe.recipe.foreign import with_audio
    from ememe.recognition.storage import load
    from ememe.tables import write_csv
    from ememe.units.table import units_of

    recognizer, output = load(arguments.model), Output(arguments.exp, 5, {"model": str(arguments.model)})
    with tempfile.TemporaryDirectory() as scratch, output.building() as partial:
        data = with_audio(arguments.data, Path(scratch), arguments.allow_pipes)
        if recognizer.uses_words and "text" not in data.tables:
            raise EmemeError(f"{arguments.data}: has no file named text, and this model needs the words")
        write_csv(partial / "fold1.csv", decode_audio(recognizer, units_of(data)))
    say(f"Wrote {output.path / 'fold1.csv'}")


if __name__ == "__main__":
    run_step(main, work)
