"""Hann-windowed frames that do not overlap, with the receiver's DC offset taken out."""

from dataclasses import dataclass
from math import log2

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .fourier import ROW, Fourier, to_rows, transform
from .kernels import State, entry
from .simd import LANES, aligned, load, scratch, splat, store, total, where_above

FRAME_S = 250e-6  # to the nearest power of two in samples, so a bin is about 4 kHz
MAX_BINS = 1 << 15
BLOCK_FRAMES = 32  # everything is decided block by block, counted from the first sample, so chunking changes nothing


@dataclass(frozen=True)
class Grid:
    """The cells of a spectrogram. Bin `bins // 2` is the centre of the band."""

    rate_hz: float
    bins: int  # and samples in a frame

    @classmethod
    def at(cls, rate_hz: float) -> "Grid":
        return cls(rate_hz, min(1 << max(round(log2(rate_hz * FRAME_S)), 5), MAX_BINS))

    @property
    def block(self) -> int:
        """Samples in a block."""
        return self.bins * BLOCK_FRAMES

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.bins

    def frames(self, seconds: float) -> int:
        return round(seconds * self.bin_hz)


@dataclass(frozen=True)
class Spectrogram(State):
    fourier: Fourier
    taper: Float32Array
    rows: Float32Array  # (2, bins, ROW): a block is two vectors of frames
    powers: Float32Array  # (2, bins, LANES)
    dc: Complex64Array  # (1,): that of the latest block

    @classmethod
    def of(cls, grid: Grid) -> "Spectrogram":
        """Under its taper white noise has the same power in a bin as in a sample, and 0 Hz moves to the middle."""
        index = np.arange(grid.bins)
        taper = np.sqrt(8 / 3 / grid.bins) * np.sin(np.pi * (index + 0.5) / grid.bins) ** 2 * (-1.0) ** index
        rows, powers = aligned(2 * grid.block), aligned(grid.block)
        return cls(Fourier.up_to(grid.bins), taper.astype(np.float32), rows, powers, np.zeros(1, np.complex64))


@entry
def block_powers(spectrogram: Spectrogram, samples: Complex64Array, powers: Float32Array) -> float:
    """Fill in a block's cells, and return its mean power. Shapes: (samples,) -> (2, bins, LANES).

    DC is measured only in blocks whose frames' means vary no more than noise would make them, since otherwise
    a transmitter is at the centre of the band. It is averaged over blocks, unless it has jumped.
    """
    fourier, heard = spectrogram.fourier, scratch(BLOCK_FRAMES, np.float32)
    bins, mean, mean_square, power = fourier.bins, 0j, 0.0, 0.0
    for first in range(0, BLOCK_FRAMES, LANES):
        rows, real, imaginary = spectrogram.rows[2 * first * bins :], splat(0), splat(0)
        real_squares, imaginary_squares = splat(0), splat(0)
        to_rows(samples[first * bins :], bins, rows)
        for place in range(0, bins * ROW, ROW):
            i, q = load(rows, place), load(rows, place + LANES)
            real, imaginary = real + i, imaginary + q
            real_squares, imaginary_squares = real_squares + i * i, imaginary_squares + q * q
        real, imaginary, squares = real * (1 / bins), imaginary * (1 / bins), real_squares + imaginary_squares
        store(heard, first, where_above(squares, 0, 1, 0))  # zeros in place of lost samples have no DC
        mean += complex(total(real), total(imaginary)) / BLOCK_FRAMES
        mean_square += total(real * real + imaginary * imaginary) / BLOCK_FRAMES
        power += total(squares) / (bins * BLOCK_FRAMES)

    offset, scatter = np.complex128(spectrogram.dc[0]), mean_square - abs(mean) ** 2
    if scatter <= 3 * (power - mean_square) / bins + 1e-6 * mean_square:
        spectrogram.dc[0] = offset + (mean - offset) * (1 if abs(mean - offset) ** 2 > scatter / 4 else 1 / 8)

    for first in range(0, BLOCK_FRAMES, LANES):
        rows = spectrogram.rows[2 * first * bins :]
        real, imaginary = load(heard, first) * spectrogram.dc[0].real, load(heard, first) * spectrogram.dc[0].imag
        for index in range(bins):
            place, weight = index * ROW, spectrogram.taper[index]
            store(rows, place, (load(rows, place) - real) * weight)
            store(rows, place + LANES, (load(rows, place + LANES) - imaginary) * weight)
        transform(rows, bins, fourier, powers[first * bins :])
    return power
