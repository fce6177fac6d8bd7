"""What only training needs of features: changed copies of its units, and an encoder of its own to tune."""

import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ememe.audio import HOP
from ememe.audio.augmentation import EFFECTS, augment
from ememe.errors import EmemeError
from ememe.features.clips import Clips
from ememe.features.encoders.encoder import Encoder
from ememe.features.encoders.spec import EncoderSpec
from ememe.features.featurizer import Featurizer
from ememe.features.registry import feature_set
from ememe.settings import Settings

# Changed copies.


@dataclass(frozen=True)
class Copy:
    """A change to units: another speed, or random effects. With neither, it leaves them as they are."""

    speed: float = 1
    effects: str = ""  # their names, separated by spaces
    seed: int = 0
    number: int = 0  # among the augmented copies

    @property
    def suffix(self) -> str:
        """The end of its folder's name, which tells it from other copies."""
        if self.effects:
            return f".{self.effects.replace(' ', '-')}.{self.seed}.{self.number}"
        return "" if self.speed == 1 else f".speed{self.speed:g}"

    def apply(self, clips: Clips) -> Clips:
        if not self.effects:
            return clips if self.speed == 1 else clips.at_speed(self.speed)
        if not clips.contexts:
            return Clips.apart([self._augment(samples) for samples in clips])
        contexts, numbers, places = clips.contexts
        changed = self.apply(contexts)
        places = (places * changed.lengths[numbers, None]) // contexts.lengths[numbers, None]
        places[:, 0] -= places[:, 0] % HOP
        return changed.windows(numbers, places)

    def _augment(self, samples: np.ndarray) -> np.ndarray:
        # Seeded by its own samples, a unit's copy does not depend on the other units, or on how jobs share them.
        random = np.random.default_rng([self.seed, self.number, zlib.crc32(samples.tobytes())])
        return augment(samples, self.effects.split(), random)


UNCHANGED = Copy()


def speed_copies(settings: Settings) -> list[Copy]:
    """List the copies of `train.speed_change`: one slower, and one faster."""
    change = settings["train.speed_change"]
    return [Copy(round(1 - change, 4)), Copy(round(1 + change, 4))] if change else []


def augmented_copies(settings: Settings) -> list[Copy]:
    """List the copies of `train.augment`."""
    effects = " ".join(name for name in EFFECTS if name in settings["train.augment"])
    if not effects:
        return []
    return [Copy(1, effects, settings["train.seed"], number + 1) for number in range(settings["train.copies"])]


# A tuned encoder exists nowhere but in the folder of its model.

TUNED_SOURCE = "./tuned"  # no name on the hub is like this, so a lost copy is never fetched


def student_of(featurizer: Featurizer, name: str) -> Encoder:
    """Return the encoder to tune: the one with this name, or without a name the featurizer's only set."""
    student, *others = [feature_set(name)] if name else featurizer.sets.values()
    if others or not isinstance(student, Encoder) or not EncoderSpec(**student.spec()).is_whisper:
        raise EmemeError(
            f"{name or featurizer.name} cannot be tuned, since it is not one Whisper; give one such as whisper-tiny"
            " to --feats, or to the setting finetune.student"
        )
    return student


def adopt(encoder: Encoder, model_folder: Path) -> Encoder:
    """Give a model its own copy of the encoder, and return the feature set that reads this copy."""
    encoder.export(model_folder)
    return Encoder(TUNED_SOURCE, encoder.depth).restored(encoder.spec(), model_folder)
