"""The plan of a run: where each output lies, and which settings and inputs it depends on."""

import os
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from ememe.errors import EmemeError
from ememe.evaluation.protocol_info import ProtocolInfo, has_classes, read_protocol_info
from ememe.features.encoders.spec import EncoderSpec
from ememe.features.featurizer import Featurizer
from ememe.features.for_training import UNCHANGED, Copy
from ememe.features.registry import feature_set
from ememe.features.sets import LexicalSet, TextualSet
from ememe.files import content_digest, read_json
from ememe.formats.gaps import resembles_gap
from ememe.formats.sheet import read_sheet
from ememe.formats.stamps import STAMP
from ememe.formats.text import legacy_encoding
from ememe.models import AS_IS, MODELS, model_class
from ememe.recipe.arguments import Options
from ememe.recipe.config import DEFAULTS, Conf, as_typed, read_conf
from ememe.recipe.experiments import Experiment, list_experiments, method_of
from ememe.recipe.outputs import AUDIO_RECORD, LONGEST_NAME, Input, Output, folder_name
from ememe.recipe.start import check_test_is_new, open_start
from ememe.recipe.store import AcousticOutput, FeatureOutput, WordsOutput
from ememe.recognition.classes import class_mapping
from ememe.segmenters.detectors import detector_of
from ememe.segmenters.transcription import TRANSCRIBER_VERSION
from ememe.segmenters.units.registry import unit_named
from ememe.settings import Settings, within

if TYPE_CHECKING:
    from ememe.evaluation.scores import Result, Scored

_PROTOCOL_SECTIONS = ("split", "labels", "words", "speech")
_SPAN_TABLES = ("segments", "wav.scp", "reco2channel", "feats.scp")
_RESERVED_NAMES = ("corpus", "test_corpora", "synthetic", "log", "final", "tables", "figures")
DEV = "dev"


class Fold(NamedTuple):
    """One of the models that an experiment trains."""

    folder: str  # of its model
    tested: str
    held_out: list[str]  # the folds that its model does not learn from
    seed: int


