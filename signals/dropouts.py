"""Short runs of zeros that a driver slipped into a burst when its buffer ran dry."""

import numpy as np

from .arrays import Complex64Array, power

SHORTEST = 4
MOST_SHARE = 0.125  # of a row
STRONG = 0.05  # of a row's mean power. Noise rounds to zero too, but not between two samples like this


def without_dropouts(rows: Complex64Array) -> Complex64Array:
    """Close the gap in each row that has one. The end stays put, since cutters align on the sync word.

    Shapes: (bursts, samples) -> (bursts, samples).
    """
    probes = rows[:, rows.shape[1] // 8 :: SHORTEST]
    if probes.all():
        return rows
    suspects = np.flatnonzero(~probes.all(axis=1))
    strengths, index = power(rows[suspects]), np.arange(rows.shape[1])
    before = np.maximum.accumulate(np.where(strengths > 0, index, 0), axis=1)
    after = np.minimum.accumulate(np.where(strengths > 0, index, index[-1])[:, ::-1], axis=1)[:, ::-1]
    edges = np.minimum(*(np.take_along_axis(strengths, side, axis=1) for side in (before, after)))
    lost = (after - before > SHORTEST) & (edges > STRONG * strengths.mean(axis=1, keepdims=True))
    # More than one gap is keying.
    lost &= ((np.diff(lost, axis=1).sum(axis=1) == 2) & (lost.mean(axis=1) <= MOST_SHARE))[:, None]
    closed = rows.copy()
    closed[suspects] = np.take_along_axis(rows[suspects], np.argsort(~lost, axis=1, kind="stable"), axis=1)
    return closed
