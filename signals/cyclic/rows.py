"""Batched steps in which every row has its own shift, frequency or range. Frequencies are in cycles per sample."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft

from ..arrays import Complex64Array, Float32Array, FloatArray, IntArray
from .compiled import compiled

fft: Any = scipy.fft  # quicker than NumPy's in single precision; its dispatchers carry no types
TABLE = 64  # samples of an oscillator, which is turned for each use


class Line(NamedTuple):
    """The strongest spectral line in a range of each row."""

    frequency: FloatArray
    height: FloatArray


def wrapped(frequency: Any) -> Any:
    return (frequency + 0.5) % 1 - 0.5


def rolled(rows: np.ndarray, shifts: IntArray) -> np.ndarray:
    """Row r becomes rows[r, n + shifts[r]], circularly."""
    result = np.empty_like(rows)
    for row, into, shift in zip(rows, result, (shifts % rows.shape[1]).tolist(), strict=True):
        np.concatenate((row[shift:], row[:shift]), out=into)
    return result


def power(samples: np.ndarray) -> Float32Array:
    """|x|^2 in one compiled pass. `arrays.power` takes two, but serves processes that do without Numba."""
    parts = np.ascontiguousarray(samples, np.complex64).view(np.float32)
    return _squares(parts.reshape(-1)).reshape(samples.shape)


@compiled
def _squares(parts: Float32Array) -> Float32Array:
    result = np.empty(len(parts) // 2, np.float32)
    for index in range(len(result)):
        result[index] = parts[2 * index] * parts[2 * index] + parts[2 * index + 1] * parts[2 * index + 1]
    return result


@compiled
def _tables(frequencies: FloatArray, length: int) -> tuple[Complex64Array, Complex64Array]:
    """exp(2 pi j f n) at every TABLE-th n, and at the first TABLE."""
    coarse = np.empty((len(frequencies), (length + TABLE - 1) // TABLE), np.complex64)
    fine = np.empty((len(frequencies), TABLE), np.complex64)
    for row in range(len(frequencies)):
        step, leap, turn = np.exp(2j * np.pi * frequencies[row]), 1 + 0j, 1 + 0j
        for index in range(TABLE):
            fine[row, index] = leap
            leap *= step
        for index in range(coarse.shape[1]):
            coarse[row, index] = turn
            turn *= leap
    return coarse, fine


def phasors(frequencies: FloatArray, length: int) -> Complex64Array:
    """exp(2 pi j f n) from two short tables. Shapes: (rows,) -> (rows, length)."""
    coarse, fine = _tables(np.array(frequencies, float), length)
    return (coarse[:, :, None] * fine[:, None]).reshape(len(frequencies), -1)[:, :length]


def transform_at(rows: np.ndarray, frequencies: FloatArray) -> Complex64Array:
    """Sum of x[n] exp(-2 pi j f n). Shapes: (rows, a multiple of TABLE), (rows,) -> (rows,)."""
    coarse, fine = _tables(-np.array(frequencies, float), rows.shape[1])
    blocks = rows.reshape(len(rows), -1, TABLE)
    if np.iscomplexobj(rows):
        return ((blocks @ fine[:, :, None])[:, :, 0] * coarse).sum(axis=1)
    sums = blocks.astype(np.float32, copy=False) @ fine.view(np.float32).reshape(len(rows), TABLE, 2)
    return (sums.view(np.complex64)[:, :, 0] * coarse).sum(axis=1)


def interpolated(table: np.ndarray, positions: FloatArray) -> np.ndarray:
    """Each row's values at fractional positions, linearly. Shapes: (rows, n), (rows, m) -> (rows, m)."""
    positions = positions.clip(0, table.shape[1] - 1.001)
    below = positions.astype(np.intp)
    share = (positions - below).astype(np.float32)
    below += np.arange(0, table.size, table.shape[1])[:, None]
    first = table.take(below)
    return first + share * (table.take(below + 1) - first)


def centred_spectrum(rows: np.ndarray) -> Float32Array:
    """Power from -0.5 to 0.5, zero-padded so that a line between two bins loses little."""
    padded = np.zeros((len(rows), 2 * rows.shape[1]), np.complex64)
    np.multiply(rows, 1 - 2 * (np.arange(rows.shape[1]) % 2).astype(np.complex64), out=padded[:, : rows.shape[1]])
    return power(fft.fft(padded, overwrite_x=True))


def strongest(spectra: Float32Array, low: Any, high: Any, first: float = -0.5, span: float = 1.0) -> Line:
    """The peak between `low` and `high`, by a parabola. The columns of `spectra` cover `span` from `first`."""
    step, each = span / spectra.shape[1], np.ones(len(spectra))
    places, heights = _peaks(
        np.ascontiguousarray(spectra, np.float32), each * (low - first) / step, each * (high - first) / step
    )
    return Line(first + places * step, heights)


@compiled
def _peaks(spectra: Float32Array, starts: FloatArray, stops: FloatArray) -> tuple[FloatArray, FloatArray]:
    places, heights, last = np.empty(len(spectra)), np.empty(len(spectra)), spectra.shape[1] - 2
    for row in range(len(spectra)):
        values = spectra[row]
        peak = min(max(int(starts[row]), 1), last)
        best = values[peak]
        for index in range(np.uint64(peak), np.uint64(min(max(int(np.ceil(stops[row])), 1), last) + 1)):
            if values[index] > best:
                peak, best = np.int64(index), values[index]
        before, top, after = np.sqrt(values[peak - 1]), np.sqrt(best), np.sqrt(values[peak + 1])
        curve = 4 * top - 2 * before - 2 * after
        offset = min(max((after - before) / curve, -0.5), 0.5) if curve else 0.0
        places[row], heights[row] = peak + offset, (top + (after - before) * offset / 4) ** 2
    return places, heights


def over_background(spectra: Float32Array, reach: IntArray) -> Float32Array:
    """Each bin over the mean of its row's neighbourhood, so that noise alone is exponential with a mean of 1.

    The neighbourhood is `reach` bins each way, and strong lines are capped so that they do not hide themselves.
    """
    cell = 16
    cells = spectra.reshape(len(spectra), -1, cell) @ np.full(cell, 1 / cell, np.float32)
    half = np.maximum(reach / cell, 2)
    level = np.exp(moving_mean(np.log(cells + 1e-20), half))
    level = moving_mean(np.minimum(cells, 2.5 * level), half)
    return np.multiply(spectra, np.repeat(1 / (level + np.float32(1e-20)), cell, axis=1), dtype=np.float32)


@compiled
def moving_mean(rows: Float32Array, half: FloatArray) -> Float32Array:
    """Over `half` entries each way, which may be fractional and is shaped (rows,)."""
    count = rows.shape[1]
    totals, means = np.zeros(count + 2), np.empty(rows.shape, np.float32)
    for row in range(len(rows)):
        for index in range(count):
            totals[index + 1] = totals[index] + rows[row, index]
        for index in range(count):
            low, high = max(index + 0.5 - half[row], 0), min(index + 0.5 + half[row], count)
            left, right = int(low), int(high)
            before = totals[left] + (low - left) * (totals[left + 1] - totals[left])
            until = totals[right] + (high - right) * (totals[right + 1] - totals[right])
            means[row, index] = (until - before) / (high - low)
    return means
