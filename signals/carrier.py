"""The carrier estimator: f = arg(sum x[n] conj(x[n-1])) / 2 pi, Kay's linear predictor.

Strong samples weigh most, so gaps between pulses do not bias it. Sums of pieces add up to the sum of the whole.
"""

import numpy as np
from numpy.typing import ArrayLike

from .arrays import Complex64Array, FloatArray


def phase_steps(rows: Complex64Array) -> Complex64Array:
    """Sum of x[n] conj(x[n-1]) along each row. Shapes: (rows, samples) -> (rows,)."""
    return np.vecdot(rows[..., :-1], rows[..., 1:])


def carrier_of(steps: ArrayLike) -> FloatArray:
    """The mean frequency behind sums of phase steps, in cycles per sample, positive above the centre."""
    return np.angle(np.asarray(steps)) / (2 * np.pi)
