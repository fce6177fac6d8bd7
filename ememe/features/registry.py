"""The feature sets by name."""

from pathlib import Path

from ememe.errors import EmemeError, unknown
from ememe.features.acoustic import TYPES, Batliner, EmoVoice, EmoVoiceType, Given, Mfcc
from ememe.features.bow import BagOfWords
from ememe.features.encoders.encoder import PREFIX, Encoder
from ememe.features.meaning import Meaning
from ememe.features.sets import FeatureSet
from ememe.settings import Setting

EMOVOICE_TYPES = {f"emovoice.{kind}": EmoVoiceType(kind) for kind in TYPES}
FEATURE_SETS: dict[str, FeatureSet] = {
    "mfcc": Mfcc(),
    "is09": Batliner(orders=2),
    "batliner": Batliner(orders=3),
    "emovoice": EmoVoice(),
    **EMOVOICE_TYPES,
    "bow": BagOfWords(),
    "meaning": Meaning(),
    "whisper-tiny": Encoder("openai/whisper-tiny", depth=2),  # half the work for the same score on EmoDB
    "whisper-base": Encoder("openai/whisper-base"),
    "whisper-small": Encoder("openai/whisper-small"),
    "given": Given(),
}


def feature_set(name: str) -> FeatureSet:
    """Return the set with this name, or the encoder that a name such as `hf:model` stands for."""
    if name in FEATURE_SETS:
        return FEATURE_SETS[name]
    if name.startswith(PREFIX) and name != PREFIX:
        return Encoder.parse(name)
    raise unknown("feature set", name, (*FEATURE_SETS, f"{PREFIX}<model id or folder>"))


def feature_sets(feats: str, others: dict[str, FeatureSet] | None = None) -> dict[str, FeatureSet]:
    """Return the sets that a name such as `a+b` fuses, by their own names. `others` are known besides."""
    names = feats.split("+")
    if len(set(names)) < len(names):
        raise EmemeError(f"{feats!r} names a feature set twice")
    return {name: others[name] if others and name in others else feature_set(name) for name in names}


def name_of(wanted: FeatureSet) -> str:
    """Return the name under which a set is registered."""
    return next(name for name, registered in FEATURE_SETS.items() if registered == wanted)


def anchored(feats: str, others: dict[str, FeatureSet] | None = None) -> str:
    """Return the name with the folders of encoders made absolute, so that it means the same from anywhere."""
    rest = feats.removeprefix(PREFIX)
    if feats.startswith(PREFIX) and rest and Path(rest).is_dir():  # one folder, whose name may hold a +
        return Encoder(rest).anchored().name
    names = []
    for name in feature_sets(feats, others):
        names.append(Encoder.parse(name).anchored().name if name.startswith(PREFIX) else name)
    return "+".join(names)


def feature_settings() -> dict[str, Setting]:
    """Gather the settings that the sets declare."""
    return {key: setting for each in FEATURE_SETS.values() for key, setting in each.settings.items()}