class Plan:
    """Describes the experiments and the outputs that a run's options ask for. It makes none of them."""

    def __init__(self, options: Options, data: Path, exp: Path) -> None:
        self.options = options
        self.data = data
        self.exp = exp
        self.conf = read_conf(Path(options.recipe, "conf", "recipe.toml"))
        users_conf = read_conf(Path(options.config)) if options.config else Conf()
        self.conf.add_studies(users_conf)
        self.overrides = users_conf.settings | options.set
        if any("train.start_from" in settings for settings in (self.conf.settings, *self.conf.protocols.values())):
            raise EmemeError("train.start_from holds for a whole run, and not for one protocol; use --start-from")
        self.start = open_start(self.overrides.get("train.start_from", ""))
        if self.start:
            self.overrides = self.start.with_its_conditions(self.overrides)
        self._wanted, self.notices = list_experiments(options, self.conf, self.start)

    # Experiments and their settings

    @cached_property
    def experiments(self) -> list[Experiment]:
        """The run's experiments, once the corpus is read. If it has no words, the recipe's own that need them go."""
        if self.options.names_experiments or self.overrides.get("words.source", "corpus") != "corpus":
            return self._wanted
        corpus = read_json(self.corpus().path / "corpus.json")

        def is_possible(unit: str) -> bool:
            return unit_named(unit).is_possible(corpus["has_words"], corpus["info"]["utterances_are_chunks"])

        possible = [each for each in self._wanted if is_possible(each.unit)]
        possible = [replace(each, test_units=tuple(filter(is_possible, each.units))) for each in possible]
        if possible and possible != self._wanted:
            self.notices.append("this copy of the corpus has no timed words, which some of the recipe's units need")
        return possible or self._wanted

    def systems(self) -> list[Experiment]:
        """List the experiments, and then any start as it is, on each of their tests in which it can take part."""
        if not self.start:
            return self.experiments
        start = self.start.recognizer
        as_is = []
        for protocol, unit in dict.fromkeys((each.protocol, unit) for each in self.experiments for unit in each.units):
            classes = [] if self.protocol(protocol).flaw() else self.about(protocol)["classes"]
            if len(set(class_mapping(classes, start.classes).values())) > 1:
                as_is.append(Experiment(protocol, unit, start.feats, AS_IS, "train"))
        return self.experiments + as_is

    def tests(self) -> list[tuple[Experiment, str]]:
        """List each system with each unit that it is tested on."""
        return [(experiment, unit) for experiment in self.systems() for unit in experiment.units]

    def settings(self, protocol: str = "") -> Settings:
        """Return every setting: the defaults, overridden by the recipe, by the protocol and by the user."""
        settings = self._of_recipe(protocol) | self.overrides
        units = [unit for each in self._wanted if each.protocol == protocol for unit in each.units]
        shared = [level for unit in units for level in method_of(unit).shared_levels]
        settings["score.levels"] = list(dict.fromkeys([*settings["score.levels"], *shared]))
        if "time" in settings["score.levels"]:
            settings["fixed.remainder"] = "join"
        return settings

    def _of_recipe(self, protocol: str) -> Settings:
        return DEFAULTS | self.conf.settings | self.conf.protocols.get(protocol, {})

    def _changes(self, protocol: str, *sections: str) -> Settings:
        """Return the settings of some sections that differ from the protocol's own."""
        before = self._of_recipe(protocol)
        return {key: value for key, value in within(self.settings(protocol), *sections).items() if value != before[key]}

    def featurizer(self, experiment: Experiment) -> Featurizer:
        featurizer = Featurizer.named(experiment.feats, self.settings(experiment.protocol))
        if self.start:  # its scores hold only for features just as it learned them
            return Featurizer(featurizer.sets | self.start.recognizer.featurizer.sets, featurizer.preparation)
        return featurizer

    def about(self, protocol: str) -> ProtocolInfo:
        """Read what stage 2 found out about a protocol."""
        return read_protocol_info(self.protocol(protocol).path)

    def folds(self, protocol: str) -> list[Fold]:
        """List the models that an experiment trains: one for each tested fold, and one to choose on `dev` with."""
        about, seed = self.about(protocol), self.settings(protocol)["train.seed"]
        folds = [Fold(f"fold{number}", name, [name], seed + number) for number, name in enumerate(about["folds"], 1)]
        if about.get("has_dev"):
            folds.append(Fold(DEV, DEV, [DEV, *about["folds"]], seed))
        return folds

    # Names

    def protocol_name(self, protocol: str) -> str:
        """Return a protocol's folder below data/ and exp/, whose name has all that the user changed."""
        files = {"test": self.options.test_corpus, "classes": self.options.class_map, "folds": self.options.folds}
        changes = self._changes(protocol, *_PROTOCOL_SECTIONS) | {key: path for key, path in files.items() if path}
        name = folder_name(protocol, changes)
        if name in _RESERVED_NAMES:
            raise EmemeError(f"a protocol cannot be named {name}, since a folder of the recipe is; rename it")
        return name

    def name(self, experiment: Experiment) -> str:
        """Return an experiment's folder below exp/, which is also its name in results.csv.

        It has what the user changed, and the recipe's own settings of `train`, since those act on only some systems.
        """
        settings = self.settings(experiment.protocol)
        changes = self._unit_changes(experiment.protocol, experiment.unit)
        changes |= self._changes(experiment.protocol, *experiment.training_sections())
        idle = experiment.idle_settings(settings)
        changes = {key: value for key, value in changes.items() if key not in idle}
        changes |= within(experiment.unusual_settings(settings), "train")
        feats = experiment.feats
        if self.start:  # its name follows, and says more than those of its encoders
            feats = "start" + feats.removeprefix(self.start.recognizer.feats)
            # A path is shortened by itself, so that it reads the same in every experiment's name.
            changes["train.start_from"] = folder_name(self.start.name)
        words = [experiment.unit, folder_name(feats), experiment.model]
        if experiment.norm != "train":
            words.append(experiment.norm)
        return f"{self.protocol_name(experiment.protocol)}/{folder_name('_'.join(words), changes)}"

    def _unit_changes(self, protocol: str, unit: str) -> Settings:
        return self._changes(protocol, *unit_named(unit).sections, *method_of(unit).cutting_sections)

    # Outputs, stage by stage

    def corpus(self) -> Output:
        named = {"recipe": Path(self.options.recipe).name, "--corpus": self.options.corpus}
        return Output(self.data / "corpus", 1, named | self._reading_settings("corpus", "synthetic"))

    def test_corpus(self) -> Output | None:
        if not (source := self.options.test_corpus):
            return None
        settings = {"--test-corpus": source} | self._reading_settings("corpus")
        return Output(self.data / "test_corpora" / folder_name(source), 1, settings)

    def _reading_settings(self, *sections: str) -> Settings:
        settings = within(self.settings(), *sections)
        if not settings["corpus.language"]:  # a stamp names a language only if the user gave one
            del settings["corpus.language"]
        if self.known_labels:
            settings["labels that the classes list"] = self.known_labels
        return settings

    @cached_property
    def known_labels(self) -> list[str]:
        """The labels that the user gave classes, and that stage 1 could otherwise take for gaps or ties.

        Stage 1 depends on no other part of a class map, so most maps can be changed from stage 2.
        """
        settings = self.settings()
        labels = list(settings["labels.classes"])
        if self.options.class_map:
            with legacy_encoding(settings["corpus.encoding"]):
                labels += read_sheet(Path(self.options.class_map), ["label", "class"]).columns["label"]
        return sorted(set(filter(resembles_gap, labels)))

    def corpora(self) -> list[Output]:
        return [output for output in (self.corpus(), self.test_corpus()) if output]

    def protocol(self, protocol: str) -> Output:
        """Describe the corpus as the protocol sees it: selected, with folds, and perhaps with found words."""
        settings = within(self.settings(protocol), *_PROTOCOL_SECTIONS)
        settings |= {key: self.settings()[key] for key in ("corpus.encoding", "corpus.numbers_are_classes")}
        if settings["words.source"] == "transcribe":
            settings["version"] = TRANSCRIBER_VERSION
        for option, path in {"--folds": self.options.folds, "--class-map": self.options.class_map}.items():
            if path and not os.path.isfile(path):
                raise EmemeError(f"{option} {path}: no such file")
            if path:
                settings[option] = content_digest(path)
        return Output(
            self.data / self.protocol_name(protocol) / "corpus", 2, settings, [Input(each) for each in self.corpora()]
        )

    def units(self, protocol: str, unit: str) -> Output:
        corpus, kind = self.protocol(protocol), unit_named(unit)
        settings = {"unit": unit, "version": kind.version}
        settings |= within(self.settings(protocol), *kind.sections, "score", "labels", "speech")
        path = corpus.path.with_name(folder_name(unit, self._unit_changes(protocol, unit)))
        return Output(path, 2, settings, [Input(corpus)])

    def features(self, experiment: Experiment, unit: str, copy: Copy = UNCHANGED) -> list[FeatureOutput]:
        """Describe what stage 3 stores for each set of `a+b`."""
        units, corpus = self.units(experiment.protocol, unit), self.protocol(experiment.protocol)
        home = units.path.parent / "feats" / units.path.name
        featurizer, as_frames = self.featurizer(experiment), model_class(experiment.model).takes_frames
        tables = (*_SPAN_TABLES, *detector_of(self.settings(experiment.protocol)).tables)
        outputs: list[FeatureOutput] = []
        for name, each in featurizer.sets.items():
            if isinstance(each, TextualSet | LexicalSet):
                inputs = [Input(units, ("text",)), Input(corpus, ("corpus.json",))]
                outputs.append(WordsOutput.of(name, each, home, inputs))
                continue
            inputs = [Input(units, tables), Input(corpus, (AUDIO_RECORD, "reco2dur"))]
            if not featurizer.acoustic[name].from_audio:
                inputs.append(Input(self.corpus(), (AUDIO_RECORD,)))  # which also lists the corpus's arks
            outputs.append(
                AcousticOutput.of(
                    name, featurizer.acoustic[name], home, inputs, featurizer.preparation, as_frames, copy
                )
            )
        return outputs

    def training_copies(self, experiment: Experiment) -> list[FeatureOutput]:
        """Describe the features of the changed copies that it learns from."""
        copies = experiment.copies(self.settings(experiment.protocol))
        return [output for copy in copies for output in self.features(experiment, experiment.unit, copy)]

    def models(self, experiment: Experiment) -> Output:
        """Describe the folds' models. Their inputs are the units, then each set's features, then each copy's."""
        settings = {key: getattr(experiment, key) for key in ("unit", "feats", "model", "norm")}
        settings |= within(self.settings(experiment.protocol), *experiment.training_sections())
        of_recipe = self._of_recipe(experiment.protocol)
        idle = experiment.idle_settings(self.settings(experiment.protocol))
        settings |= {key: of_recipe[key] for key in idle if key in settings}
        if self.start:
            settings["start"] = self.start.digest
        if (version := model_class(experiment.model).version) > 1:  # stamps up to 0.5.0 have none
            settings["version"] = version
        if self.protocol(experiment.protocol).stamp and self.about(experiment.protocol).get("has_dev"):
            settings["has_dev"] = True
        units = self.units(experiment.protocol, experiment.unit)
        features = self.features(experiment, experiment.unit) + self.training_copies(experiment)
        return Output(
            self.exp / self.name(experiment) / "model", 4, settings, [Input(each) for each in (units, *features)]
        )

    def decoding(self, experiment: Experiment, unit: str) -> Output:
        models, units = self.models(experiment), self.units(experiment.protocol, unit)
        inputs = [models, self.protocol(experiment.protocol), units, *self.features(experiment, unit)]
        settings = method_of(unit).decoder_settings(unit_named(unit), self.settings(experiment.protocol))
        return Output(models.path.with_name(f"decode_{units.path.name}"), 5, settings, [Input(each) for each in inputs])

    def scoring(self, experiment: Experiment, unit: str) -> Output:
        decoding = self.decoding(experiment, unit)
        path = decoding.path.with_name(decoding.path.name.replace("decode", "score", 1))
        return Output(path, 6, within(self.settings(experiment.protocol), "score"), [Input(decoding)])


