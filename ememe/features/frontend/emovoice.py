"""The 1,451 features of Vogt and André 2011, section 5.2, in the order of `names.EMOVOICE`."""

import math

import numpy as np

from ememe.audio import HOP, RATE
from ememe.features.clips import Clips
from ememe.features.frontend import names
from ememe.features.frontend.descriptors import (
    COLUMNS,
    CONTOURS,
    HNR,
    LEVEL,
    MFCC,
    MFCCS,
    RMS,
    SHAPE,
    ZCR,
    add_deltas,
    describe,
    fill_contours,
)
from ememe.features.frontend.pitch import voice_quality
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES
from ememe.segmenters.energy import SILENCE_DB, speech_threshold


def _layout() -> tuple[dict[str, int], np.ndarray, dict[str, int]]:
    """Return each series' row in the table, each row's first column in the vector, and each single value's column."""
    rows: dict[str, int] = {}
    row_columns = []
    single_columns = {}
    column = 0
    for kind, (series, singles) in names.EMOVOICE.items():
        for name in series:
            rows[f"{kind}.{name}"] = len(rows)
            row_columns.append(column)
            column += len(names.STATISTICS)
        for name in singles:
            single_columns[f"{kind}.{name}"] = column
            column += 1
    return rows, np.array(row_columns), single_columns


_ROW, _ROW_COLUMNS, _COLUMN = _layout()

# Rows of the table. Those of the pitch are the raw scale's; the other scales' follow in the same order.
_PITCH = _ROW["pitch.raw"]
_PITCH_DELTA = _ROW["pitch.raw_delta"]
_PITCH_DELTA2 = _ROW["pitch.raw_delta2"]
_PITCH_STEPS = _ROW["pitch.raw_extrema_difference"]
_ROWS_PER_SCALE = _ROW["pitch.log"] - _PITCH
_ENERGY = _ROW["energy.level"]
_ENERGY_STEPS = _ROW["energy.extrema_difference"]
_ENERGY_DELTA = _ROW["energy.level_delta"]
_ENERGY_DELTA2 = _ROW["energy.level_delta2"]
_SPECTRUM = _ROW["spectrum.width"]
_CEPSTRUM = _ROW["cepstrum.mfcc1"]
_VOICED_RUNS = _ROW["voicing.voiced_run"]
_UNVOICED_RUNS = _ROW["voicing.unvoiced_run"]
_VOICED_HNR = _ROW["quality.hnr"]

# Columns of the vector.
_WIDTH = sum(map(len, names.EMOVOICE_COLUMNS.values()))
_MEAN_IN_RANGE = _COLUMN["pitch.mean_in_range"]
_MEDIAN_IN_RANGE = _COLUMN["pitch.median_in_range"]
_Q1_IN_RANGE = _COLUMN["pitch.q1_in_range"]
_Q3_IN_RANGE = _COLUMN["pitch.q3_in_range"]
_PITCH_MAX_POSITION = _COLUMN["pitch.max_position"]
_PITCH_MIN_POSITION = _COLUMN["pitch.min_position"]
_PITCH_MAXIMA_SHARE = _COLUMN["pitch.maxima_share"]
_PITCH_MINIMA_SHARE = _COLUMN["pitch.minima_share"]
_RISING_SHARE = _COLUMN["pitch.rising_share"]
_FALLING_SHARE = _COLUMN["pitch.falling_share"]
_ENERGY_MAX_POSITION = _COLUMN["energy.max_position"]
_ENERGY_MAXIMA_SHARE = _COLUMN["energy.maxima_share"]
_SECONDS = _COLUMN["duration.seconds"]
_MEAN_ZCR = _COLUMN["duration.zcr"]
_PAUSE_SHARE = _COLUMN["duration.pause_share"]
_UNVOICED_SHARE = _COLUMN["duration.unvoiced_share"]
_RUNS_SHARE = _COLUMN["voicing.runs_share"]
_JITTER = _COLUMN["quality.jitter"]
_SHIMMER = _COLUMN["quality.shimmer"]
_PULSE_RATE = _COLUMN["quality.pulse_rate"]

