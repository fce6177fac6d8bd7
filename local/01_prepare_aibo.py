#!/usr/bin/env python3
"""Stage 1: read the FAU Aibo corpus. Writes data/corpus."""

from pathlib import Path
from typing import TYPE_CHECKING

from ememe.recipe.arguments import step_parser
from ememe.recipe.plan import Plan
from ememe.recipe.preparing import fresh_plan, prepare
from ememe.recipe.step import run_step

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus


def read(root: Path, folder: Path, plan: Plan) -> Corpus:
    from ememe.corpora.aibo import read_aibo

    return read_aibo(root, folder, plan.settings())


def main() -> None:
    plan = fresh_plan(step_parser(__doc__).parse_args(), Path(__file__).absolute().parents[1] / "egs" / "aibo")
    prepare(plan, read, "aibo")


if __name__ == "__main__":
    run_step(main)
