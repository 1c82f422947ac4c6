"""Sums and order statistics, for kernels."""

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .kernels import kernel
from .simd import (
    LANES,
    PAIRS,
    Vector,
    above,
    bit_count,
    evens,
    largest,
    load_part,
    maximum,
    odds,
    splat,
    store_part,
    swapped,
    total,
    where_above,
)


@kernel
def fill(values: Float32Array, value: float) -> None:
    for index in range(0, len(values), LANES):
        store_part(values, index, splat(value))


@kernel
def sum_of(values: Float32Array) -> float:
    sums = splat(0)
    for index in range(0, len(values), LANES):
        sums += load_part(values, index)
    return total(sums)


@kernel
def peak_of(values: Float32Array) -> float:
    """The largest, or zero if that is more."""
    peaks = splat(0)
    for index in range(0, len(values), LANES):
        peaks = maximum(peaks, load_part(values, index))
    return largest(peaks)


@kernel
def least_of(values: Float32Array) -> float:
    least = np.inf
    for value in values:
        least = min(least, value)
    return least


@kernel
def count_under(values: Float32Array, bound: float) -> int:
    count = 0
    for index in range(0, len(values), LANES):
        count += bit_count(above(bound, load_part(values, index)))
    return count - (-len(values) % LANES if np.float32(bound) > 0 else 0)


@kernel
def ranked(values: Float32Array, rank: int) -> float:
    """sorted(values)[rank], where none is negative. It bisects their bit patterns, which are in the same order."""
    low, high = 0, np.float32(peak_of(values)).view(np.int32) + 1
    while high - low > 1:
        middle = (low + high) // 2
        under = count_under(values, np.float64(np.int32(middle).view(np.float32)))
        low, high = (middle, high) if under <= rank else (low, middle)
        if under == rank + 1:
            break
    bound, peaks = np.int32(high).view(np.float32), splat(0)
    for index in range(0, len(values), LANES):
        peaks = maximum(peaks, where_above(bound, load_part(values, index), load_part(values, index), 0))
    return largest(peaks)


@kernel
def sum_of_largest(values: Float32Array, count: float) -> float:
    """The count need not be whole."""
    smallest, over = ranked(values, len(values) - int(np.ceil(count))), splat(0)
    for index in range(0, len(values), LANES):
        over += maximum(load_part(values, index) - smallest, 0)
    return total(over) + count * smallest


@kernel
def kurtosis(strengths: Float32Array) -> float:
    """E|x|^4 / (E|x|^2)^2 from the values of |x|^2. It is 1 for a steady carrier and 2 for noise."""
    scale, squares = len(strengths) / (sum_of(strengths) + 1e-35), splat(0)  # or the squares could overflow
    for index in range(0, len(strengths), LANES):
        scaled = load_part(strengths, index) * scale
        squares += scaled * scaled
    return total(squares) / max(len(strengths), 1)


@kernel
def pair_sums(one: Vector, other: Vector) -> Vector:
    return evens(one, other) + odds(one, other)


@kernel
def strengths_of(samples: Complex64Array, strengths: Float32Array) -> Float32Array:
    """|x|^2, in the start of `strengths`, which is returned."""
    strengths = strengths[: len(samples)]
    for index in range(0, len(samples), LANES):
        early, late = load_part(samples, index), load_part(samples, index + PAIRS)
        store_part(strengths, index, pair_sums(early * early, late * late))
    return strengths


@kernel
def correlation(samples: Complex64Array, lag: int) -> complex:
    """sum x[n + lag] conj(x[n])."""
    later, real, imaginary = samples[lag:], splat(0), splat(0)
    for index in range(0, len(later), PAIRS):
        now, then = load_part(later, index), load_part(samples, index)
        real += now * then
        imaginary += now * swapped(then, then)
    return complex(total(real), total(imaginary * (-1 + 1j)))


@kernel
def edge_of(strengths: Float32Array, noise: float, level: float, rising: bool) -> int:
    """How far from its start a row steps up from `noise` to `level`, or how far from its end it steps down.

    That is the split which leaves the most excess power on the side of the signal.
    """
    between = max(noise + 0.25 * (level - noise), min(2 * noise, (noise + level) / 2))
    edge, outside, least = 0, 0.0, 0.0
    for place in range(len(strengths) - 1):
        outside += strengths[place if rising else len(strengths) - 1 - place] - between
        if outside < least:
            edge, least = place + 1, outside
    return edge
