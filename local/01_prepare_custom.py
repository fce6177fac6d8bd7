#!/usr/bin/env python3
"""Stage 1: read your own corpus: a table, a Kaldi data directory, or audio with TextGrids. Writes data/corpus."""

from pathlib import Path

from ememe.recipe.arguments import step_parser
from ememe.recipe.preparing import fresh_plan, prepare, read_any
from ememe.recipe.step import run_step


def main() -> None:
    plan = fresh_plan(step_parser(__doc__).parse_args(), Path(__file__).absolute().parents[1] / "egs" / "custom")
    prepare(plan, read_any, "emodb")


if __name__ == "__main__":
    run_step(main)
