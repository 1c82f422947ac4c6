"""The latest stretch of a stream, in one piece."""

import numpy as np

from ..arrays import Complex64Array

SLACK = 3  # times what is held: what is kept is moved only when the room runs out


class SlidingBuffer:
    def __init__(self) -> None:
        self._room = np.zeros(0, np.complex64)
        self._start = self._stop = 0

    def __len__(self) -> int:
        return self._stop - self._start

    @property
    def samples(self) -> Complex64Array:
        """A view, good until the next `append`."""
        return self._room[self._start : self._stop]

    def append(self, samples: Complex64Array) -> None:
        if self._stop + len(samples) > len(self._room):
            held, wanted = self.samples, SLACK * len(self) + len(samples)
            if not wanted <= len(self._room) <= 4 * wanted:
                self._room = np.empty(wanted + wanted // 8, np.complex64)
            self._room[: len(held)] = held
            self._start, self._stop = 0, len(held)
        self._room[self._stop : self._stop + len(samples)] = samples
        self._stop += len(samples)

    def drop(self, count: int) -> None:
        self._start += count
