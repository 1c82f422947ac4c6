"""What the detector finds."""

from dataclasses import dataclass

import numpy as np

from ..arrays import Complex64Array, FloatArray, IntArray

BLOCK = 32  # samples per power measurement

CUT_SHORT = "cut by a gap"
OVERLAP = "overlaps another transmission"


@dataclass(slots=True)
class Burst:
    """One transmission, free of DC and steady tones."""

    start: int  # samples from the beginning of the stream
    length: int
    snr_db: float
    carrier: float  # cycles per sample, positive above the centre
    samples: Complex64Array  # with some quiet at both ends
    lead: int  # samples[lead] is the sample at `start`
    extent: int  # the burst's length in `samples`, which may have been resampled
    flaw: str | None = None  # why it cannot be fingerprinted
    claimed_id: str | None = None

    @property
    def body(self) -> Complex64Array:
        """The samples without the quiet."""
        return self.samples[self.lead : self.lead + self.extent]


def rising_edges(power: FloatArray, noise: FloatArray | float, level: FloatArray | float) -> IntArray:
    """Where each row steps up from `noise` to `level`: the split that leaves the most excess power behind it.

    Shapes: (rows, samples), (rows,), (rows,) -> (rows,).
    """
    between = np.maximum(noise + 0.25 * (level - noise), np.minimum(2 * noise, (noise + level) / 2))
    excess = power - np.reshape(between, (-1, 1))
    return np.argmax(np.cumsum(excess[:, ::-1], axis=1)[:, ::-1], axis=1)
