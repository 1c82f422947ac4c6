"""A box's baseband, taken from the raw samples before they are forgotten."""

import numpy as np

from ..arrays import Complex64Array
from .baseband import HALF_SPAN, divisor_for, down_convert_inside
from .history import History

QUIET_S = 0.001  # kept at each end of a burst, or a quarter of its length if that is less
QUIET_SAMPLES = 128  # but at least this many
BANDWIDTHS = 3  # that the passband covers, so that it keeps the transients


class Cut:
    """The stream from sample `start` on, around one frequency. With a divisor of 1 it is only freed of DC."""

    def __init__(self, rate_hz: float, centre_hz: float, passband_hz: float, start: int, dc: complex) -> None:
        self.divisor = divisor_for(rate_hz, passband_hz)
        self.rate_hz = rate_hz / self.divisor
        self.shift_hz = centre_hz if self.divisor > 1 else 0.0
        self.start = self.stop = max(start, 0) // self.divisor * self.divisor
        self._dc = np.complex64(dc)
        self._pieces: list[Complex64Array] = []

    def __len__(self) -> int:
        return (self.stop - self.start) // self.divisor

    def extend(self, raw: History, stop: int) -> None:
        """Convert up to input sample `stop`. The filter reads a little beyond it."""
        stop = -(-stop // self.divisor) * self.divisor
        if stop <= self.stop:
            return
        if self.divisor == 1:
            self._pieces.append(raw.read(self.stop, stop) - self._dc)
        else:
            margin, shift = HALF_SPAN * self.divisor, self.shift_hz / (self.rate_hz * self.divisor)
            step = max((1 << 18) // self.divisor, 1) * self.divisor
            for first in range(self.stop, stop, step):
                samples = raw.read(first - margin, min(first + step, stop) + margin)
                self._pieces.append(down_convert_inside(samples, shift, self.divisor, first - margin, self._dc))
        self.stop = stop

    @property
    def samples(self) -> Complex64Array:
        if len(self._pieces) != 1:
            self._pieces = [np.concatenate([np.zeros(0, np.complex64), *self._pieces])]
        return self._pieces[0]

    def excerpt(self, start: int, stop: int) -> tuple[Complex64Array, int, int]:
        """A burst with its quiet, and its lead and extent in that. `start` and `stop` count input samples."""
        first, last = (round((edge - self.start) / self.divisor) for edge in (start, stop))
        extent = max(last - first, 1)
        quiet = max(min(round(QUIET_S * self.rate_hz), extent // 4), QUIET_SAMPLES)
        low = max(first - quiet, 0)
        part = self.samples[low : last + quiet]
        return part if 2 * len(part) > len(self) else part.copy(), first - low, min(extent, len(part) - first + low)