def check_experiments(plan: Plan, protocol: str) -> None:
    """Refuse a choice of classifiers where there are no classes, and a start that learned from the test side.

    That needs the protocol to be made. Stage 2 checks so as to fail early, and stage 4 for options that are new.
    """
    about = plan.about(protocol)
    for experiment in plan.experiments:
        if experiment.protocol == protocol and not (has_classes(about) or MODELS[experiment.model].learns_numbers):
            able = " or ".join(name for name, model in MODELS.items() if model.learns_numbers)
            raise EmemeError(f"{experiment.model} learns classes, and the corpus has numbers only; use --models {able}")
    if plan.start:
        ids_are_unrelated = plan.settings()["corpus.unrelated_speakers"]
        check_test_is_new(plan.start, plan.protocol(protocol).path, about["folds"], ids_are_unrelated)


def valid_scores(plan: Plan) -> list[Output]:
    """List stage 6's outputs whose inputs are unchanged: this run's first, and then those of earlier ones."""
    scores = {output.path: output for output in (plan.scoring(*test) for test in plan.tests())}
    for stamp in sorted(plan.exp.glob(f"*/*/score_*/{STAMP}")):
        if stamp.parent not in scores:
            scores[stamp.parent] = Output.stored(stamp.parent)
    return [output for output in scores.values() if not output.flaw() and _is_current(output)]


