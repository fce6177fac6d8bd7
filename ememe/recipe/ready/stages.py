"""The settings and the command line of egs/ready's scripts, and each stage's output with all that it depends on."""

import argparse
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ememe.corpora.collection import SOURCES
from ememe.errors import EmemeError, say
from ememe.features.encoders.encoder import Encoder
from ememe.recipe.arguments import FirstStage, Options, SetOne, folder, parse_setting
from ememe.recipe.config import read_conf
from ememe.recipe.outputs import Input, Output, listing, require
from ememe.recipe.step import lock
from ememe.segmenters.units.base import Unit
from ememe.settings import SHARE, Parser, Setting, Settings, within

RECIPE = Path(__file__).parents[3] / "egs" / "ready"
FEATURES = "features.npy"

# The recipe's README explains each. Stage 2 depends on these,
_TUNING = {
    "steps": Setting(2000, (2, 1e8)),
    "batch": Setting(32, (2, 4096)),
    "learning_rate": Setting(1e-4, (1e-7, 0.1)),
    "seed": Setting(0, (0, 2**31)),
    "left_out": Setting([], choices=tuple(SOURCES)),
    **{f"weights.{name}": Setting(0.0, (0, 1e6)) for name in SOURCES},
}
# stage 4 on these,
_HEADS = {
    "shrinkage": Setting(3.5, (1e-3, 1e6)),
    "neutral_prior": Setting(0.4, (0.01, 0.99)),
    "large_neutral_prior": Setting(0.45, (0.01, 0.99)),
}
# and stage 5 on these, the seed, the weights and the pretrained share.
_VOICES = {
    "voices.steps": Setting(6000, (2, 1e8)),
    "voices.batch": Setting(48, (8, 4096)),
    "voices.learning_rate": Setting(1.5e-4, (1e-7, 0.1)),
}
SETTINGS = {
    "small": Setting("hf:openai/whisper-base@3"),
    "large": Setting("hf:openai/whisper-large-v3-turbo@24"),
    "pretrained_share": Setting(0.5, SHARE),
    **_TUNING,
    **_HEADS,
    **_VOICES,
}


@dataclass
class ReadyPlan:
    """A run of egs/ready: its corpora, its encoders, and what its stages write."""

    corpus: Path
    settings: Settings
    data: Path
    exp: Path

    @property
    def corpus_weights(self) -> dict[str, float]:
        """The weight of each corpus that is used."""
        return {name: weight for name in SOURCES if (weight := self.settings[f"weights.{name}"])}

    def encoder(self, role: str) -> Encoder:
        """Return the `large` or the untuned `small` one in int8, so that heads learn from what prediction gives."""
        return replace(Encoder.parse(self.settings[role]), precision="int8")

    def small_in(self, folder: Path) -> Encoder:
        """Return the small encoder with the weights in this folder."""
        return replace(self.encoder("small"), source=str(folder))

    def speech(self) -> Output:
        listings = {name: listing([self.corpus / name]) for name in self.corpus_weights}
        return Output(self.data / "speech", 1, {"files": listings, "version": Unit.version})

    def tuning(self) -> Output:
        settings = {key: self.settings[key] for key in _TUNING} | {"spec": self.encoder("small").spec()}
        return Output(self.exp / "tuning", 2, settings, [Input(self.speech())])

    def blend(self) -> Output:
        return Output(self.exp / "encoder", 2, within(self.settings, "pretrained_share"), [Input(self.tuning())])

    def pooled_small(self) -> Output:
        return Output(self.exp / "pooled" / "small", 3, {}, [Input(self.blend())])

    def pooled_large(self) -> Output:
        return Output(self.exp / "pooled" / "large", 3, {"spec": self.encoder("large").spec()}, [Input(self.speech())])

    def model(self, name: str, pooled: list[Output]) -> Output:
        return Output(self.exp / name, 4, within(self.settings, *_HEADS), list(map(Input, pooled)))

    def voices(self) -> Output:
        settings = within(self.settings, "voices", "seed", "weights", "pretrained_share")
        return Output(self.exp / "voices", 5, settings, [Input(self.speech())])


def read_plan(description: str | None) -> ReadyPlan:
    """Make the plan from the command line. A run that starts after stage 1 also has the last run's options."""
    arguments = _parser(description).parse_args()
    lock(arguments.data)
    last = None if arguments.first_stage == 1 else Options.saved(arguments.data)
    options = (last or Options(str(RECIPE))).changed(arguments, SETTINGS)
    if not options.corpus:
        raise EmemeError("give --corpus a folder with a subfolder for each corpus; see egs/ready/README.md")
    defaults = {key: setting.default for key, setting in SETTINGS.items()}
    conf = read_conf(Path(options.recipe, "conf", "ready.toml"), SETTINGS)
    plan = ReadyPlan(Path(options.corpus[0]), defaults | conf.settings | options.set, arguments.data, arguments.exp)
    _check_corpora(plan)
    options.save(plan.data)  # only now, so that a mistyped option is not remembered
    return plan


def _parser(description: str | None) -> argparse.ArgumentParser:
    parser = Parser(description=description, allow_abbrev=False)
    add = parser.add_argument
    add("data", type=folder, help="the recipe's data folder")
    add("exp", type=folder, help="the recipe's exp folder")
    add("--corpus", type=os.path.abspath, nargs=1, metavar="FOLDER", help=f"with the subfolders {', '.join(SOURCES)}")
    setting = partial(parse_setting, known=SETTINGS)
    add("--set", type=setting, action=SetOne, metavar="KEY=VALUE", help="one setting; see egs/ready/README.md")
    add("--recipe", type=os.path.abspath, help=argparse.SUPPRESS)
    add("--first-stage", type=int, action=FirstStage, help=argparse.SUPPRESS)
    return parser


def _check_corpora(plan: ReadyPlan) -> None:
    left_out = plan.settings["left_out"]
    if not set() < set(left_out) < set(plan.corpus_weights):
        raise EmemeError(f"left_out = {left_out} should name some of {', '.join(plan.corpus_weights)}, but not all")
    for name in plan.corpus_weights:
        if not (plan.corpus / name).is_dir():
            raise EmemeError(
                f"{plan.corpus / name}: no such folder; put {SOURCES[name].title} there, or add --set weights.{name}=0"
            )


def make(output: Output, fill: Callable[[Path], None]) -> None:
    """Have `fill` write the output's files, unless it is up to date. It finds what a killed run left in the folder."""
    require(source.output for source in output.inputs)
    if not output.flaw():
        say(f"{output.path} is up to date")
        return
    fill(output.start())
    output.finish()
