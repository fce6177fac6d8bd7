"""The 1,451 features of Vogt and André 2011, section 5.2, in the order of `names.EMOVOICE`."""

import numpy as np

from ememe.audio import RATE
from ememe.frontend import names
from ememe.frontend.clips import Clips
from ememe.frontend.descriptors import HNR, LEVEL, MFCC, RMS, SHAPE, ZCR, add_deltas, contours, describe, voiced_f0
from ememe.frontend.pulses import voice_quality
from ememe.kernels import kernel
from ememe.segmentation.vad import SILENCE_DB, speech_threshold

SERIES = sum(len(series) for series, _ in names.EMOVOICE.values())
SINGLES = sum(len(singles) for _, singles in names.EMOVOICE.values())
_COMPUTED = [f"{kind}.{name}" for kind, (series, _) in names.EMOVOICE.items() for name in names.statistics_of(series)]
_COMPUTED += [f"{kind}.{name}" for kind, (_, singles) in names.EMOVOICE.items() for name in singles]
_POSITIONS = {name: position for position, name in enumerate(_COMPUTED)}
_ORDER = np.array([_POSITIONS[name] for name in names.emovoice_columns("emovoice")])


def emovoice(clips: Clips) -> np.ndarray:
    frames, index = describe(clips, with_shape=True)
    vectors = np.zeros((len(clips), len(_COMPUTED)), np.float32)
    for samples, unit_frames, vector in zip(clips, index.split(frames), vectors):
        # One series a row, padded with infinity: NumPy's vectorised sort then gives every quantile at once.
        table = np.full((SERIES, len(unit_frames) + 1), np.inf, np.float32)
        lengths = np.zeros(SERIES, np.int64)
        _collect(unit_frames, samples, table, lengths, vector[-SINGLES:])
        table.sort()
        _statistics(table, lengths, vector)
    return vectors[:, _ORDER]


