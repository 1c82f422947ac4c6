"""Where in a spectrum a signal lies."""

import numpy as np

from ..arrays import Float32Array
from .kernels import kernel
from .simd import scratch

OCCUPIED = 0.95  # of the power lies within the bandwidth


@kernel
def occupied_band(excess: Float32Array) -> tuple[float, float]:
    """The centre and width, in bins, of a spectrum from which the noise has been taken.

    The centre is midway between the mean frequencies above and below it. That puts it between the tones of FSK,
    however unevenly they are used, and on the carrier of anything symmetric.
    """
    total = 0.0
    for value in excess:
        total += value
    if not total > 0:
        return (len(excess) - 1) / 2, float(len(excess))
    shares = (1 - OCCUPIED) / 2 * total, 0.12 * total, 0.88 * total, (1 + OCCUPIED) / 2 * total
    places, below, found = scratch(4, np.float64), 0.0, 0
    for index in range(len(excess)):
        while found < 4 and below + excess[index] >= shares[found]:
            places[found] = index - 0.5 + (shares[found] - below) / excess[index]
            found += 1
        below += excess[index]
    split, lower, lower_moment, moment = (places[1] + places[2]) / 2, 0.0, 0.0, 0.0
    for index in range(len(excess)):
        part = excess[index] * min(max(split - index + 0.5, 0.0), 1.0)
        lower, lower_moment, moment = lower + part, lower_moment + part * index, moment + excess[index] * index
    return (lower_moment / lower + (moment - lower_moment) / (total - lower)) / 2, places[3] - places[0]
