"""Short-time spectra and mel cepstra, and Kaldi's MFCCs."""

import math
from functools import cache

import numpy as np

from ememe.audio import RATE
from ememe.frontend.clips import Clips, FrameIndex
from ememe.frontend.fft import real_fft
from ememe.frontend.frames import read_frames, write_rows
from ememe.kernels import kernel
from ememe.kernels.lanes import LANES, Block, Lanes, full, log, maximum, new_block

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


def kaldi_mfcc(clips: Clips) -> tuple[np.ndarray, FrameIndex]:
    """Compute what `compute-mfcc-feats --dither=0` gives: log energy and 12 coefficients."""
    if "mfcc" not in clips.analyses:
        index = clips.frame_index(WINDOW)
        frames = np.empty((len(index.offsets), CEPSTRA), np.float32)
        _kaldi_frames(clips.signal, index.offsets, *mel_tables(bands=23, low_hz=20.0), frames)
        clips.analyses["mfcc"] = frames, index
    return clips.analyses["mfcc"]
