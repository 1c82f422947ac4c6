"""Batched steps in which every row has its own shift, frequency or range. Frequencies are in cycles per sample."""

from typing import Any, NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view

from ..arrays import Complex64Array, Float32Array, FloatArray, IntArray, power

fft: Any = scipy.fft  # quicker than NumPy's in single precision; its dispatchers carry no types


class Line(NamedTuple):
    """The strongest spectral line in a range of each row."""

    frequency: FloatArray
    height: FloatArray


def wrapped(frequency: Any) -> Any:
    return (frequency + 0.5) % 1 - 0.5


def rolled(rows: np.ndarray, shifts: IntArray) -> np.ndarray:
    """Row r becomes rows[r, n + shifts[r]], circularly."""
    length = rows.shape[1]
    return sliding_window_view(np.hstack([rows, rows]), length, axis=1)[np.arange(len(rows)), shifts % length]


def phasors(frequencies: FloatArray, length: int) -> Complex64Array:
    """exp(2 pi j f n) from two short tables. Shapes: (rows,) -> (rows, length)."""
    coarse, fine = (
        np.exp(2j * np.pi * frequencies[:, None] * steps).astype(np.complex64)
        for steps in (np.arange(0, length, 64), np.arange(64))
    )
    return (coarse[:, :, None] * fine[:, None]).reshape(len(frequencies), -1)[:, :length]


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
    return power(fft.fftshift(fft.fft(rows, 2 * rows.shape[1]), axes=1))


def strongest(spectra: Float32Array, low: Any, high: Any, first: float = -0.5, span: float = 1.0) -> Line:
    """The peak between `low` and `high`, by a parabola. The columns of `spectra` cover `span` from `first`."""
    count, step = spectra.shape[1], span / spectra.shape[1]
    start, stop = (((np.reshape(edge, (-1, 1)) - first) / step).astype(np.float32) for edge in (low, high))
    left, right = int(np.clip(start.min(), 1, count - 2)), int(np.clip(stop.max() + 2, 2, count - 1))
    index = np.arange(left, max(right, left + 1), dtype=np.float32)
    peaks = left + (spectra[:, left : left + len(index)] * ((index > start - 1) & (index < stop + 1))).argmax(axis=1)
    before, top, after = np.sqrt(np.take_along_axis(spectra, peaks[:, None] + np.arange(-1, 2), axis=1)).T.astype(float)
    offset = ((after - before) / (4 * top - 2 * before - 2 * after + 1e-20)).clip(-0.5, 0.5)
    return Line(first + (peaks + offset) * step, (top + (after - before) * offset / 4) ** 2)


def over_background(spectra: Float32Array, reach: IntArray) -> Float32Array:
    """Each bin over the mean of its row's neighbourhood, so that noise alone is exponential with a mean of 1.

    The neighbourhood is `reach` bins each way, and strong lines are capped so that they do not hide themselves.
    """
    cell = 16
    cells = spectra.reshape(len(spectra), -1, cell) @ np.full(cell, 1 / cell, np.float32)
    half = np.maximum(reach[:, None] / cell, 2)
    level = np.exp(moving_mean(np.log(cells + 1e-20), half))
    level = moving_mean(np.minimum(cells, 2.5 * level), half).astype(np.float32)
    return np.divide(spectra.reshape(len(spectra), -1, cell), level[:, :, None] + 1e-20).reshape(spectra.shape)


def moving_mean(rows: FloatArray, half: FloatArray) -> FloatArray:
    """Over `half` entries each way, which may be fractional and is shaped (rows, 1)."""
    totals = np.zeros((len(rows), rows.shape[1] + 2))
    np.cumsum(rows, axis=1, out=totals[:, 1:-1])
    middle = np.arange(rows.shape[1]) + 0.5
    low, high = np.maximum(middle - half, 0), np.minimum(middle + half, rows.shape[1])
    return (interpolated(totals, high) - interpolated(totals, low)) / (high - low)
