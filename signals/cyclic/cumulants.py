"""Cyclic moments and cumulants at zero lag."""

import numpy as np

from ..arrays import Complex64Array, FloatArray
from .rows import phasors, power, transform_at


def cyclic_mean(values: np.ndarray, cycle: FloatArray, count: FloatArray | int) -> np.ndarray:
    """Sum of v[n] exp(-2 pi j a n) over `count`. Shapes: (rows, samples), (rows,), (rows,) -> (rows,)."""
    return transform_at(values, cycle) / count


def cumulants(rows: Complex64Array, carrier: FloatArray, count: FloatArray | int) -> dict[str, np.ndarray]:
    """C20, C40 and C42 of zero-mean rows over C21 to the matching power. `count` samples of each are in use.

    Cpq has q of its p factors conjugated, and is taken at the cyclic frequency (p - 2q) times `carrier`. Gaussian
    noise adds to C21 alone. For symbols without noise, |C40| and C42 are 2 and -2 for BPSK, 1 and -1 for QPSK, and
    0.68 and -0.68 for QAM16.
    """
    still = rows * phasors(-carrier, rows.shape[1])
    strength, square = power(still), still * still
    c21, c20 = strength.sum(axis=1) / count + 1e-20, square.sum(axis=1) / count
    c40 = (square * square).sum(axis=1) / count - 3 * c20**2
    c42 = np.vecdot(strength, strength) / count - np.abs(c20) ** 2 - 2 * c21**2
    return {"c20": c20 / c21, "c40": c40 / c21**2, "c42": c42 / c21**2}
