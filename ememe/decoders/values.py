"""The numbers of spans that a decoder found, from those of the windows that it was given."""

import numpy as np

from ememe.decoders.base import Decisions
from ememe.decoders.pieces import centred_on_pieces, windows_by_turn
from ememe.segmentation.spans import Spans


def pooled_values(windows: Spans, values: np.ndarray, found: Decisions) -> np.ndarray:
    """Average the windows whose middle lies in each found span. A span without one takes the next of its turn."""
    pooled = np.zeros((len(found.spans), values.shape[1]))
    values = centred_on_pieces(windows, values)
    for rows in windows_by_turn(windows):
        in_turn = slice(*np.searchsorted(found.origins, [rows[0], rows[-1] + 1]))
        middles = windows.times[rows].mean(axis=1)
        firsts, stops = np.searchsorted(middles, found.spans.times[in_turn].T)
        firsts = np.minimum(firsts, len(rows) - 1)
        stops = np.maximum(stops, firsts + 1)
        sums = np.vstack([np.zeros(values.shape[1]), values[rows].cumsum(axis=0)])
        pooled[in_turn] = (sums[stops] - sums[firsts]) / (stops - firsts)[:, None]
    return pooled
