"""Array types, and the index arithmetic that batches ragged data."""

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

Complex64Array = NDArray[np.complex64]
Float32Array = NDArray[np.float32]
Float64Array = NDArray[np.float64]
FloatArray = NDArray[np.floating]
IntArray = NDArray[np.integer]
Int64Array = NDArray[np.int64]
BoolArray = NDArray[np.bool_]
ByteArray = NDArray[np.uint8]

TINY = 1e-30
MAX_AMPLITUDE = 1e12  # keeps squares inside float32
NOT_FINITE = "the samples hold NaN, infinite or absurdly large values; is the sample format right?"


def require_finite(samples: Complex64Array) -> None:
    # The first test is far quicker, but a long stream of large values can fail it innocently.
    if not np.vdot(samples, samples).real < MAX_AMPLITUDE**2 and not np.abs(samples).max() < MAX_AMPLITUDE:
        raise InputError(NOT_FINITE)


def power(samples: np.ndarray) -> Float32Array:
    return np.square(np.abs(samples))  # vectorised, unlike arithmetic on the strided parts


def decibels(ratio: FloatArray) -> FloatArray:
    return 10 * np.log10(np.clip(ratio, 1e-10, 1e10))


def runs(indices: IntArray, bridge: int = 0) -> tuple[IntArray, IntArray]:
    """Split sorted indices wherever more than `bridge` are missing. Returns slices into `indices`, as (from, to)."""
    if not len(indices):
        return indices, indices
    breaks = np.ones(len(indices) + 1, bool)
    np.greater(indices[1:] - indices[:-1], bridge + 1, out=breaks[1:-1])
    (edges,) = breaks.nonzero()
    return edges[:-1], edges[1:]


def slices(samples: Complex64Array, starts: IntArray, length: int) -> Complex64Array:
    """`length` samples from each start; past either end the edge sample repeats. Shape: (starts, length)."""
    return samples.take(starts[:, None] + np.arange(length), mode="clip")


def group_means(rows: Float32Array, counts: IntArray) -> Float32Array:
    """Mean of each group of consecutive rows. Every count must be positive."""
    if len(rows) == len(counts):
        return rows
    return (np.add.reduceat(rows, np.cumsum(counts) - counts) / counts[:, None]).astype(np.float32)
