"""The feature sets of the papers and of Kaldi, and those that a corpus brings."""

from dataclasses import dataclass

import numpy as np

from ememe.errors import EmemeError
from ememe.features.clips import Clips
from ememe.features.frontend import names
from ememe.features.frontend.descriptors import contours, describe
from ememe.features.frontend.emovoice import emovoice
from ememe.features.frontend.functionals import pooled, pooled_contours
from ememe.features.frontend.spectra import kaldi_mfcc
from ememe.features.sets import AcousticSet, Spec
from ememe.formats.ark import read_entry

TYPES = tuple(names.EMOVOICE)  # of EmoVoice's features


@dataclass(frozen=True)
class Batliner(AcousticSet):
    """The acoustic features of Batliner et al. 2010, section 4.1: 16 descriptors and their deltas, by 12 functionals.

    With `orders` 3 it has deltas and double deltas. With 2 it is the set of the 2009 challenge.
    """

    orders: int
    has_frames = True

    def spec(self) -> Spec:
        return super().spec() | {"orders": self.orders}

    def frame_columns(self) -> list[str]:
        return names.contour_names(self.orders)

    def frames(self, clips: Clips) -> list[np.ndarray]:
        values, index = describe(clips)
        return [contours(unit, self.orders) for unit in index.split(values)]

    def columns(self) -> list[str]:
        return names.statistics_of(self.frame_columns(), names.FUNCTIONALS)

    def column_types(self) -> list[str]:
        return [names.descriptor_type(column) for column in self.columns()]

    def vectors(self, clips: Clips) -> np.ndarray:
        values, index = describe(clips)
        return pooled_contours(values, index, self.orders)


@dataclass(frozen=True)
class EmoVoice(AcousticSet):
    """The features of Vogt and André 2011, section 5.2."""

    cost = 0.001

    def columns(self) -> list[str]:
        return [column for columns in names.EMOVOICE_COLUMNS.values() for column in columns]

    def column_types(self) -> list[str]:
        return [kind for kind, columns in names.EMOVOICE_COLUMNS.items() for _ in columns]

    def vectors(self, clips: Clips) -> np.ndarray:
        return emovoice(clips)

    def type_widths(self) -> list[int]:
        return [len(columns) for columns in names.EMOVOICE_COLUMNS.values()]


@dataclass(frozen=True)
class EmoVoiceType(AcousticSet):
    """The columns of `EmoVoice` that are of one type, such as pitch."""

    kind: str
    version = EmoVoice.version

    def columns(self) -> list[str]:
        return names.EMOVOICE_COLUMNS[self.kind]

    def column_types(self) -> list[str]:
        return [self.kind] * len(self.columns())

    def vectors(self, clips: Clips) -> np.ndarray:
        whole, columns = self.stored()
        return whole.vectors(clips)[:, columns]

    def stored(self) -> tuple[AcousticSet, slice]:
        whole = EmoVoice()
        first = whole.columns().index(self.columns()[0])
        return whole, slice(first, first + len(self.columns()))


@dataclass(frozen=True)
class Mfcc(AcousticSet):
    """Kaldi's default MFCCs, pooled by the functionals of the 2009 challenge."""

    has_frames = True

    def frame_columns(self) -> list[str]:
        return ["log_energy", *names.MFCCS]

    def frames(self, clips: Clips) -> list[np.ndarray]:
        values, index = kaldi_mfcc(clips)
        return index.split(values)

    def columns(self) -> list[str]:
        return names.statistics_of(self.frame_columns(), names.FUNCTIONALS)

    def column_types(self) -> list[str]:
        return [names.descriptor_type(column) for column in self.columns()]

    def vectors(self, clips: Clips) -> np.ndarray:
        return np.stack([pooled(series) for series in self.frames(clips)])


@dataclass(frozen=True)
class Given(AcousticSet):
    """Features that a Kaldi data directory brings in its own feats.scp."""

    from_audio = False
    has_frames = True

    def columns(self) -> list[str]:
        return []  # only the corpus knows them

    def vectors(self, clips: Clips) -> np.ndarray:
        raise EmemeError("the features of a feats.scp cannot be computed from audio")


def read_given(key: str, entry: str | None, as_frames: bool) -> np.ndarray:
    """Read a unit's entry of feats.scp. Unless they are wanted as frames, frames are pooled by the functionals."""
    if not entry:
        raise EmemeError("the features `given` need a Kaldi data directory with a feats.scp as the corpus")
    with np.errstate(over="ignore"):
        values = np.array(read_entry(entry), np.float32, order="C")
    if not values.size or not np.isfinite(values).all():
        raise EmemeError(f"{entry}: the features of {key} are empty or not finite; compute them again")
    if as_frames:
        return np.atleast_2d(values)
    return values if values.ndim == 1 else pooled(values)
