"""Hann-windowed frames that do not overlap, with the receiver's DC offset taken out."""

from dataclasses import dataclass
from functools import cache
from math import log2
from typing import cast

import numpy as np

from ..arrays import Complex64Array, Float32Array
from ..errors import InputError
from .compiled import compiled

FRAME_S = 250e-6  # to the nearest power of two in samples, so a bin is about 4 kHz
BLOCK_FRAMES = 32  # everything is decided block by block, counted from the first sample, so chunking changes nothing
MAX_AMPLITUDE = 1e12  # keeps squares inside float32


@dataclass(frozen=True)
class Grid:
    """The cells of a spectrogram. Bin `bins // 2` is the centre of the band."""

    rate_hz: float
    bins: int  # and samples in a frame

    @classmethod
    def at(cls, rate_hz: float) -> "Grid":
        return cls(rate_hz, 1 << min(max(round(log2(rate_hz * FRAME_S)), 5), 15))

    @property
    def block(self) -> int:
        """Samples in a block."""
        return self.bins * BLOCK_FRAMES

    @property
    def bin_hz(self) -> float:
        return self.rate_hz / self.bins

    def frames(self, seconds: float) -> int:
        return round(seconds * self.bin_hz)

    def offset_hz(self, position: float) -> float:
        """The frequency at a position among the bins."""
        return (position - self.bins // 2) * self.bin_hz


@cache
def taper(length: int) -> Float32Array:
    """A Hann window of unit mean power, whose alternating sign moves 0 Hz to the middle of its FFT."""
    index = np.arange(length)
    return (np.sqrt(8 / 3) * np.sin(np.pi * (index + 0.5) / length) ** 2 * (-1.0) ** index).astype(np.float32)


def spectra_of(tapered: Complex64Array) -> Complex64Array:
    """Transform each row in place, scaled so that white noise has the same power in a bin as in a sample."""
    np.fft.fft(tapered, norm="ortho", out=cast(np.ndarray, tapered))  # with no norm, NumPy works in double precision
    return tapered


class Spectrogram:
    def __init__(self, grid: Grid) -> None:
        self._bins = grid.bins
        self._taper = taper(grid.bins).repeat(2)
        self._dc = 0j

    def transform(self, samples: Complex64Array) -> tuple[Complex64Array, Complex64Array]:
        """The spectra of whole blocks, and each block's DC. Shapes: (samples,) -> (frames, bins), (blocks,)."""
        frames = samples.view(np.float32).reshape(-1, 2 * self._bins)
        tapered, dc = np.empty_like(frames), np.empty(len(frames) // BLOCK_FRAMES, np.complex64)
        if not _taper_blocks(frames, self._taper, self._dc, dc, tapered) < MAX_AMPLITUDE**2:
            raise InputError("the samples hold NaN, infinite or absurdly large values; is the sample format right?")
        self._dc = complex(dc[-1])
        return spectra_of(tapered.view(np.complex64)), dc


@compiled
def _taper_blocks(
    frames: Float32Array, window: Float32Array, offset: complex, dc: Complex64Array, tapered: Float32Array
) -> float:
    """Fill `dc` and `tapered`, whose rows interleave I and Q. Returns the sum of the blocks' mean powers.

    DC is measured only in blocks whose frames' means vary no more than noise would make them, since otherwise
    a transmitter is at the centre of the band. It is averaged over blocks, unless it has jumped.
    """
    width = frames.shape[1]
    signs, pattern = np.ones(width, np.float32), np.empty(width, np.float32)
    signs[1::2] = -1
    total, heard = 0.0, np.empty(BLOCK_FRAMES, np.float32)
    for block in range(len(dc)):
        mean, mean_square, power = 0j, 0.0, 0.0
        for frame in range(block * BLOCK_FRAMES, (block + 1) * BLOCK_FRAMES):
            both = difference = squares = np.float32(0)
            for index in range(width):
                value = frames[frame, index]
                both += value
                difference += value * signs[index]
                squares += value * value
            heard[frame % BLOCK_FRAMES] = squares > 0  # zeros in place of lost samples have no DC
            frame_mean = complex(both + difference, both - difference) / width
            mean += frame_mean / BLOCK_FRAMES
            mean_square += (frame_mean.real**2 + frame_mean.imag**2) / BLOCK_FRAMES
            power += 2 * squares / (width * BLOCK_FRAMES)
        total += power
        scatter = mean_square - abs(mean) ** 2
        if scatter <= 3 * (power - mean_square) / (width // 2) + 1e-6 * mean_square:
            offset += (mean - offset) * (1 if abs(mean - offset) ** 2 > scatter / 4 else 1 / 8)
        dc[block] = offset
        offset = complex(dc[block])
        for index in range(width // 2):
            pattern[2 * index], pattern[2 * index + 1] = offset.real, offset.imag
        for frame in range(block * BLOCK_FRAMES, (block + 1) * BLOCK_FRAMES):
            share = heard[frame % BLOCK_FRAMES]
            for index in range(width):
                tapered[frame, index] = (frames[frame, index] - share * pattern[index]) * window[index]
    return total
