"""Encoders that are tuned. The result exists nowhere but in the folder of its model."""

from pathlib import Path

from ememe.errors import EmemeError
from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import EncoderSpec
from ememe.features.featurizer import Featurizer
from ememe.features.registry import feature_set

SOURCE = "./tuned"  # no name on the hub is like this, so a lost copy is never fetched


def adopt(encoder: Encoder, model_folder: Path) -> Encoder:
    """Give a model its own copy of the encoder, and return the feature set that reads this copy."""
    encoder.export(model_folder)
    return Encoder(SOURCE, encoder.depth).restored(encoder.spec(), model_folder)


def student_of(featurizer: Featurizer, name: str) -> Encoder:
    """Return the encoder to tune: the one with this name, or without a name the featurizer's only set."""
    student, *others = [feature_set(name)] if name else featurizer.sets.values()
    if others or not isinstance(student, Encoder) or not EncoderSpec(**student.spec()).is_whisper:
        raise EmemeError(
            f"{name or featurizer.name} cannot be tuned, since it is not one Whisper; give one such as whisper-tiny"
            " to --feats, or to the setting finetune.student"
        )
    return student
