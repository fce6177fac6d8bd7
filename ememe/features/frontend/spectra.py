"""Short-time spectra and mel cepstra, with one frame in each lane, and Kaldi's MFCCs."""

import math
from functools import cache

import numpy as np

from ememe.audio import RATE
from ememe.features.clips import Clips, FrameIndex
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, gather, log, maximum, new_block

# Moving frames into lanes, and their values back into the rows of an array.


@kernel()
def read_frames(signal: np.ndarray, starts: np.ndarray, length: int, block: Block) -> Lanes:
    """Put the frame at each start into a lane, and return their means. `length` is a multiple of LANES."""
    total = full(0)
    for first in range(0, length, LANES):
        gather(signal, starts, first, block)
        part = full(0)  # summing in parts rounds less
        for i in range(first, first + LANES):
            part += block[i]
        total += part
    return total / length


@kernel()
def write_rows(columns: Block, first: int, out: np.ndarray) -> None:
    """Copy each lane into a row of `out`, from row `first` on and as far as there are rows."""
    for column in range(out.shape[1]):
        values = columns[column]
        for lane in range(min(LANES, len(out) - first)):
            out[first + lane, column] = values[lane]


# The Fourier transform of real frames.

MAX_FFT_SIZE = 512

_ANGLES = 2 * np.pi * np.arange(MAX_FFT_SIZE) / MAX_FFT_SIZE
_COS = np.cos(_ANGLES).astype(np.float32)
_SIN = np.sin(_ANGLES).astype(np.float32)
_BIT_REVERSED = np.arange(MAX_FFT_SIZE // 2).reshape([2] * 8).T.flatten()


@kernel()
def real_fft(block: Block, size: int, as_power: bool, out: Block) -> None:
    """Write bins 0 to size / 2 of the spectrum of `size` rows: their power, or else their real part.

    `size` is a power of two up to MAX_FFT_SIZE. The block is overwritten.
    """
    _complex_fft(block, size)
    half = size // 2
    step = MAX_FFT_SIZE // size
    for low in range(half // 2 + 1):
        # A bin and its mirror image give the spectra of the even and of the odd samples, and those give both bins.
        high = half - low
        a = 2 * _BIT_REVERSED[low * step]
        b = 2 * _BIT_REVERSED[high * step % (MAX_FFT_SIZE // 2)]
        even_real = (block[a] + block[b]) * 0.5
        even_imaginary = (block[a + 1] - block[b + 1]) * 0.5
        odd_real, odd_imaginary = _rotate((block[a + 1] + block[b + 1]) * 0.5, (block[b] - block[a]) * 0.5, low * step)
        low_real, high_real = even_real + odd_real, even_real - odd_real
        if as_power:
            low_imaginary, high_imaginary = odd_imaginary + even_imaginary, odd_imaginary - even_imaginary
            out[low] = low_real * low_real + low_imaginary * low_imaginary
            out[high] = high_real * high_real + high_imaginary * high_imaginary
        else:
            out[low], out[high] = low_real, high_real


@kernel()
def _complex_fft(block: Block, size: int) -> None:
    """Transform in place the size / 2 complex numbers in the pairs of rows, leaving them in bit-reversed order.

    This is decimation in frequency, two stages at a time.
    """
    span = size  # the rows of one transform of this stage
    while span >= 8:
        quarter = span // 4
        angle_step = 2 * MAX_FFT_SIZE // span
        for position in range(quarter // 2):
            angle = position * angle_step
            a = 2 * position
            while a < size:
                b = a + quarter
                c = b + quarter
                d = c + quarter
                even_sum = block[a] + block[c], block[a + 1] + block[c + 1]
                even_difference = block[a] - block[c], block[a + 1] - block[c + 1]
                odd_sum = block[b] + block[d], block[b + 1] + block[d + 1]
                odd_difference = block[b] - block[d], block[b + 1] - block[d + 1]
                block[a], block[a + 1] = even_sum[0] + odd_sum[0], even_sum[1] + odd_sum[1]
                block[b], block[b + 1] = _rotate(even_sum[0] - odd_sum[0], even_sum[1] - odd_sum[1], 2 * angle)
                block[c], block[c + 1] = _rotate(
                    even_difference[0] + odd_difference[1], even_difference[1] - odd_difference[0], angle
                )
                block[d], block[d + 1] = _rotate(
                    even_difference[0] - odd_difference[1], even_difference[1] + odd_difference[0], 3 * angle
                )
                a += span
        span = quarter
    if span == 4:  # an odd number of stages leaves one
        for a in range(0, size, 4):
            block[a], block[a + 2] = block[a] + block[a + 2], block[a] - block[a + 2]
            block[a + 1], block[a + 3] = block[a + 1] + block[a + 3], block[a + 1] - block[a + 3]


@kernel()
def _rotate(real: Lanes, imaginary: Lanes, angle: int) -> tuple[Lanes, Lanes]:
    """Multiply by exp(-2 pi i angle / MAX_FFT_SIZE)."""
    return real * _COS[angle] + imaginary * _SIN[angle], imaginary * _COS[angle] - real * _SIN[angle]


# Spectra and cepstra of 25 ms windows.

WINDOW = 400
FFT_SIZE = 512
BINS = FFT_SIZE // 2 + 1
CEPSTRA = 13  # coefficients 0 to 12
PRE_EMPHASIS = np.float32(0.97)
LIFTER = 22
FLOOR = float(np.finfo(np.float32).eps)
PCM_SCALE = 32768.0  # Kaldi and HTK work on 16-bit values

_POVEY = (np.hanning(WINDOW) ** 0.85 * PCM_SCALE).astype(np.float32)


@kernel()
def power_spectrum(block: Block, mean: Lanes, taper: np.ndarray, power: Block) -> tuple[Lanes, Lanes]:
    """Centre, pre-emphasise and taper the frames in a block of FFT_SIZE rows, and write their power spectra.

    Return the frames' energies once centred, and once tapered.
    """
    centred_energy = full(0)
    tapered_energy = full(0)
    previous = block[0] - mean
    for i in range(WINDOW):
        centred = block[i] - mean
        tapered = (centred - previous * PRE_EMPHASIS) * taper[i]
        centred_energy += centred * centred
        tapered_energy += tapered * tapered
        block[i] = tapered
        previous = centred
    for i in range(WINDOW, FFT_SIZE):
        block[i] = full(0)
    real_fft(block, FFT_SIZE, True, power)
    return centred_energy, tapered_energy


@cache
def mel_tables(bands: int, low_hz: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return Kaldi's triangular filters, the first bin and the end of each, and the liftered cosine transform."""
    lowest, highest = (1127 * math.log(1 + hz / 700) for hz in (low_hz, RATE / 2))
    corners = lowest + np.arange(bands + 2, dtype=np.float32) * ((highest - lowest) / (bands + 1))
    left, centre, right = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    bin_hz = np.arange(BINS - 1, dtype=np.float32) * (RATE / FFT_SIZE)
    bin_mel = 1127 * np.log(1 + bin_hz / 700, dtype=float).astype(np.float32)  # float32's log differs by processor
    filters = np.minimum((bin_mel - left) / (centre - left), (right - bin_mel) / (right - centre)).clip(min=0)
    extents = np.searchsorted(bin_mel, np.hstack([left, right]))

    order = np.arange(CEPSTRA, dtype=np.float32)[:, None]
    angles = np.pi / bands * (np.arange(bands, dtype=np.float32) + 0.5) * order
    cosines = math.sqrt(2 / bands) * np.cos(angles, dtype=float)
    cosines[0] /= math.sqrt(2)
    lifter = 1 + LIFTER / 2 * np.sin(np.pi * order / LIFTER, dtype=float)
    return filters, extents, (cosines * lifter).astype(np.float32)


@kernel()
def mel_cepstra(spectrum: Block, filters: np.ndarray, extents: np.ndarray, cosines: np.ndarray, out: Block) -> None:
    """Write the CEPSTRA coefficients of a spectrum, given the `mel_tables`."""
    bands = len(filters)
    energies = new_block(bands)
    for band in range(bands):
        energy = full(0)
        for i in range(extents[band, 0], extents[band, 1]):
            energy += spectrum[i] * filters[band, i]
        energies[band] = log(maximum(energy, FLOOR))
    for order in range(CEPSTRA):
        coefficient = full(0)
        for band in range(bands):
            coefficient += energies[band] * cosines[order, band]
        out[order] = coefficient


def kaldi_mfcc(clips: Clips) -> tuple[np.ndarray, FrameIndex]:
    """Compute what `compute-mfcc-feats --dither=0` gives: log energy and 12 coefficients."""
    if "mfcc" not in clips.analyses:
        index = clips.frame_index(WINDOW)
        frames = np.empty((len(index.offsets), CEPSTRA), np.float32)
        _kaldi_frames(clips.signal, index.offsets, *mel_tables(bands=23, low_hz=20.0), frames)
        clips.analyses["mfcc"] = frames, index
    return clips.analyses["mfcc"]


@kernel()
def _kaldi_frames(
    signal: np.ndarray,
    offsets: np.ndarray,
    filters: np.ndarray,
    extents: np.ndarray,
    cosines: np.ndarray,
    out: np.ndarray,
) -> None:
    block = new_block(FFT_SIZE)
    power = new_block(BINS)
    cepstra = new_block(CEPSTRA)
    for first in range(0, len(offsets), LANES):
        mean = read_frames(signal, offsets[first:], WINDOW, block)
        energy, _ = power_spectrum(block, mean, _POVEY, power)
        mel_cepstra(power, filters, extents, cosines, cepstra)
        cepstra[0] = log(maximum(energy * (PCM_SCALE * PCM_SCALE), FLOOR))
        write_rows(cepstra, first, out)
