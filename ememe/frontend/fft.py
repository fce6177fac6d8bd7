"""The Fourier transform of real frames, one frame in each lane."""

import numpy as np

from ememe.kernels import kernel
from ememe.kernels.lanes import Block, Lanes

MAX_SIZE = 512

_ANGLES = 2 * np.pi * np.arange(MAX_SIZE) / MAX_SIZE
_COS = np.cos(_ANGLES).astype(np.float32)
_SIN = np.sin(_ANGLES).astype(np.float32)
_BIT_REVERSED = np.arange(MAX_SIZE // 2).reshape([2] * 8).T.flatten()


@kernel()
def _rotate(real: Lanes, imaginary: Lanes, angle: int) -> tuple[Lanes, Lanes]:
    """Multiply by exp(-2 pi i angle / MAX_SIZE)."""
    return real * _COS[angle] + imaginary * _SIN[angle], imaginary * _COS[angle] - real * _SIN[angle]


@kernel()
def _complex_fft(block: Block, size: int) -> None:
    """Transform in place the size / 2 complex numbers in the pairs of rows, leaving them in bit-reversed order.

    This is decimation in frequency, two stages at a time.
    """
    span = size  # the rows of one transform of this stage
    while span >= 8:
        quarter = span // 4
        angle_step = 2 * MAX_SIZE // span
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
def real_fft(block: Block, size: int, as_power: bool, out: Block) -> None:
    """Write bins 0 to size / 2 of the spectrum of `size` rows: their power, or else their real part.

    `size` is a power of two up to MAX_SIZE. The block is overwritten.
    """
    _complex_fft(block, size)
    half = size // 2
    step = MAX_SIZE // size
    for low in range(half // 2 + 1):
        # A bin and its mirror image give the spectra of the even and of the odd samples, and those give both bins.
        high = half - low
        a = 2 * _BIT_REVERSED[low * step]
        b = 2 * _BIT_REVERSED[high * step % (MAX_SIZE // 2)]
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
