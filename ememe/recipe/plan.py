"""Every output of a run: where it lies, and which settings and inputs it depends on."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ememe.config import DEFAULTS
from ememe.errors import EmemeError
from ememe.features import names as feature_names
from ememe.files import read_json
from ememe.models import model_class
from ememe.recipe import sources
from ememe.recipe.conf import Conf, read_conf
from ememe.recipe.experiments import Experiment, experiments, is_chosen_by_user
from ememe.recipe.naming import folder_name
from ememe.recipe.options import Options
from ememe.recipe.outputs import Input, Output
from ememe.settings import Settings, within
from ememe.units import names as unit_names

PROTOCOL_SECTIONS = ("split", "labels", "words")
SPANS = ("segments", "wav.scp", "reco2channel", "feats.scp")


class Plan:
    def __init__(self, options: Options, data: Path, exp: Path) -> None:
        self.options, self.data, self.exp = options, data, exp
        self.conf = read_conf(Path(options.recipe, "conf", "recipe.toml"))
        own = read_conf(Path(options.config)) if options.config else Conf()
        self.overrides = own.settings | options.set
        self.conf.protocols |= {name: self.conf.protocols.get(name, {}) | new for name, new in own.protocols.items()}
        self.conf.defaults |= own.defaults
        self.conf.experiments = own.experiments or ([] if own.defaults.keys() - {"protocol"} else self.conf.experiments)
        self._wanted, self.notices = experiments(options, self.conf)

    @cached_property
    def experiments(self) -> list[Experiment]:
        """From stage 2 on. Where the corpus has no words, the recipe's own experiments that need them are left out."""
        has = read_json(self.corpus().path / "corpus.json")
        if (
            is_chosen_by_user(self.options)
            or has["has_words"]
            or self.overrides.get("words.source", "corpus") != "corpus"
        ):
            return self._wanted
        needs_words = set(unit_names.WORD_UNITS) - ({"chunk"} if has["info"]["utterances_are_chunks"] else set())
        kept = [each for each in self._wanted if each.unit not in needs_words]
        kept = [replace(each, test_units=tuple(u for u in each.units if u not in needs_words)) for each in kept]
        if kept and kept != self._wanted:
            self.notices.append("this copy of the corpus has no timed words, which some of the recipe's units need")
        return kept or self._wanted

    def _as_published(self, protocol: str) -> Settings:
        return DEFAULTS | self.conf.settings | self.conf.protocols.get(protocol, {})

    def settings(self, protocol: str = "") -> Settings:
        settings = self._as_published(protocol) | self.overrides
        # Episodes can only be scored over time, so the units that run beside them are too.
        if any("episode" in each.units for each in self._wanted if each.protocol == protocol):
            settings["score.levels"] = list(dict.fromkeys([*settings["score.levels"], "time"]))
        if "time" in settings["score.levels"]:
            settings["fixed.remainder"] = "join"
        return settings

    def _changes(self, protocol: str, *sections: str) -> Settings:
        before = self._as_published(protocol)
        return {key: value for key, value in within(self.settings(protocol), *sections).items() if value != before[key]}

    def corpus(self) -> Output:
        named = {"recipe": Path(self.options.recipe).name, "--corpus": self.options.corpus}
        return Output(self.data / "corpus", 1, named | within(self.settings(), "corpus", "synthetic"))

    def test_corpus(self) -> Output | None:
        if not (source := self.options.test_corpus):
            return None
        settings = {"--test-corpus": source} | within(self.settings(), "corpus")
        return Output(self.data / "test_corpora" / folder_name(source), 1, settings)

    def corpora(self) -> list[Output]:
        return [output for output in (self.corpus(), self.test_corpus()) if output]

    def protocol_name(self, protocol: str) -> str:
        files = {"test": self.options.test_corpus, "classes": self.options.class_map, "folds": self.options.folds}
        changes = self._changes(protocol, *PROTOCOL_SECTIONS) | {key: path for key, path in files.items() if path}
        name = folder_name(protocol, changes)
        if name in ("corpus", "test_corpora", "synthetic", "log", "final"):
            raise EmemeError(f"a protocol cannot be named {name}, since a folder of the recipe is; rename it")
        return name

    def protocol(self, protocol: str) -> Output:
        """The corpus as the protocol sees it: selected, with folds, and perhaps with found words."""
        tables = {"--folds": self.options.folds, "--class-map": self.options.class_map}
        for option, path in tables.items():
            if path and not os.path.isfile(path):
                raise EmemeError(f"{option} {path}: no such file")
        settings = within(self.settings(protocol), *PROTOCOL_SECTIONS)
        settings |= {option: sources.content_digest(path) for option, path in tables.items() if path}
        return Output(self.data / self.protocol_name(protocol) / "corpus", 2, settings, [*map(Input, self.corpora())])

    def units(self, protocol: str, unit: str) -> Output:
        corpus, sections = self.protocol(protocol), (unit_names.section(unit), "score")
        changes = self._changes(protocol, *sections)
        if unit == "episode":
            changes.pop("score.levels", None)
        settings = {"unit": unit} | within(self.settings(protocol), *sections, "labels")
        return Output(corpus.path.with_name(folder_name(unit, changes)), 2, settings, [Input(corpus)])

    def feature_sets(self, experiment: Experiment, unit: str, speed: float = 1) -> dict[str, Output]:
        """Each part of `a+b`, with what stage 3 stores for it."""
        units, corpus = self.units(experiment.protocol, unit), self.protocol(experiment.protocol)
        home, frames = units.path.parent / "feats" / units.path.name, model_class(experiment.model).takes_frames
        found = {}
        for part in feature_names.parts(experiment.feats):
            if part == "bow":
                stemmer = self.settings(experiment.protocol)["bow.stemmer"]
                inputs = [Input(units, ("text",)), Input(corpus, ("corpus.json",))]
                found[part] = Output(home / f"bow.{stemmer}", 3, {"set": part, "stemmer": stemmer}, inputs)
            else:
                stored = feature_names.stored_set(part)
                inputs = [Input(units, SPANS), Input(corpus, (sources.AUDIO, "reco2dur"))]
                inputs += [Input(self.corpus(), (sources.AUDIO,))] * (part == "given")
                name = folder_name(stored + ".frames" * frames + f".speed{speed:g}" * (speed != 1))
                found[part] = feature_output(home / name, stored, frames, inputs, speed)
        return found

    def training_copies(self, experiment: Experiment) -> list[dict[str, Output]]:
        """The features of its units played slower and faster. Only encoders were found to gain from them."""
        change, parts = self.settings(experiment.protocol)["train.speed_change"], feature_names.parts(experiment.feats)
        can_change = experiment.unit != "episode" and not {"bow", "given"} & set(parts)
        if not (change and can_change and any(map(feature_names.is_encoder, parts))):
            return []
        return [self.feature_sets(experiment, experiment.unit, round(1 + sign * change, 4)) for sign in (-1, 1)]

    def heard(self, experiment: Experiment, unit: str) -> list[Input]:
        return [*map(Input, [self.units(experiment.protocol, unit), *self.feature_sets(experiment, unit).values()])]

    def name(self, experiment: Experiment) -> str:
        """Its folder below exp/, and its name in results.csv."""
        sections = (unit_names.section(experiment.unit), *self._training_sections(experiment))
        sections += ("score",) * (experiment.unit != "episode")
        words = [experiment.unit, folder_name(experiment.feats), experiment.model]
        words += [experiment.norm] * (experiment.norm != "train")
        own = folder_name("_".join(words), self._changes(experiment.protocol, *sections))
        return f"{self.protocol_name(experiment.protocol)}/{own}"

    def _training_sections(self, experiment: Experiment) -> tuple[str, ...]:
        return ("train", experiment.model, *["bow"] * experiment.uses_bow)

    def models(self, experiment: Experiment) -> Output:
        settings = {key: getattr(experiment, key) for key in ("unit", "feats", "model", "norm")}
        settings |= within(self.settings(experiment.protocol), *self._training_sections(experiment))
        inputs = self.heard(experiment, experiment.unit)
        inputs += [Input(output) for copy in self.training_copies(experiment) for output in copy.values()]
        return Output(self.exp / self.name(experiment) / "model", 4, settings, inputs)

    def decoding(self, experiment: Experiment, unit: str) -> Output:
        models, heard = self.models(experiment), self.heard(experiment, unit)
        inputs = [Input(models), Input(self.protocol(experiment.protocol)), *heard]
        settings = within(self.settings(experiment.protocol), "episode") if unit == "episode" else {}
        return Output(models.path.with_name(f"decode_{heard[0].output.path.name}"), 5, settings, inputs)

    def scoring(self, experiment: Experiment, unit: str) -> Output:
        decoding = self.decoding(experiment, unit)
        path = decoding.path.with_name(decoding.path.name.replace("decode", "score", 1))
        return Output(path, 6, within(self.settings(experiment.protocol), "score"), [Input(decoding)])

    def tests(self) -> list[tuple[Experiment, str]]:
        return [(experiment, unit) for experiment in self.experiments for unit in experiment.units]

    def about(self, protocol: str) -> dict[str, Any]:
        """What stage 2 found: the corpus's info, its classes, and the folds that are tested."""
        return read_json(self.protocol(protocol).path / "protocol.json")

    def task(self, experiment: Experiment, unit: str) -> dict[str, Any]:
        """What a job must know to read an experiment's units and features."""
        return {
            **{key: getattr(experiment, key) for key in ("unit", "feats", "model", "norm")},
            "settings": self.settings(experiment.protocol),
            "language": self.about(experiment.protocol)["info"]["language"],
            "units": str(self.units(experiment.protocol, unit).path),
            "stores": {part: str(output.path) for part, output in self.feature_sets(experiment, unit).items()},
        }


def feature_output(path: Path, stored: str, frames: bool, inputs: list[Input], speed: float = 1) -> Output:
    settings: dict[str, Any] = {"set": stored, "frames": frames, "speed": speed}
    if feature_names.is_encoder(stored):
        source, settings["layers"] = feature_names.encoder_source(stored)
        settings["weights"] = [sources.signature(file) for file in sorted(Path(source).glob("*.safetensors"))]
    return Output(path, 3, settings, inputs)
