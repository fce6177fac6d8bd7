"""The features of Vogt and André 2011, section 5.2, whole or by type."""

from dataclasses import dataclass

import numpy as np

from ememe.features.base import AcousticSet
from ememe.frontend import names
from ememe.frontend.clips import Clips
from ememe.frontend.emovoice import emovoice

TYPES = tuple(names.EMOVOICE)


@dataclass(frozen=True)
class EmoVoice(AcousticSet):
    cost = 0.001

    def columns(self) -> list[str]:
        return names.emovoice_columns("emovoice")

    def column_types(self) -> list[str]:
        return [kind for kind in TYPES for _ in EmoVoiceType(kind).columns()]

    def vectors(self, clips: Clips) -> np.ndarray:
        return emovoice(clips)

    def type_widths(self) -> list[int]:
        return [len(EmoVoiceType(kind).columns()) for kind in TYPES]


@dataclass(frozen=True)
class EmoVoiceType(AcousticSet):
    """The columns of `EmoVoice` that are of one type, such as pitch."""

    kind: str
    version = EmoVoice.version

    def columns(self) -> list[str]:
        return names.emovoice_columns(f"emovoice.{self.kind}")

    def column_types(self) -> list[str]:
        return [self.kind] * len(self.columns())

    def vectors(self, clips: Clips) -> np.ndarray:
        whole, columns = self.stored()
        return whole.vectors(clips)[:, columns]

    def stored(self) -> tuple[AcousticSet, slice]:
        whole = EmoVoice()
        first = whole.columns().index(self.columns()[0])
        return whole, slice(first, first + len(self.columns()))
