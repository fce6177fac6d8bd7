#!/usr/bin/env python3
"""Stage 7: train one experiment again on all data. Writes exp/final, which `ememe predict --model` takes."""

import shlex
import sys
from pathlib import Path
from typing import Any

from ememe.errors import say
from ememe.files import write_text
from ememe.recipe.jobs import run_tasks
from ememe.recipe.outputs import Input, Output
from ememe.recipe.step import begin, run_step, step_parser, take_up
from ememe.recipe.training import training_task


def main() -> None:
    plan = take_up(7, step_parser(__doc__, with_exp=True).parse_args())
    scores = [plan.scoring(*test) for test in plan.tests()]
    begin(plan, scores)
    output = Output(plan.exp / "final", 7, {"--export": plan.options.export}, [*map(Input, scores)])
    if output.flaw():
        from ememe.evaluation.card import card_text, choose, make_card
        from ememe.evaluation.results import read_results

        results = [result for each in scores for result in read_results(each.path, plan.exp)]
        name, how = choose(results, plan.options.export)
        if not name:
            return say(f"Nothing is exported: {how}" + f". {output.path} is from an earlier run" * output.path.exists())
        experiment = next(each for each in plan.experiments if plan.name(each) == name)
        card = make_card([r for r in results if r.experiment == name], plan.about(experiment.protocol), how)
        task = training_task(plan, experiment, None, output.partial, card=card)
        write_text(output.start() / "README.md", card_text(card))
        run_tasks(__file__, [task], plan.options, plan.exp)
        output.finish()
        say(f"Exported {name}: {how}")
    command = [str(Path(sys.executable).with_name("ememe")), "predict", "--model", str(output.path)]
    return say(f"Use it with: {shlex.join(command)} FILE...")


def work(task: dict[str, Any]) -> None:
    from ememe.recipe.fitting import fit_task

    fit_task(task)


if __name__ == "__main__":
    run_step(main, work)
