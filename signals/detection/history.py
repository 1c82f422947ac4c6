"""The recent past of a stream, addressed by position in the stream."""

import numpy as np
from numpy.typing import DTypeLike

from .spectrogram import BLOCK_FRAMES, Grid

MEMORY_SAMPLES, MEMORY_BLOCKS = 1 << 20, 16  # how far back anything may look: the longer of these


class History:
    """A ring of the latest `capacity` rows. Rows that were never written read as zeros."""

    def __init__(self, capacity: int, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self.ring = np.zeros((capacity, *row_shape), dtype)
        self.end = 0

    def __getitem__(self, position: int) -> np.ndarray:
        return self.ring[position % len(self.ring)]

    def extend(self, count: int) -> np.ndarray:
        """Room for the next rows, to be filled by the caller. They must not cross the end of the ring."""
        self.end += count
        return self.read(self.end - count, self.end)

    def read(self, start: int, stop: int, *columns: slice) -> np.ndarray:
        """A view, or a copy where the rows cross the end of the ring."""
        first = start % len(self.ring)
        over = first + stop - start - len(self.ring)
        if over <= 0:
            return self.ring[first : first + stop - start, *columns]
        return np.concatenate([self.ring[first:, *columns], self.ring[:over, *columns]])


class Past:
    """A stream's latest samples, and what has been worked out for their frames and blocks."""

    def __init__(self, grid: Grid, stride: int, ahead: int) -> None:
        """They are written `stride` samples at a time, and up to `ahead` samples before they are looked at."""
        self.grid = grid
        self.memory = max(MEMORY_SAMPLES // grid.bins, MEMORY_BLOCKS * BLOCK_FRAMES)  # frames
        capacity = -(-(self.memory * grid.bins + ahead) // stride) * stride
        self.raw = History(capacity, np.complex64)
        self.ratios = History(capacity // grid.bins, np.float32, (grid.bins,))  # each cell over its noise
        self.levels = History(capacity // grid.bins, np.float32)  # of each frame's noise
        self.noise = History(capacity // grid.block, np.float32, (grid.bins,))  # in each block and bin
        self.dc = History(capacity // grid.block, np.complex64)
        self.end = 1 << 60  # the number of samples, once the stream is over

    def block_before(self, sample: int) -> int:
        """The last block that what begins at this sample has not disturbed."""
        return max(sample // self.grid.block - 1, 0)
