"""A run's experiments, and how each is tested. They are those in `conf/`, or the valid combinations of the options."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from ememe.errors import EmemeError, unknown
from ememe.features.featurizer import Featurizer
from ememe.features.for_training import Copy, augmented_copies, speed_copies
from ememe.features.registry import anchored, feature_sets
from ememe.models import AS_IS, MODELS, model_class
from ememe.models.linear import Transfer
from ememe.recipe.arguments import SYNTHETIC, Options
from ememe.recipe.config import CHOICES, DEFAULTS, Conf, Study
from ememe.recipe.outputs import Output
from ememe.recipe.start import Start
from ememe.recognition.classifier import NORMS
from ememe.segmenters.units.base import Unit
from ememe.segmenters.units.registry import unit_name, unit_named
from ememe.settings import Settings, section_of, within

_FALLBACK_FEATS = "batliner"  # it has frames, and needs no download


@dataclass(frozen=True)
class Experiment:
    """One system, which is trained and tested on the folds of one protocol."""

    protocol: str
    unit: str
    feats: str
    model: str
    norm: str
    test_units: tuple[str, ...] = ()

    @property
    def units(self) -> tuple[str, ...]:
        """Its own unit, and any others that it is tested on."""
        return tuple(dict.fromkeys((self.unit, *self.test_units)))

    @property
    def is_trained(self) -> bool:
        return self.model != AS_IS

    def obstacle(self) -> str | None:
        """Say why its parts do not go together, if they do not."""
        featurizer, model = _featurizer(self.feats), model_class(self.model)
        if model.takes_frames and not featurizer.has_frames:
            return f"{self.model} needs frames, which only mfcc, is09 and batliner have"
        if model.needs_feature_types and not featurizer.has_several_types:
            return f"{self.model} needs several types of features: emovoice, or a+b"
        if model.tunes_encoder and (featurizer.needs_words or not featurizer.from_audio):
            return f"{self.model} learns from audio alone, so it takes no bow, meaning or feats.scp"
        for unit in self.units:
            if obstacle := method_of(unit).obstacle(featurizer, self.norm):
                return obstacle
        if not featurizer.from_audio and not all(unit_named(unit).is_utterance for unit in self.units):
            return "a feats.scp gives features for utterances only"
        return None

    def copies(self, settings: Settings) -> list[Copy]:
        """List the changed copies of its units that it also learns from: slower and faster, and then augmented."""
        copies = speed_copies(settings) if self._gains_from_speeds() else []
        return copies + augmented_copies(settings) if self._takes_copies() else copies

    def training_sections(self) -> list[str]:
        """List the sections of the settings that its training reads."""
        sets = feature_sets(self.feats).values()
        return ["train", self.model, *(section_of(key) for each in sets for key in each.settings)]

    def idle_settings(self, settings: Settings) -> list[str]:
        """List the settings that cannot change what it learns or answers, and so are no part of its name."""
        idle = []
        if not self.is_trained:
            idle += ["train.shares", "train.min_confidence"]
        if self.norm == "train":  # otherwise the unlabelled spans of the level `time` enter the test's statistics
            idle.append("score.levels")
        if not self._gains_from_speeds():
            idle.append("train.speed_change")
        if not self._takes_copies() and not model_class(self.model).tunes_encoder:
            idle += ["train.augment", "train.copies"]
        is_random = "random_state" in model_class(self.model)().get_params()
        if not (is_random or self.copies(settings)):
            idle.append("train.seed")
        return idle

    def unusual_settings(self, settings: Settings) -> Settings:
        """Return the settings that act on its training and are not at their defaults, whoever set them."""
        idle = self.idle_settings(settings)
        acting = within(settings, *self.training_sections())
        return {key: value for key, value in acting.items() if key not in idle and value != DEFAULTS.get(key)}

    def _takes_copies(self) -> bool:
        featurizer = _featurizer(self.feats)
        augments_itself = model_class(self.model).tunes_encoder
        return self.is_trained and featurizer.from_audio and not featurizer.needs_words and not augments_itself

    def _gains_from_speeds(self) -> bool:
        gains = self._takes_copies() and _featurizer(self.feats).is_pretrained
        return gains and method_of(self.unit).learns_from_speeds


class SpanBySpan:
    """How most units are tested: each stored span gets a decision, which is compared with that span's label."""

    cutting_sections = ("score",)  # of the settings that change its test spans, besides the unit's own
    shared_levels = ()  # at which the other units of its protocol are scored too, to compare them
    learns_from_speeds = True
    tunes_decoder = False
    decoding_cost = 3e-8  # seconds for each stored value, roughly

    def obstacle(self, featurizer: Featurizer, norm: str) -> str | None:
        """Say why it cannot be tested with these features or this norm, if it cannot."""
        return None

    def decoder_settings(self, unit: Unit, settings: Settings) -> Settings:
        """Return the settings that its decisions depend on, besides the model and the spans."""
        return {}

    def levels(self, settings: Settings) -> list[str]:
        """List the levels that it is scored at, the main one first."""
        return list(dict.fromkeys(["unit", *settings["score.levels"]]))

    def ratings(self, units: Output, corpus: Output) -> Output:
        """Choose the output whose ratings its numbers are compared with."""
        return units


