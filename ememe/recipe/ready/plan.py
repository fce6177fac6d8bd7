"""The command line of egs/ready's scripts, and the output of each stage with all that it depends on."""

import argparse
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, NoReturn

from ememe.corpora.collection import SOURCES
from ememe.errors import EmemeError, require_extra, run_program, say
from ememe.features.encoders.encoder import Encoder
from ememe.files import read_json, write_json
from ememe.recipe.arguments import folder
from ememe.recipe.outputs import Input, Output, listing, require
from ememe.recipe.ready.design import Design, read_design
from ememe.recipe.step import lock

_TUNING = ("steps", "batch", "learning_rate", "seed", "teacher_share", "left_out", "rehearsal", "weights")
_HEADS = ("alpha", "distant_weight", "neutral_lean", "neutral_prior")


@dataclass
class ReadyPlan:
    corpus: Path
    design: Design
    data: Path
    exp: Path

    def corpus_folders(self) -> dict[str, Path]:
        folders = {name: self.corpus / name for name in self.design.corpora}
        for name, path in folders.items():
            if not path.is_dir():
                raise EmemeError(
                    f"{path}: no such folder; put {SOURCES[name].title} there, or add --set weights.{name}=0"
                )
        return folders

    def teacher_encoder(self) -> Encoder:
        return in_int8(self.design.teacher)

    def speech(self) -> Output:
        listings = {name: listing([path]) for name, path in self.corpus_folders().items()}
        return Output(self.data / "speech", 1, {"files": listings})

    def teacher(self) -> Output:
        return Output(self.exp / "teacher", 2, {"spec": self.teacher_encoder().spec()}, [Input(self.speech())])

    def tuning(self) -> Output:
        settings = self._settings(*_TUNING) | {"spec": in_int8(self.design.student).spec()}
        return Output(self.exp / "tuning", 3, settings, [Input(self.teacher())])

    def student(self) -> Output:
        return Output(self.exp / "student", 4, self._settings("pretrained_share"), [Input(self.tuning())])

    def model(self, name: str) -> Output:
        return Output(self.exp / name, 5, self._settings(*_HEADS), [Input(self.student())])

    def student_in(self, folder: Path) -> Encoder:
        """Return the student with the weights in this folder."""
        return Encoder(str(folder), Encoder.parse(self.design.student).depth, "int8")

    def _settings(self, *keys: str) -> dict[str, Any]:
        return {key: value for key, value in asdict(self.design).items() if key in keys}


def in_int8(name: str) -> Encoder:
    """Return an encoder as prediction runs it, so that the heads learn from what they will be given."""
    return Encoder.parse(name).configured({"encoder.precision": "int8"})


def make(output: Output, fill: Callable[[Path], None]) -> None:
    """Have `fill` write the output's files, unless it is up to date. It finds what a killed run left in the folder."""
    require(source.output for source in output.inputs)
    if not output.flaw():
        say(f"{output.path} is up to date")
        return
    fill(output.start())
    output.finish()


def run_stage(description: str | None, main: Callable[[ReadyPlan], None]) -> NoReturn:
    def program() -> None:
        require_extra("torch", "building the ready models")
        main(_plan(_parser(description).parse_args()))

    run_program(program)


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("data", type=folder, help="the recipe's data folder")
    add("exp", type=folder, help="the recipe's exp folder")
    add("--corpus", type=folder, metavar="FOLDER", help=f"with the subfolders {', '.join(SOURCES)}")
    add("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting of conf/ready.toml")
    add("--recipe", type=folder, default=Path(__file__).parents[3] / "egs" / "ready", help=argparse.SUPPRESS)
    add("--first-stage", type=int, help=argparse.SUPPRESS)
    return parser


def _plan(arguments: argparse.Namespace) -> ReadyPlan:
    """Make the plan from what was typed. A run that starts after stage 1 also has the last run's options."""
    lock(arguments.data)
    saved = arguments.data / "options.json"
    corpus = arguments.corpus
    changes = arguments.set
    if arguments.first_stage != 1 and saved.exists():
        last = read_json(saved)
        corpus = corpus or Path(last["corpus"])
        changes = [change for change in last["set"] if change not in changes] + changes
    if corpus is None:
        raise EmemeError("give --corpus a folder with a subfolder for each corpus; see egs/ready/README.md")
    design = read_design(arguments.recipe / "conf" / "ready.toml", changes)
    plan = ReadyPlan(corpus, design, arguments.data, arguments.exp)
    plan.corpus_folders()  # so that a mistyped folder is not remembered
    write_json(saved, {"corpus": str(corpus), "set": changes})
    return plan