# Columns of the two arrays of contours: the pitch on its scales, and the MFCCs with their average and the energy.
_RAW, _LOG, _RELATIVE = range(3)
_AVERAGE, _DECIBELS = MFCCS, MFCCS + 1
_DELTA, _DELTA2 = LANES, 2 * LANES  # how far to the right `add_deltas` writes
_ORDERS = len(names.ORDERS)
_FRAME_SECONDS = HOP / RATE


def emovoice(clips: Clips) -> np.ndarray:
    """Return a row for each clip. The statistics of an empty series are zeros."""
    frames, index = describe(clips, with_shape=True)
    vectors = np.zeros((len(clips), _WIDTH), np.float32)
    for samples, unit_frames, vector in zip(clips, index.split(frames), vectors):
        _fill_vector(samples, unit_frames, vector)
    return vectors


def _fill_vector(samples: np.ndarray, frames: np.ndarray, vector: np.ndarray) -> None:
    count = len(frames)
    f0 = np.empty(count, np.float32)
    smooth = np.empty((count, CONTOURS), np.float32)
    times = np.empty(count)
    pitch, cepstra = np.zeros((2, count, _ORDERS * LANES), np.float32)
    table, lengths = _new_table(len(_ROW), count)

    voiced = _prepare_contours(frames, f0, smooth, pitch, times, cepstra)
    if voiced:
        _collect_pitch(pitch[:voiced], np.sort(pitch[:voiced, _RAW]), times, table, lengths, vector)
    _collect_frames(frames, f0, cepstra, np.arange(count) * _FRAME_SECONDS, table, lengths, vector)
    _write_statistics(table, lengths, _ROW_COLUMNS, vector)
    vector[_SECONDS] = len(samples) / RATE
    vector[_JITTER], vector[_SHIMMER], vector[_PULSE_RATE] = voice_quality(samples, f0)


@kernel()
def _prepare_contours(
    frames: np.ndarray, f0: np.ndarray, smooth: np.ndarray, pitch: np.ndarray, times: np.ndarray, cepstra: np.ndarray
) -> int:
    """Fill every array after `frames`, and return the number of voiced frames.

    Only those have a row of `pitch` and `times`. They form one contour, smoothed over 3 frames inside each run.
    """
    fill_contours(frames, f0, smooth)
    voiced = 0
    for t in range(len(frames)):
        total = np.float32(0)
        for i in range(MFCCS):
            cepstra[t, i] = smooth[t, MFCC + i]
            total += cepstra[t, i]
        cepstra[t, _AVERAGE] = total / MFCCS
        cepstra[t, _DECIBELS] = 20 * math.log10(max(smooth[t, RMS], 1e-6))
        if f0[t] > 0:
            before = f0[t - 1] if t > 0 and f0[t - 1] > 0 else f0[t]
            after = f0[t + 1] if t + 1 < len(f0) and f0[t + 1] > 0 else f0[t]
            pitch[voiced, _RAW] = (before + f0[t] + after) / 3
            times[voiced] = t * _FRAME_SECONDS
            voiced += 1
    add_deltas(cepstra)
    return voiced


@kernel()
def _collect_pitch(
    pitch: np.ndarray, ranked: np.ndarray, times: np.ndarray, table: np.ndarray, lengths: np.ndarray, vector: np.ndarray
) -> None:
    """Collect the series and single values of the pitch. `ranked` holds its raw values, sorted."""
    count = len(pitch)
    median = _quantile(ranked, 0.5)
    for i in range(count):
        pitch[i, _LOG] = math.log(pitch[i, _RAW])
        pitch[i, _RELATIVE] = pitch[i, _LOG] - math.log(median)
    add_deltas(pitch)
    for scale in range(_RELATIVE + 1):
        shift = scale * _ROWS_PER_SCALE
        _put_with_extrema(pitch[:, scale], table, lengths, _PITCH + shift)
        _put(pitch[:, scale + _DELTA], table, lengths, _PITCH_DELTA + shift)
        _put(pitch[:, scale + _DELTA2], table, lengths, _PITCH_DELTA2 + shift)
        # The distances are the same on every scale, so only the last has them.
        _put_steps(pitch[:, scale], times, table, lengths, _PITCH_STEPS + shift, scale == _RELATIVE)

    raw = pitch[:, _RAW]
    lowest = ranked[0]
    spread = ranked[count - 1] - lowest
    if spread > 0:
        vector[_MEAN_IN_RANGE] = (_mean(raw) - lowest) / spread
        vector[_MEDIAN_IN_RANGE] = (median - lowest) / spread
        vector[_Q1_IN_RANGE] = (_quantile(ranked, 0.25) - lowest) / spread
        vector[_Q3_IN_RANGE] = (_quantile(ranked, 0.75) - lowest) / spread
    lowest_at, highest_at = _extreme_positions(raw)
    vector[_PITCH_MAX_POSITION] = highest_at / count
    vector[_PITCH_MIN_POSITION] = lowest_at / count
    vector[_PITCH_MAXIMA_SHARE] = lengths[_PITCH + MAXIMA] / count
    vector[_PITCH_MINIMA_SHARE] = lengths[_PITCH + MINIMA] / count
    for i in range(1, count):
        if raw[i] > raw[i - 1]:
            vector[_RISING_SHARE] += 1 / count
        elif raw[i] < raw[i - 1]:
            vector[_FALLING_SHARE] += 1 / count


