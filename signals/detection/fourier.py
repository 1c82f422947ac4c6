"""Power spectra of Hann-windowed frames, 16 frames at a time.

Each frame takes one lane of a vector, so the textbook FFT is vectorised whole, whatever its size. That is several times
as fast as NumPy's, and kernels can call it.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ..arrays import Complex64Array, Float32Array, Int64Array
from .kernels import State, kernel
from .reductions import fill
from .simd import LANES, PAIRS, Vector, aligned, load, lowest_bit, store, total, transpose
from .source import Source, read

ROW = 2 * LANES  # floats that hold one sample of every frame: all their I, and then all their Q
CACHED_BINS = 256  # rows that fit the first-level cache


@dataclass(frozen=True)
class Fourier(State):
    """Tables and room for every power of two from 32 to `bins`. Each thread needs its own."""

    bins: int
    twiddles: Complex64Array
    reversal: Int64Array  # of the bits of each index
    frames: Complex64Array  # (LANES, bins)
    rows: Float32Array  # (bins, ROW)
    powers: Float32Array  # (bins, LANES)

    @classmethod
    def up_to(cls, bins: int) -> "Fourier":
        return cls(
            bins, *_tables(bins), aligned(LANES * bins, np.complex64), aligned(ROW * bins), aligned(LANES * bins)
        )


@cache
def _tables(bins: int) -> tuple[Complex64Array, Int64Array]:
    bits = bins.bit_length() - 1
    reversal = np.arange(bins).reshape([2] * bits).T.ravel()
    return np.exp(-2j * np.pi * np.arange(bins) / bins).astype(np.complex64), reversal


@kernel
def to_rows(frames: Complex64Array, bins: int, rows: Float32Array) -> None:
    """Shapes: (LANES, bins) -> (bins, ROW)."""
    for index in range(0, bins, PAIRS):
        transpose(frames, index, bins, rows, index * ROW, LANES)


@kernel
def _store_turned(
    rows: Float32Array, place: int, real: Vector, imaginary: Vector, turn: complex | np.complex64
) -> None:
    store(rows, place, real * turn.real - imaginary * turn.imag)
    store(rows, place + LANES, real * turn.imag + imaginary * turn.real)


@kernel
def _butterfly(rows: Float32Array, place: int, apart: int) -> tuple[Vector, ...]:
    """I and Q of the DFT of four rows, in the order 0, 2, 1, 3."""
    a_i, a_q = load(rows, place), load(rows, place + LANES)
    b_i, b_q = load(rows, place + apart), load(rows, place + apart + LANES)
    c_i, c_q = load(rows, place + 2 * apart), load(rows, place + 2 * apart + LANES)
    d_i, d_q = load(rows, place + 3 * apart), load(rows, place + 3 * apart + LANES)
    a_i, a_q, c_i, c_q = a_i + c_i, a_q + c_q, a_i - c_i, a_q - c_q
    b_i, b_q, d_i, d_q = b_i + d_i, b_q + d_q, b_i - d_i, b_q - d_q
    return a_i + b_i, a_q + b_q, a_i - b_i, a_q - b_q, c_i + d_q, c_q - d_i, c_i - d_q, c_q + d_i


@kernel
def _split(rows: Float32Array, first: int, span: int, fourier: Fourier) -> None:
    """Turn the DFT of `span` rows into four of a quarter of the size: radix-4 decimation in frequency."""
    apart, step, twiddles = span // 4 * ROW, fourier.bins >> lowest_bit(span), fourier.twiddles
    for index in range(span // 4):
        place, turn = (first + index) * ROW, index * step
        parts = _butterfly(rows, place, apart)
        store(rows, place, parts[0])
        store(rows, place + LANES, parts[1])
        _store_turned(rows, place + apart, parts[2], parts[3], twiddles[np.uint64(2 * turn)])
        _store_turned(rows, place + 2 * apart, parts[4], parts[5], twiddles[np.uint64(turn)])
        _store_turned(rows, place + 3 * apart, parts[6], parts[7], twiddles[np.uint64(3 * turn)])


@kernel
def transform(rows: Float32Array, bins: int, fourier: Fourier, powers: Float32Array) -> None:
    """The rows have been tapered, and are used up. Shapes: (bins, ROW) -> (bins, LANES)."""
    shrink, piece = lowest_bit(fourier.bins) - lowest_bit(bins), min(bins, CACHED_BINS)
    for start in range(0, bins, piece):  # depth first
        span = bins
        while span > 4:
            for first in range(start + (-start & span - 1), start + piece, span):
                _split(rows, first, span, fourier)
            span //= 4
        for first in range(start, start + piece, span):
            place, target = first * ROW, (fourier.reversal[first] >> shrink) * LANES
            if span == 4:
                parts = _butterfly(rows, place, ROW)
                store(powers, target + bins // 4 * LANES, parts[4] * parts[4] + parts[5] * parts[5])
                store(powers, target + 3 * bins // 4 * LANES, parts[6] * parts[6] + parts[7] * parts[7])
                a_i, a_q, b_i, b_q = parts[0], parts[1], parts[2], parts[3]
            else:
                a_i, a_q = load(rows, place), load(rows, place + LANES)
                b_i, b_q = load(rows, place + ROW), load(rows, place + ROW + LANES)
                a_i, a_q, b_i, b_q = a_i + b_i, a_q + b_q, a_i - b_i, a_q - b_q
            store(powers, target, a_i * a_i + a_q * a_q)
            store(powers, target + bins // 2 * LANES, b_i * b_i + b_q * b_q)


@kernel
def spectra(
    source: Source, starts: Int64Array, length: int, bins: int, shift: float, dc: complex, fourier: Fourier
) -> None:
    """Fill `fourier.powers` from up to 16 frames, padded to `bins`, with the frequency `shift` in the middle."""
    frames, rows = fourier.frames, fourier.rows
    for lane in range(LANES):  # the source is silent before its start
        read(source, starts[lane] if lane < len(starts) else -bins, dc, frames[lane * bins : (lane + 1) * bins])
    to_rows(frames, bins, rows)
    # Under this Hann window, white noise has the same power in a bin as in a sample.
    turn, step = np.sqrt(2 / 3 / length) + 0j, -np.exp(-2j * np.pi * shift)
    wave, wave_step = np.exp(1j * np.pi / length), np.exp(2j * np.pi / length)
    for index in range(bins):
        place, weight = index * ROW, turn * (1 - wave.real if index < length else 0.0)
        _store_turned(rows, place, load(rows, place), load(rows, place + LANES), np.complex64(weight))
        turn, wave = turn * step, wave * wave_step
    transform(rows, bins, fourier, fourier.powers)


@kernel
def mean_spectrum(
    source: Source, starts: Int64Array, shift: float, dc: complex, fourier: Fourier, spectrum: Float32Array
) -> None:
    fill(spectrum, 0.0)
    for first in range(0, len(starts), LANES):
        spectra(source, starts[first:], len(spectrum), len(spectrum), shift, dc, fourier)
        for index in range(len(spectrum)):
            spectrum[index] += total(load(fourier.powers, index * LANES)) * (1 / len(starts))
