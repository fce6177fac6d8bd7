"""Features that a Kaldi data directory brings in its own feats.scp."""

from dataclasses import dataclass

import numpy as np

from ememe.errors import EmemeError
from ememe.features.base import AcousticSet
from ememe.frontend.clips import Clips
from ememe.frontend.functionals import pooled
from ememe.kaldi.ark import read_entry


@dataclass(frozen=True)
class Given(AcousticSet):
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
