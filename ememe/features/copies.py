"""Changed copies of units, which only training reads."""

import zlib
from dataclasses import dataclass

import numpy as np

from ememe.audio import HOP
from ememe.audio.augmentation import EFFECTS, augment
from ememe.features.clips import Clips
from ememe.settings import Settings


@dataclass(frozen=True)
class Copy:
    """How a copy differs from its unit. By default it is the unit itself."""

    speed: float = 1
    effects: str = ""  # their names, separated by spaces
    seed: int = 0
    number: int = 0  # among the augmented copies

    @property
    def suffix(self) -> str:
        """What its folder's name must say."""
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
