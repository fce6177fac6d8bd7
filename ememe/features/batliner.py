"""The acoustic features of Batliner et al. 2010, section 4.1: 16 descriptors and their deltas, by 12 functionals."""

from dataclasses import dataclass

import numpy as np

from ememe.features.base import AcousticSet, Spec
from ememe.frontend import names
from ememe.frontend.clips import Clips
from ememe.frontend.contours import contours
from ememe.frontend.descriptors import CONTOURS, describe
from ememe.frontend.functionals import pooled_contours


@dataclass(frozen=True)
class Batliner(AcousticSet):
    """With `orders` 3 it has deltas and double deltas. With 2 it is the set of the 2009 challenge."""

    orders: int
    has_frames = True

    def spec(self) -> Spec:
        return super().spec() | {"orders": self.orders}

    def frame_columns(self) -> list[str]:
        return names.CONTOURS["batliner"][: CONTOURS * self.orders]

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
