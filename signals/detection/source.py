"""Samples in the format that they came in, which kernels decode a piece at a time, within the cache."""

from typing import NamedTuple

import numpy as np

from ..arrays import ByteArray, Complex64Array
from ..formats.recording import Capture
from .kernels import kernel
from .simd import LANES, PAIRS, load, load_part, prefetch, splat, store, store_part

COMPONENTS = tuple(map(np.dtype, (np.float32, np.uint8, np.int8, np.int16)))
AHEAD = 2048  # samples that are fetched from memory before they are needed


class Source(NamedTuple):
    """A ring of interleaved I and Q. It reads as zeros before position 0 and from `stop` on."""

    data: ByteArray
    component: int  # which of COMPONENTS
    zero: float
    scale: float
    capacity: int  # samples
    stop: int

    @classmethod
    def of(cls, capture: Capture) -> "Source | None":
        """A capture's own bytes, if kernels can read them."""
        format = capture.format
        if capture.channels > 1 or format.component not in COMPONENTS:
            return None
        data, component = (
            np.ascontiguousarray(capture.data[: len(capture) * format.size]),
            COMPONENTS.index(format.component),
        )
        return cls(data, component, format.zero, 1 / format.full_scale, len(capture), len(capture))


@kernel
def source_of(samples: Complex64Array) -> Source:
    return Source(samples.view(np.uint8), 0, 0.0, 1.0, len(samples), len(samples))


@kernel
def read(source: Source, start: int, dc: complex, samples: Complex64Array) -> None:
    """Fill `samples` from position `start` on, less `dc`."""
    done = 0
    while done < len(samples):
        position = start + done
        if 0 <= position < source.stop:
            place = position % source.capacity
            part = samples[done : done + min(source.capacity - place, source.stop - position)]
            if source.component == 0:
                _decode(source.data.view(np.float32), place, source, dc, part)
            elif source.component == 1:
                _decode(source.data, place, source, dc, part)
            elif source.component == 2:
                _decode(source.data.view(np.int8), place, source, dc, part)
            else:
                _decode(source.data.view(np.int16), place, source, dc, part)
        else:
            part = samples[done : -start if position < 0 else len(samples)]
            for index in range(0, len(part), PAIRS):
                store_part(part, index, splat(0))
        done += len(part)


@kernel
def expect(source: Source, start: int, count: int) -> None:
    """Start to fetch samples that will soon be read."""
    size = len(source.data) // source.capacity
    for place in range(start % source.capacity * size, (start % source.capacity + count) * size, 4 * LANES):
        prefetch(source.data, place)


@kernel
def _decode(components: np.ndarray, place: int, source: Source, dc: complex, samples: Complex64Array) -> None:
    components, whole = components[2 * place : 2 * (place + len(samples))], len(samples) & -PAIRS
    for index in range(0, whole, PAIRS):
        prefetch(components, 2 * (index + AHEAD))
        store(samples, index, (load(components, 2 * index) - source.zero) * source.scale - dc)
    store_part(samples, whole, (load_part(components, 2 * whole) - source.zero) * source.scale - dc)
