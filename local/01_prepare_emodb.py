#!/usr/bin/env python3
"""Stage 1: read Berlin EmoDB, downloading it if there is no --corpus. Writes data/corpus."""

from pathlib import Path
from typing import TYPE_CHECKING

from ememe.recipe.arguments import step_parser
from ememe.recipe.plan import Plan
from ememe.recipe.preparing import fresh_plan, prepare
from ememe.recipe.step import run_step

if TYPE_CHECKING:
    from ememe.corpora.corpus import Corpus


def read(root: Path, folder: Path, plan: Plan) -> Corpus:
    from ememe.corpora.emodb import read_emodb

    return read_emodb(root)


def main() -> None:
    plan = fresh_plan(step_parser(__doc__).parse_args(), Path(__file__).absolute().parents[1] / "egs" / "emodb")
    if not plan.options.corpus:
        from ememe.corpora.emodb import URLS, download_emodb

        urls = [url] if (url := plan.settings()["corpus.url"]) else URLS
        plan.options.corpus = [str(download_emodb(plan.data.with_name("downloads") / "emodb", urls))]
    prepare(plan, read, "emodb")


if __name__ == "__main__":
    run_step(main)