@kernel()
def _put(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> int:
    for i in range(len(values)):
        table[row, i] = values[i]
    lengths[row] = len(values)
    return row + 1


@kernel()
def _put_with_extrema(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> int:
    """The series, its local maxima and its local minima."""
    _put(values, table, lengths, row)
    series, maxima, minima = table[row], table[row + 1], table[row + 2]
    highs = lows = 0
    for t in range(len(values) - 2):  # without branches, since extrema come at random
        before, value, after = series[t], series[t + 1], series[t + 2]
        maxima[highs] = minima[lows] = value
        highs += (value > before) & (value >= after)
        lows += (value < before) & (value <= after)
    maxima[highs] = minima[lows] = np.inf
    lengths[row + 1], lengths[row + 2] = highs, lows
    return row + 3


@kernel()
def _put_steps(values: np.ndarray, times: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> int:
    """Size of the difference, slope and distance between adjacent extrema."""
    count, last = 0, -1
    for t in range(1, len(values) - 1):
        before, value, after = values[t - 1], values[t], values[t + 1]
        if (value > before and value >= after) or (value < before and value <= after):
            if last >= 0:
                step, seconds = value - values[last], times[t] - times[last]
                table[row, count], table[row + 1, count], table[row + 2, count] = abs(step), step / seconds, seconds
                count += 1
            last = t
    lengths[row] = lengths[row + 1] = lengths[row + 2] = count
    return row + 3


@kernel(error_model="numpy")
def _collect_pitch(f0: np.ndarray, table: np.ndarray, lengths: np.ndarray, singles: np.ndarray) -> int:
    """The voiced frames form one contour, smoothed over 3 frames inside each voiced run."""
    voiced = np.flatnonzero(f0)
    count, times = len(voiced), voiced * 0.01
    series = np.zeros((count, 9), np.float32)
    for i in range(count):
        t = int(voiced[i])
        before, after = f0[max(t - 1, 0)] or f0[t], f0[min(t + 1, len(f0) - 1)] or f0[t]
        series[i, 0] = (before + f0[t] + after) / 3
        series[i, 1] = np.log(series[i, 0])
    ranked = np.sort(series[:, 0].copy())
    for i in range(count):
        series[i, 2] = series[i, 1] - np.log(_quantile(ranked, count, 0.5))
    add_deltas(series, 3)
    row = 0
    for scale in range(3):
        row = _put_with_extrema(series[:, scale], table, lengths, row)
        row = _put(series[:, scale + 3], table, lengths, row)
        row = _put(series[:, scale + 6], table, lengths, row)
        row = _put_steps(series[:, scale], times, table, lengths, row)
        if scale < 2:  # the distances are the same on every scale, so only the last are kept
            row -= 1
            table[row] = np.inf
    if count:
        raw, spread = series[:, 0], ranked[-1] - ranked[0]
        if spread > 0:
            singles[0] = (raw.mean() - ranked[0]) / spread
            for i, share in enumerate((0.5, 0.25, 0.75)):
                singles[1 + i] = (_quantile(ranked, count, share) - ranked[0]) / spread
        singles[4], singles[5] = raw.argmax() / count, raw.argmin() / count
        singles[6], singles[7] = lengths[1] / count, lengths[2] / count
        for i in range(1, count):
            singles[8] += (raw[i] > raw[i - 1]) / count
            singles[9] += (raw[i] < raw[i - 1]) / count
    return row


@kernel(error_model="numpy")
def _collect(
    frames: np.ndarray, samples: np.ndarray, table: np.ndarray, lengths: np.ndarray, singles: np.ndarray
) -> None:
    count, f0, smooth = len(frames), voiced_f0(frames), contours(frames, 1)
    row = _collect_pitch(f0, table, lengths, singles)

    series = np.empty((count, 14 * 3), np.float32)  # 12 MFCCs, their mean, and energy in dB
    level = np.empty(count)
    for t in range(count):
        total = np.float32(0)
        for i in range(12):
            series[t, i] = smooth[t, MFCC + i]
            total += series[t, i]
        series[t, 12] = total / 12
        series[t, 13] = 20 * np.log10(max(smooth[t, RMS], 1e-6))
        level[t] = max(20 * np.log10(frames[t, LEVEL] + 1e-10), SILENCE_DB)
    add_deltas(series, 14)

    row = _put_with_extrema(series[:, 13], table, lengths, row)
    singles[10], singles[11] = series[:, 13].argmax() / count, lengths[row - 2] / count
    row = _put_steps(series[:, 13], np.arange(count) * 0.01, table, lengths, row)
    row = _put_with_extrema(series[:, 27], table, lengths, row)
    row = _put_with_extrema(series[:, 41], table, lengths, row)

    singles[12], singles[13] = len(samples) / RATE, frames[:, ZCR].mean()
    threshold = speech_threshold(level.min(), level.max())
    for t in range(count):
        singles[14] += (level[t] <= threshold) / count
        singles[15] += (f0[t] == 0) / count

    for i in range(5):
        row = _put(frames[:, SHAPE + i], table, lengths, row)
    for i in range(13):
        for order in range(3):
            row = _put_with_extrema(series[:, i + 14 * order], table, lengths, row)

    start = 0
    for t in range(count):
        if t + 1 == count or (f0[t + 1] > 0) != (f0[t] > 0):
            runs = row + (f0[t] == 0)
            table[runs, lengths[runs]] = (t + 1 - start) * 0.01
            lengths[runs] += 1
            start = t + 1
        if f0[t] > 0:
            table[row + 2, lengths[row + 2]] = frames[t, HNR]
            lengths[row + 2] += 1
    singles[16] = lengths[row] / count
    singles[17], singles[18], singles[19] = voice_quality(samples, f0)


@kernel()
def _quantile(ranked: np.ndarray, count: int, share: float) -> float:
    position = share * (count - 1)
    below = int(position)
    return ranked[below] + (position - below) * (ranked[min(below + 1, count - 1)] - ranked[below])


@kernel(fastmath={"reassoc"}, error_model="numpy")
def _statistics(table: np.ndarray, lengths: np.ndarray, out: np.ndarray) -> None:
    """`names.STATISTICS` of each sorted row. An empty series leaves zeros."""
    for row, count in enumerate(lengths):
        if count:
            ranked, values = table[row], out[row * 9 :]
            mean = spread = 0.0
            for i in range(count):
                mean += ranked[i]
            mean /= count
            for i in range(count):
                spread += (ranked[i] - mean) ** 2
            lower, upper = _quantile(ranked, count, 0.25), _quantile(ranked, count, 0.75)
            values[0], values[1], values[2] = mean, ranked[0], ranked[count - 1]
            values[3], values[4] = ranked[count - 1] - ranked[0], np.sqrt(spread / count)
            values[5], values[6], values[7], values[8] = _quantile(ranked, count, 0.5), lower, upper, upper - lower
