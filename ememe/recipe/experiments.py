"""Which experiments a run has: those in `conf/`, or the valid combinations of what the user named."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from itertools import product

from ememe.errors import EmemeError, unknown
from ememe.features import names as feature_names
from ememe.models import model_class
from ememe.recipe.conf import CHOICES, Conf, Study
from ememe.recipe.options import SYNTHETIC, Options
from ememe.units import names as unit_names

NORMS = ("train", "partition", "speaker")


@dataclass(frozen=True)
class Experiment:
    protocol: str
    unit: str
    feats: str
    model: str
    norm: str
    test_units: tuple[str, ...] = ()

    @property
    def units(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys((self.unit, *self.test_units)))

    @property
    def uses_bow(self) -> bool:
        return "bow" in feature_names.parts(self.feats)

    def obstacle(self) -> str | None:
        parts = feature_names.parts(self.feats)
        if model_class(self.model).takes_frames and not feature_names.has_frames(self.feats):
            return f"{self.model} needs frames, which only mfcc, is09 and batliner have"
        if self.model == "late-fusion" and len(parts) < 2 and self.feats != "emovoice":
            return "late-fusion needs several types of features: emovoice, or a+b"
        if "episode" in self.units and (self.uses_bow or self.norm != "train"):
            return "episodes are found from audio alone, so they take neither bow nor a norm other than train"
        if "given" in parts and self.units != ("utterance",):
            return "a feats.scp gives features for utterances only"
        return None


def is_chosen_by_user(options: Options) -> bool:
    return bool(options.units or options.feats or options.models)


def experiments(options: Options, conf: Conf) -> tuple[list[Experiment], list[str]]:
    """The experiments, and why any combination was left out."""
    given: Study = {key: value for key, value in asdict(options).items() if key in CHOICES and value}
    found: dict[Experiment, tuple[str, ...]] = {}
    obstacles: list[str] = []
    for protocol in options.protocol or conf.defaults["protocol"]:
        if protocol not in conf.protocols:
            raise unknown("protocol", protocol, conf.protocols)
        listed = [study for study in conf.experiments if protocol in study.get("protocol", [protocol])]
        for study in [{}] if is_chosen_by_user(options) or not listed else listed:
            chosen = conf.defaults | study | given
            chosen["feats"] = options.feats or _usual_feats(chosen["feats"], options)
            for each in _combinations(protocol, chosen):
                if obstacle := each.obstacle():
                    obstacles.append(obstacle)
                else:
                    key = replace(each, test_units=())
                    found[key] = tuple(dict.fromkeys(found.get(key, ()) + each.units))
    if not found:
        raise EmemeError(f"no valid experiment: {'; '.join(dict.fromkeys(obstacles))}")
    return [replace(key, test_units=units) for key, units in found.items()], list(dict.fromkeys(obstacles))


def _usual_feats(listed: list[str], options: Options) -> list[str]:
    """The recipe's own, unless the models named cannot take them, or a synthetic run would need a download."""
    if any(model_class(model).takes_frames for model in options.models):
        listed = [feats for feats in listed if feature_names.has_frames(feats)]
    if options.corpus == [SYNTHETIC] and not options.config:
        listed = [feats for feats in listed if not any(map(feature_names.is_encoder, feature_names.parts(feats)))]
    return listed or ["batliner"]


def _combinations(protocol: str, study: Study) -> Iterator[Experiment]:
    test_units = tuple(map(unit_names.checked, study.get("test_units", [])))
    for unit, feats, model, norm in product(
        study["units"], study["feats"], study["models"], study.get("norm", NORMS[:1])
    ):
        if norm not in NORMS:
            raise unknown("norm", norm, NORMS)
        yield Experiment(protocol, unit_names.checked(unit), feature_names.anchored(feats), model, norm, test_units)
