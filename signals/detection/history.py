"""The recent past of a stream, addressed by position in the stream."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Complex64Array, Float32Array, Int64Array
from .kernels import State, entry, kernel
from .simd import aligned
from .source import Source, read, source_of
from .spectrogram import BLOCK_FRAMES, Grid

MEMORY_SAMPLES, MEMORY_BLOCKS = 1 << 20, 16  # how far back anything may look: the longer of these
NEVER = 1 << 60


@dataclass(frozen=True)
class Past(State):
    """Rings of a stream's latest samples, and of what has been worked out for their frames and blocks."""

    rate_hz: float
    bins: int
    memory: int  # frames
    raw: Source
    ratios: Float32Array  # each cell over its noise; (frames, bins)
    levels: Float32Array  # of each frame's noise
    noise: Float32Array  # (blocks, bins)
    dc: Complex64Array  # (blocks,)
    end: Int64Array  # (1,): the number of samples, once that is known

    @classmethod
    def of(cls, grid: Grid, ahead: int, whole: Source | None) -> "Past":
        """Samples come in up to `ahead` of those that are being looked at, unless the `whole` stream is at hand."""
        memory = max(MEMORY_SAMPLES // grid.bins, MEMORY_BLOCKS * BLOCK_FRAMES)
        blocks = memory // BLOCK_FRAMES + -(-ahead // grid.block)
        capacity = blocks * grid.block
        return cls(
            rate_hz=grid.rate_hz,
            bins=grid.bins,
            memory=memory,
            raw=whole or source_of(aligned(capacity, np.complex64)),
            ratios=aligned(capacity),
            levels=aligned(blocks * BLOCK_FRAMES),
            noise=aligned(blocks * grid.bins),
            dc=aligned(blocks, np.complex64),
            end=np.array([whole.stop if whole else NEVER]),
        )

    @cached_property
    def grid(self) -> Grid:
        return Grid(self.rate_hz, self.bins)

    def write(self, start: int, samples: Complex64Array) -> None:
        ring = self.raw.data.view(np.complex64)
        place = start % len(ring)
        fitting = min(len(samples), len(ring) - place)
        ring[place : place + fitting] = samples[:fitting]
        ring[: len(samples) - fitting] = samples[fitting:]

    def samples(self, start: int, stop: int) -> Complex64Array:
        read_past(self, start, 0j, samples := np.empty(stop - start, np.complex64))
        return samples

    def dc_in(self, block: int) -> complex:
        return self.dc.item(block % len(self.dc))


@kernel
def block_before(past: Past, sample: int) -> int:
    """The last block that what begins at this sample has not disturbed."""
    return max(sample // (past.bins * BLOCK_FRAMES) - 1, 0)


@kernel
def stream_of(past: Past) -> Source:
    raw = past.raw
    return Source(raw.data, raw.component, raw.zero, raw.scale, raw.capacity, past.end[0])


@entry
def read_past(past: Past, start: int, dc: complex, samples: Complex64Array) -> None:
    read(stream_of(past), start, dc, samples)


@kernel
def noise_in(past: Past, block: int) -> Float32Array:
    place = block % len(past.dc) * past.bins
    return past.noise[place : place + past.bins]
