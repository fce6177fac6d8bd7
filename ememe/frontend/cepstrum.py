"""Short-time spectra and mel cepstra of a block of frames."""

from collections.abc import Iterator
from functools import cache

import numpy as np
import torch
from torch.nn.functional import pad
from torchaudio.compliance.kaldi import get_mel_banks
from torchaudio.functional import create_dct

from ememe.audio import RATE
from ememe.frontend.clips import Clips, FrameIndex
from ememe.kernels import kernel
from ememe.pretrained.device import device, on_device, on_host

WINDOW = 400
FFT_SIZE = 512
BLOCK = 1024  # frames at a time: enough to outweigh torch's cost per call, and still within the processor's cache
BLOCK_STEP = 64  # blocks are whole tiles of the matrix kernels, so a frame rounds alike wherever it lies
PRE_EMPHASIS = np.float32(0.97)
LIFTER = 22
FLOOR = float(np.finfo(np.float32).eps)
PCM_SCALE = 32768.0  # Kaldi and HTK work on 16-bit values


def blocks(count: int) -> Iterator[tuple[slice, int]]:
    """Slices of `count` frames, each with the number of rows to compute for it."""
    for start in range(0, count, BLOCK):
        rows = min(BLOCK, count - start)
        yield slice(start, start + rows), -(-rows // BLOCK_STEP) * BLOCK_STEP


@kernel(fastmath={"reassoc", "contract"})
def cut_windows(signal: np.ndarray, offsets: np.ndarray, taper: np.ndarray, block: np.ndarray) -> np.ndarray:
    """Fill `block` with centred, pre-emphasised, tapered frames. Returns each frame's energy before and after."""
    energies = np.empty((len(offsets), 2), np.float32)
    for row, offset in enumerate(offsets):
        frame, out = signal[offset : offset + WINDOW], block[row]
        mean = before = after = np.float32(0)
        for i in range(WINDOW):
            mean += frame[i]
        mean /= np.float32(WINDOW)
        for i in range(WINDOW):
            before += (frame[i] - mean) * (frame[i] - mean)
        out[0] = (frame[0] - mean) * (np.float32(1) - PRE_EMPHASIS) * taper[0]
        for i in range(WINDOW - 1):
            out[i + 1] = (frame[i + 1] - mean - PRE_EMPHASIS * (frame[i] - mean)) * taper[i + 1]
        for i in range(WINDOW):
            after += out[i] * out[i]
        energies[row, 0], energies[row, 1] = before, after
    return energies


def power_spectrum(block: np.ndarray) -> torch.Tensor:
    squares = torch.view_as_real(torch.fft.rfft(on_device(block))).square_()
    return squares[..., 0] + squares[..., 1]


@cache
def _mel_matrices(bands: int, low_hz: float) -> tuple[torch.Tensor, torch.Tensor]:
    filters = get_mel_banks(bands, FFT_SIZE, RATE, low_hz, 0.0, 100.0, -500.0, 1.0)[0]
    lifter = 1 + LIFTER / 2 * torch.sin(torch.pi * torch.arange(13) / LIFTER)
    dct = create_dct(13, bands, "ortho") * lifter
    empty = (0, 0, 0, -bands % 8)  # the product is nearly twice as fast with whole vectors of bands
    return pad(filters, empty).T.contiguous().to(device()), pad(dct, empty).contiguous().to(device())


def mel_cepstra(spectrum: torch.Tensor, bands: int, low_hz: float) -> np.ndarray:
    """Coefficients 0 to 12."""
    filters, dct = _mel_matrices(bands, low_hz)
    return on_host((spectrum[:, :-1] @ filters).clamp_min_(FLOOR).log_() @ dct)


_POVEY = (np.hanning(WINDOW) ** 0.85 * PCM_SCALE).astype(np.float32)


def kaldi_mfcc(clips: Clips) -> tuple[np.ndarray, FrameIndex]:
    """What `compute-mfcc-feats --dither=0` gives: log energy and 12 coefficients."""
    if "mfcc" not in clips.analyses:
        index = clips.frame_index(WINDOW)
        frames = np.empty((len(index.offsets), 13), np.float32)
        block = np.zeros((next(blocks(len(frames)))[1], FFT_SIZE), np.float32)
        for part, rows in blocks(len(frames)):
            energies = cut_windows(clips.signal, index.offsets[part], _POVEY, block)
            frames[part] = mel_cepstra(power_spectrum(block[:rows]), 23, 20.0)[: len(energies)]
            frames[part, 0] = np.log(np.maximum(energies[:, 0] * PCM_SCALE**2, FLOOR))
        clips.analyses["mfcc"] = frames, index
    return clips.analyses["mfcc"]