class OverTime:
    """How episodes are tested: a decoder finds new spans, which are compared with the reference moment by moment."""

    cutting_sections = ()
    shared_levels = ("time",)
    learns_from_speeds = False
    tunes_decoder = True
    decoding_cost = 2e-6  # the decoder reads the audio again

    def obstacle(self, featurizer: Featurizer, norm: str) -> str | None:
        if featurizer.needs_words or norm != "train":
            return "episodes are found from audio alone, so they take no bow, meaning or norm other than train"
        return None

    def decoder_settings(self, unit: Unit, settings: Settings) -> Settings:
        return within(settings, *unit.sections)

    def levels(self, settings: Settings) -> list[str]:
        return ["time"]

    def ratings(self, units: Output, corpus: Output) -> Output:
        return corpus


_METHODS: dict[str, SpanBySpan | OverTime] = {"unit": SpanBySpan(), "time": OverTime()}


def method_of(unit: str) -> SpanBySpan | OverTime:
    """Return the way in which a unit is tested."""
    return _METHODS[unit_named(unit).main_level]


# Listing the experiments


def list_experiments(options: Options, conf: Conf, start: Start | None) -> tuple[list[Experiment], list[str]]:
    """Return the experiments, and why any combination was left out."""
    test_units: dict[Experiment, tuple[str, ...]] = {}  # studies that differ only in these share their models
    obstacles: list[str] = []
    for protocol in options.protocol or conf.defaults["protocol"]:
        for study in _studies(protocol, options, conf):
            if start:
                study = _started_from(start, study, options)
            for experiment in _combinations(protocol, study):
                if obstacle := experiment.obstacle():
                    obstacles.append(obstacle)
                    continue
                key = replace(experiment, test_units=())
                test_units[key] = tuple(dict.fromkeys(test_units.get(key, ()) + experiment.units))
    obstacles = list(dict.fromkeys(obstacles))
    if not test_units:
        raise EmemeError(f"no valid experiment: {'; '.join(obstacles)}")
    return [replace(key, test_units=units) for key, units in test_units.items()], obstacles


def _featurizer(feats: str) -> Featurizer:
    return Featurizer(feature_sets(feats))


def _studies(protocol: str, options: Options, conf: Conf) -> Iterator[Study]:
    """Yield a protocol's studies, completed by the defaults and overridden by the command line."""
    if protocol not in conf.protocols:
        raise unknown("protocol", protocol, conf.protocols)
    listed = [study for study in conf.experiments if protocol in study.get("protocol", [protocol])]
    if options.names_experiments or not listed:
        listed = [{}]
    typed = {choice: getattr(options, choice) for choice in CHOICES if getattr(options, choice)}
    for study in listed:
        complete = conf.defaults | study | typed
        complete["feats"] = [anchored(feats) for feats in options.feats or _usable_feats(complete["feats"], options)]
        yield complete


def _started_from(start: Start, study: Study, options: Options) -> Study:
    """Give a study the start's features, before any that the user named, and the model that can build on it."""
    able = [name for name, model in MODELS.items() if issubclass(Transfer, model)]
    if others := [name for name in options.models if name not in able]:
        raise EmemeError(f"--start-from trains {' or '.join(able)}, not {others[0]}; leave --models out")
    feats = [start.fused_with(each) for each in options.feats] or [start.recognizer.feats]
    return study | {"feats": feats, "models": able}


def _usable_feats(listed: list[str], options: Options) -> list[str]:
    """Keep the recipe's own, unless the models named cannot take them, or a synthetic run would need a download."""
    if any(model_class(model).takes_frames for model in options.models):
        listed = [feats for feats in listed if _featurizer(feats).has_frames]
    if options.corpus == [SYNTHETIC] and not options.config:
        listed = [feats for feats in listed if not _featurizer(feats).is_pretrained]
    return listed or [_FALLBACK_FEATS]


def _combinations(protocol: str, study: Study) -> Iterator[Experiment]:
    test_units = tuple(map(unit_name, study.get("test_units", [])))
    norms = study.get("norm", ["train"])
    for unit, feats, model, norm in product(study["units"], study["feats"], study["models"], norms):
        if norm not in NORMS:
            raise unknown("norm", norm, NORMS)
        if model not in MODELS:
            raise unknown("model", model, MODELS)
        yield Experiment(protocol, unit_name(unit), feats, model, norm, test_units)