@kernel()
def _collect_frames(
    frames: np.ndarray,
    f0: np.ndarray,
    cepstra: np.ndarray,
    times: np.ndarray,
    table: np.ndarray,
    lengths: np.ndarray,
    vector: np.ndarray,
) -> None:
    """Collect the series and single values of the types that take every frame, voiced or not."""
    count = len(frames)
    energy = cepstra[:, _DECIBELS]
    _put_with_extrema(energy, table, lengths, _ENERGY)
    _put_steps(energy, times, table, lengths, _ENERGY_STEPS, True)
    _put_with_extrema(cepstra[:, _DECIBELS + _DELTA], table, lengths, _ENERGY_DELTA)
    _put_with_extrema(cepstra[:, _DECIBELS + _DELTA2], table, lengths, _ENERGY_DELTA2)
    _, loudest_at = _extreme_positions(energy)
    vector[_ENERGY_MAX_POSITION] = loudest_at / count
    vector[_ENERGY_MAXIMA_SHARE] = lengths[_ENERGY + MAXIMA] / count

    for column in range(SHAPE, COLUMNS):
        _put(frames[:, column], table, lengths, _SPECTRUM + column - SHAPE)

    row = _CEPSTRUM
    for column in range(_AVERAGE + 1):
        for order in range(_ORDERS):
            _put_with_extrema(cepstra[:, column + order * _DELTA], table, lengths, row)
            row += WITH_EXTREMA

    vector[_MEAN_ZCR] = _mean(frames[:, ZCR])
    _collect_pauses(frames[:, LEVEL], vector)
    _collect_voicing(frames, f0, table, lengths, vector)


@kernel()
def _collect_pauses(levels: np.ndarray, vector: np.ndarray) -> None:
    quietest_at, loudest_at = _extreme_positions(levels)
    threshold = speech_threshold(_decibels(levels[quietest_at]), _decibels(levels[loudest_at]))
    for t in range(len(levels)):
        if _decibels(levels[t]) <= threshold:
            vector[_PAUSE_SHARE] += 1 / len(levels)


@kernel()
def _collect_voicing(
    frames: np.ndarray, f0: np.ndarray, table: np.ndarray, lengths: np.ndarray, vector: np.ndarray
) -> None:
    count = len(frames)
    run_start = 0
    for t in range(count):
        is_voiced = f0[t] > 0
        if is_voiced:
            _append(frames[t, HNR], table, lengths, _VOICED_HNR)
        else:
            vector[_UNVOICED_SHARE] += 1 / count
        if t + 1 == count or (f0[t + 1] > 0) != is_voiced:
            seconds = (t + 1 - run_start) * _FRAME_SECONDS
            _append(seconds, table, lengths, _VOICED_RUNS if is_voiced else _UNVOICED_RUNS)
            run_start = t + 1
    vector[_RUNS_SHARE] = lengths[_VOICED_RUNS] / count


@kernel()
def _decibels(level: float) -> float:
    return max(20 * math.log10(level + 1e-10), SILENCE_DB)


@kernel()
def _mean(values: np.ndarray) -> float:
    total = 0.0
    for i in range(len(values)):
        total += values[i]
    return total / len(values)


