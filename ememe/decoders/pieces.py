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
    shifts = -sums / counts[:, None]
    is_piece = _is_piece(spans)
    shifts[numbers[is_piece]] += outputs[is_piece]
    return outputs + shifts[numbers]


def with_whole_phrases(spans: Spans, outputs: np.ndarray) -> np.ndarray:
    """Give the windows of a piece that overlaps no other, and so is a whole phrase, the piece's own output."""
    numbers, is_piece = _piece_numbers(spans), _is_piece(spans)
    piece_rows = np.flatnonzero(is_piece)[np.argsort(numbers[is_piece])]
    starts, ends = spans.pieces[piece_rows].T
    overlaps_next = (np.diff(spans.sources[piece_rows]) == 0) & (starts[1:] < ends[:-1])
    overlaps = np.append(overlaps_next, False) | np.append(False, overlaps_next)
    return np.where(overlaps[numbers, None], outputs, outputs[piece_rows[numbers]])


def _is_piece(spans: Spans) -> np.ndarray:
    return (np.abs(spans.times - spans.pieces) < 1e-6).all(axis=1)


def _piece_numbers(spans: Spans) -> np.ndarray:
    """Number each span by its piece."""
    return np.unique(np.column_stack([spans.sources, spans.pieces]), axis=0, return_inverse=True)[1].ravel()
