"""The recent past of a stream, addressed by position in the stream."""

import numpy as np
from numpy.typing import DTypeLike


class History:
    """A ring of the latest `capacity` rows. Rows that were never written read as zeros."""

    def __init__(self, capacity: int, dtype: DTypeLike, row_shape: tuple[int, ...] = ()) -> None:
        self.ring = np.zeros((capacity, *row_shape), dtype)
        self.end = 0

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