@kernel()
def _extreme_positions(values: np.ndarray) -> tuple[int, int]:
    """Return where the minimum and the maximum first occur."""
    lowest_at = highest_at = 0
    for i in range(len(values)):
        if values[i] < values[lowest_at]:
            lowest_at = i
        if values[i] > values[highest_at]:
            highest_at = i
    return lowest_at, highest_at


# The table of series, and the nine statistics of each. A series is a row, padded with infinity, so that NumPy's
# vectorised sort gives every quantile at once.

MEAN, MIN, MAX, RANGE, STD, MEDIAN, Q1, Q3, IQR = range(len(names.STATISTICS))
MAXIMA, MINIMA = 1, 2  # rows after their series
WITH_EXTREMA = 3  # rows


def _new_table(rows: int, longest: int) -> tuple[np.ndarray, np.ndarray]:
    """Return an empty table, and the length of each of its series."""
    return np.full((rows, longest + 1), np.inf, np.float32), np.zeros(rows, np.int64)


@kernel()
def _append(value: float, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    table[row, lengths[row]] = value
    lengths[row] += 1


@kernel()
def _put(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    for i in range(len(values)):
        table[row, i] = values[i]
    lengths[row] = len(values)


@kernel()
def _put_with_extrema(values: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int) -> None:
    """Put a series, its local maxima and its local minima into three rows."""
    _put(values, table, lengths, row)
    series, maxima, minima = table[row], table[row + MAXIMA], table[row + MINIMA]
    highs = lows = 0
    for t in range(len(values) - 2):
        # Extrema come at random, so a branch would be slow: every value is written, and only an extremum is kept.
        before, value, after = series[t], series[t + 1], series[t + 2]
        maxima[highs] = minima[lows] = value
        highs += 1 if (value > before) & (value >= after) else 0
        lows += 1 if (value < before) & (value <= after) else 0
    maxima[highs] = minima[lows] = math.inf
    lengths[row + MAXIMA] = highs
    lengths[row + MINIMA] = lows


@kernel()
def _put_steps(
    values: np.ndarray, times: np.ndarray, table: np.ndarray, lengths: np.ndarray, row: int, with_distances: bool
) -> None:
    """Put into consecutive rows the size of the difference, the slope and the distance between adjacent extrema."""
    previous = -1
    for t in range(1, len(values) - 1):
        before, value, after = values[t - 1], values[t], values[t + 1]
        if (value > before and value >= after) or (value < before and value <= after):
            if previous >= 0:
                step = value - values[previous]
                seconds = times[t] - times[previous]
                _append(abs(step), table, lengths, row)
                _append(step / seconds, table, lengths, row + 1)
                if with_distances:
                    _append(seconds, table, lengths, row + 2)
            previous = t


@kernel()
def _quantile(ranked: np.ndarray, share: float) -> float:
    position = share * (len(ranked) - 1)
    below = int(position)
    above = min(below + 1, len(ranked) - 1)
    return ranked[below] + (position - below) * (ranked[above] - ranked[below])


def _write_statistics(table: np.ndarray, lengths: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> None:
    """Sort the table, and write each row's statistics into `vector`, from that row's column on."""
    table.sort()
    _write_sorted(table, lengths, columns, vector)


@kernel(fastmath={"reassoc"})
def _write_sorted(table: np.ndarray, lengths: np.ndarray, columns: np.ndarray, vector: np.ndarray) -> None:
    for row in range(len(table)):
        count = lengths[row]
        if count == 0:
            continue
        ranked = table[row][:count]
        total = squares = 0.0
        for i in range(count):
            total += ranked[i]
        mean = total / count
        for i in range(count):
            squares += (ranked[i] - mean) ** 2
        lower, upper = _quantile(ranked, 0.25), _quantile(ranked, 0.75)
        out = vector[columns[row] :]
        out[MEAN] = mean
        out[MIN] = ranked[0]
        out[MAX] = ranked[count - 1]
        out[RANGE] = ranked[count - 1] - ranked[0]
        out[STD] = math.sqrt(squares / count)
        out[MEDIAN] = _quantile(ranked, 0.5)
        out[Q1] = lower
        out[Q3] = upper
        out[IQR] = upper - lower
