"""What a recogniser is given of some units."""

from dataclasses import dataclass

import numpy as np


@dataclass
class Observations:
    acoustic: np.ndarray  # a row per unit, or, with `lengths`, per frame
    durations: np.ndarray
    offsets: np.ndarray  # from the start of the turn
    tokens: np.ndarray
    speakers: np.ndarray
    lengths: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.durations)

    def per_row(self, values: np.ndarray) -> np.ndarray:
        return values if self.lengths is None else np.repeat(values, self.lengths)

    def take(self, wanted: np.ndarray) -> "Observations":
        """A copy of the units in the mask `wanted`."""
        per_unit = (values[wanted] for values in (self.durations, self.offsets, self.tokens, self.speakers))
        durations, offsets, tokens, speakers = per_unit
        lengths = None if self.lengths is None else self.lengths[wanted]
        return Observations(self.acoustic[self.per_row(wanted)], durations, offsets, tokens, speakers, lengths)
