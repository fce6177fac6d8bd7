"""How a numbered script starts: its arguments, the lock on its work directory, and the plan."""

import argparse
import fcntl
import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NoReturn

from ememe.errors import EmemeError, run_program, say
from ememe.files import read_json
from ememe.recipe.options import Options, add_options
from ememe.recipe.outputs import Output, require
from ememe.recipe.plan import Plan


def folder(text: str) -> Path:
    return Path(os.path.abspath(text))


def step_parser(description: str | None, with_exp: bool = False) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=folder, help="the recipe's data folder")
    if with_exp:
        parser.add_argument("exp", type=folder, help="the recipe's exp folder")
    add_options(parser)
    return parser


def lock(data: Path) -> None:
    """run.sh opens the file and hands it down, so that its lock lasts from stage to stage."""
    data.mkdir(parents=True, exist_ok=True)
    inherited = os.environ.pop("EMEME_LOCK_FD", "")
    try:
        descriptor = int(inherited) if inherited else os.open(data / ".lock", os.O_WRONLY | os.O_CREAT, 0o666)
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EmemeError(f"another run is using {data.parent}; wait for it, or use another --work-dir") from None


def take_up(stage: int, arguments: argparse.Namespace) -> Plan:
    """The plan of stage 2 or later: the last run's options, changed by those given."""
    if not (last := Options.saved(arguments.data)):
        raise EmemeError(f"{arguments.data} has no prepared corpus. Run stage 1 first: leave out --stage")
    lock(arguments.data)
    plan = Plan(last.changed(arguments), arguments.data, getattr(arguments, "exp", arguments.data.with_name("exp")))
    if arguments.first_stage in (None, stage):
        say(f"Options, with those of the last run: {plan.options.as_typed() or 'none'}")
    require(plan.corpora())
    if plan.experiments and stage == max(2, arguments.first_stage or stage):
        for notice in plan.notices:
            say(f"Left out: {notice}")
    return plan


def begin(plan: Plan, needed: Iterable[Output]) -> None:
    """Options are remembered only once they have met their inputs, so that a mistyped run spoils nothing."""
    require(needed)
    plan.options.save(plan.data)


def run_step(main: Callable[[], None], work: Callable[[Any], None] | None = None) -> NoReturn:
    """A script is its stage's driver, or, called with `--job FILE`, one of the jobs that the driver launched."""

    def job() -> None:
        for name, task in read_json(Path(sys.argv[2])):
            say(name)
            work(task)  # type: ignore[misc]

    run_program(job if sys.argv[1:2] == ["--job"] else main)
