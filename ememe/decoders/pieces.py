"""Windows that were pooled from a longer piece of speech, which is scored as well."""

import numpy as np

from ememe.segmentation.spans import Spans


def windows_by_turn(spans: Spans) -> list[np.ndarray]:
    """Return the numbers of each turn's windows, without the pieces."""
    is_window = _is_window(spans)
    return [rows[is_window[rows]] for rows in spans.by_turn()]


def _is_window(spans: Spans) -> np.ndarray:
    """Tell the windows from the pieces that hold them. A piece that is no longer than a window is one itself."""
    numbers = _piece_numbers(spans)
    return ~_is_piece(spans) | (np.bincount(numbers) == 1)[numbers]


def centred_on_pieces(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Shift the outputs of each piece's windows, so that their mean is the piece's own output.

    A model that learned from whole utterances is biased on short windows, but still tells how they differ.
    """
    numbers, windows = _piece_numbers(spans), _is_window(spans)
    counts = np.bincount(numbers[windows])
    sums = np.zeros((len(counts), outputs.shape[1]))
    np.add.at(sums, numbers[windows], outputs[windows])
    shifts = outputs[_is_piece(spans)] - sums / counts[:, None]
    return outputs + shifts[numbers]


def _is_piece(spans: Spans) -> np.ndarray:
    return (np.abs(spans.times - spans.pieces) < 1e-6).all(axis=1)


def _piece_numbers(spans: Spans) -> np.ndarray:
    """Number each span by its piece. The spans of one piece follow each other."""
    is_new = (np.diff(spans.pieces, axis=0) != 0).any(axis=1) | (np.diff(spans.sources) != 0)
    return np.append(0, np.cumsum(is_new))
