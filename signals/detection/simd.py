"""Vectors of 16 floats, for kernels whose rows are too short or too tangled for the compiler to vectorise.

These are declarations; `simd_lowering.py` gives them their code, which LLVM fits to the processor's own registers.
An array of complex64 is read as interleaved I and Q, so a vector holds eight of its samples.
"""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

LANES = 16
PAIRS = LANES // 2
SHUFFLES: dict[Callable[..., Any], list[int]] = {}

Vector = Any  # it has +, -, * and /, with another vector or a number


def aligned(count: int, dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that begin on a cache line. For use from Python."""
    size = count * np.dtype(dtype).itemsize
    memory = np.zeros(size + 4 * LANES, np.uint8)
    return memory[-memory.ctypes.data % (4 * LANES) :][:size].view(dtype)


def scratch(count: int, dtype: type) -> np.ndarray:
    """A small array on the stack, which lasts until the calling kernel returns. Do not ask for one in a loop."""
    raise NotImplementedError


def load(array: np.ndarray, index: Any) -> Vector:
    """Integers are converted. Nothing checks that the array is long enough."""


def load_part(array: np.ndarray, index: Any) -> Vector:
    """With zeros for what lies past the array's end."""


def store(array: np.ndarray, index: Any, vector: Vector) -> None: ...


def store_part(array: np.ndarray, index: Any, vector: Vector) -> None:
    """Without what would lie past the array's end."""


def transpose(source: np.ndarray, start: int, stride: int, target: np.ndarray, to: int, target_stride: int) -> None:
    """Copy a square of 16 vectors, each a stride after the last, so that rows become columns."""


def prefetch(array: np.ndarray, index: Any) -> None:
    """Start to bring an element into the cache. The index may lie outside the array."""


def splat(value: Any) -> Vector:
    """A real number in every lane, or a complex one in every pair."""


def minimum(one: Vector, other: Vector) -> Vector: ...


def maximum(one: Vector, other: Vector) -> Vector: ...


def where_above(one: Vector, other: Vector, then: Vector, otherwise: Vector) -> Vector: ...


def only(bits: Any, vector: Vector) -> Vector:
    """With zeros in the lanes whose bits are not set."""


def total(vector: Vector) -> float:
    raise NotImplementedError


def largest(vector: Vector) -> float:
    raise NotImplementedError


def above(one: Vector, other: Vector) -> int:
    """A bit for each lane in which the first is greater."""
    raise NotImplementedError


def bit_count(bits: Any) -> int:
    raise NotImplementedError


def lowest_bit(bits: Any) -> int:
    """The position of the lowest bit that is set."""
    raise NotImplementedError


def highest_bit(bits: Any) -> int:
    raise NotImplementedError


def shuffle(lanes: Iterable[int]) -> Callable[[Vector, Vector], Vector]:
    """Declare a function that picks these lanes from two vectors laid end to end."""

    def picked(one: Vector, other: Vector) -> Vector: ...

    SHUFFLES[picked] = list(lanes)
    return picked


evens = shuffle(range(0, 2 * LANES, 2))
odds = shuffle(range(1, 2 * LANES, 2))
swapped = shuffle(lane ^ 1 for lane in range(LANES))  # I and Q of the first vector
