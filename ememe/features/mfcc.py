"""Kaldi's default MFCCs, pooled by the functionals of the 2009 challenge."""

from dataclasses import dataclass

import numpy as np

from ememe.features.base import AcousticSet
from ememe.frontend import names
from ememe.frontend.cepstrum import kaldi_mfcc
from ememe.frontend.clips import Clips
from ememe.frontend.functionals import pooled


@dataclass(frozen=True)
class Mfcc(AcousticSet):
    has_frames = True

    def frame_columns(self) -> list[str]:
        return names.CONTOURS["mfcc"]

    def frames(self, clips: Clips) -> list[np.ndarray]:
        values, index = kaldi_mfcc(clips)
        return index.split(values)

    def columns(self) -> list[str]:
        return names.statistics_of(self.frame_columns(), names.FUNCTIONALS)

    def column_types(self) -> list[str]:
        return [names.descriptor_type(column) for column in self.columns()]

    def vectors(self, clips: Clips) -> np.ndarray:
        return np.stack([pooled(series) for series in self.frames(clips)])
