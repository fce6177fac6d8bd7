#!/usr/bin/env python3
"""Stage 5: let each fold's recogniser label its test speakers. Writes exp/<protocol>/<experiment>/decode_<unit>.

By itself, on any Kaldi data directory:  05_decode.py --model exp/final DIR exp/decode_new
"""

import argparse
import tempfile
from pathlib import Path

from ememe.errors import EmemeError, say
from ememe.formats.tables import write_csv
from ememe.recipe.arguments import folder, refuse_other_options, step_parser
from ememe.recipe.jobs import run_tasks
from ememe.recipe.outputs import Output
from ememe.recipe.step import begin, continue_plan, external_datadir, run_step
from ememe.recipe.tasks import Decoding, fold_decoding_tasks


def main() -> None:
    parser = step_parser(__doc__, with_exp=True)
    parser.add_argument("--model", type=folder, metavar="DIR", help="decode the data directory `data` into `exp`")
    arguments = parser.parse_args()
    if arguments.model:
        on_data_dir(arguments)
        return
    plan = continue_plan(5, arguments)
    outputs = {test: plan.decoding(*test) for test in plan.tests()}
    begin(plan, (source.output for output in outputs.values() for source in output.inputs))
    outputs = {test: output for test, output in outputs.items() if output.flaw()}
    tasks = [task for test, output in outputs.items() for task in fold_decoding_tasks(plan, *test, output.start())]
    run_tasks(__file__, tasks, plan.options, plan.exp)
    for output in outputs.values():
        output.finish()
    say(f"Decoded {len(outputs)} of {len(plan.tests())} test sets; any others were up to date")


def work(decoding: Decoding) -> None:
    from ememe.recipe.decoding import decode  # brings pandas, which the driver does without

    decode(decoding)


def on_data_dir(arguments: argparse.Namespace) -> None:
    from ememe.recipe.decoding import decode_audio
    from ememe.recognition.storage import load
    from ememe.segmenters.units.stored import units_of

    refuse_other_options(arguments, "model", "allow_pipes", "nj", "cmd")
    recognizer = load(arguments.model)
    output = Output(arguments.exp, 5, {"model": str(arguments.model)})
    with tempfile.TemporaryDirectory() as scratch, output.building() as partial:
        data = external_datadir(arguments.data, Path(scratch), arguments.allow_pipes)
        if recognizer.featurizer.needs_words and "text" not in data.tables:
            raise EmemeError(f"{arguments.data}: has no file named text, and this model needs the words")
        write_csv(partial / "fold1.csv", decode_audio(recognizer, units_of(data)))
    say(f"Wrote {output.path / 'fold1.csv'}")


if __name__ == "__main__":
    run_step(main, Decoding, work)