def read_scores(plan: Plan, scores: list[Output]) -> list[Scored]:
    """Read the scores of classes, and then those of numbers, from some of stage 6's outputs."""
    from ememe.evaluation.scores import grouped, read_dimensions, read_results  # these bring pandas

    of_classes = [result for output in scores for result in read_results(output.path, plan.exp)]
    of_numbers = [read_dimensions(output.path, plan.exp) for output in scores]
    results = [*of_classes, *filter(None, of_numbers)]
    for systems in grouped((each for each in results if not each.is_baseline), lambda each: each.protocol).values():
        for system in systems:
            system.start = folder_name(system.start)  # reports and cards are passed on, so they show no path
            system.settings = _trained_with(Output.stored(plan.exp / system.experiment / "model"))
        trained = [system for system in systems if system.is_trained] or systems
        shared = set.intersection(*(set(system.settings.items()) for system in trained))
        for system in systems:
            system.own_settings = dict(system.settings.items() - shared)

    def test_of(result: Result) -> tuple:
        """A start is known by its digest, since another model may since have taken its name."""
        return Output.stored(plan.exp / result.experiment / "model").settings["start"], result.items, result.level

    as_is = {test_of(result): result for result in of_classes if result.model == AS_IS}
    for result in of_classes:
        if result.is_trained and result.start:
            result.start_as_is = as_is.get(test_of(result))
    return results


def _trained_with(models: Output) -> dict[str, str]:
    """Write out the settings that acted on an experiment and are no defaults. Stamps tell, since conf/ may change."""
    experiment = Experiment("", *(models.settings[key] for key in ("unit", "feats", "model", "norm")))
    settings = experiment.unusual_settings(DEFAULTS | models.settings)
    specs = [features.settings["spec"] for features, _ in models.inputs[1:]]
    if any(spec.get("precision") == "float32" and EncoderSpec(**spec).is_whisper for spec in specs):
        settings["encoder.precision"] = "float32"  # as `auto` chooses where there is a GPU
    return {key: folder_name(as_typed(value).replace(" ", ",")) for key, value in settings.items()}


def _is_current(output: Output) -> bool:
    """Tell whether its units, features and models have the versions of this ememe, and its name is complete."""
    try:
        if output.stage == 4 and not _name_shows_training(output):
            return False
        if output.stage == 4 and output.settings.get("version", 1) != model_class(output.settings["model"]).version:
            return False
        if output.stage == 2 and "unit" in output.settings:
            return output.settings["version"] == unit_named(output.settings["unit"]).version
        if output.stage == 3:
            return output.settings["spec"]["version"] == feature_set(output.settings["set"]).version
    except EmemeError:  # there is none of that name any more
        return False
    return all(_is_current(source.output) for source in output.inputs)


def _name_shows_training(models: Output) -> bool:
    """Tell whether an experiment's name has its settings of `train`. Without them, it would be a second row."""
    name = models.path.parent.name
    return len(name) > LONGEST_NAME or all(f"+{key}=" in name for key in within(_trained_with(models), "train"))
