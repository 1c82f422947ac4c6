"""Bringing a burst of any length and bandwidth to a frame that is quick to analyse."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, IntArray
from . import MAX_SAMPLES
from .band import occupancy
from .rows import fft, power

FRAME = 4096
MIN_SAMPLES = 64
BATCH_SAMPLES = 1 << 17
WANTED_WIDTH = 0.1  # of the frame's band
# Faint noise, so that a perfect signal looks like a good one, and no real sample is exactly zero.
_DITHER = np.random.default_rng(0).normal(0, 0.01, 2 * FRAME).astype(np.float32).view(np.complex64)


class Frame(NamedTuple):
    """Samples of unit power, padded with zeros to a power of two. A frequency f in it is centre + f / stretch."""

    samples: Complex64Array
    centre: float
    stretch: float
    burst: Complex64Array  # all that is looked at, of which the frame may be a small part


def framed(burst: Complex64Array) -> Frame:
    """A long, narrow burst is filtered and decimated, so that the frame holds more of its symbols."""
    whole = burst = _unit(burst[:MAX_SAMPLES])
    centre, stretch = 0.0, 1.0
    if len(burst) >= 1.5 * FRAME:
        spectrum = fft.fft(burst, _power_of_two(len(burst)))
        band = occupancy((power(spectrum)[None] / len(burst)).astype(np.float32))
        if (wanted := min(WANTED_WIDTH / band.width[0], len(burst) / FRAME)) >= 1.5:
            kept, middle = fft.next_fast_len(int(len(spectrum) / wanted)), round(band.centre[0] * len(spectrum))
            centre, stretch = middle / len(spectrum), len(spectrum) / kept
            near = spectrum.take(middle + fft.ifftshift(np.arange(kept) - kept // 2), mode="wrap")
            burst = fft.ifft(near)[: int(len(burst) / stretch)]
    burst = burst if len(whole) <= FRAME else _unit(burst[:FRAME])
    samples = np.zeros(_power_of_two(len(burst)), np.complex64)
    samples[: len(burst)] = burst + _DITHER[: len(burst)]
    return Frame(samples, centre, stretch, whole)


def as_frame(samples: Complex64Array) -> Frame:
    """For samples that were framed before, and have been changed since."""
    return Frame(samples, 0.0, 1.0, samples[: max(len(np.trim_zeros(samples, "b")), MIN_SAMPLES)])


def _power_of_two(count: int) -> int:
    return 1 << max(7, (count - 1).bit_length())


def _unit(samples: Complex64Array) -> Complex64Array:
    return np.multiply(samples, 1 / np.sqrt(power(samples).mean(dtype=float) + 1e-60), dtype=np.complex64)


def alike(frames: Sequence[Frame]) -> Iterator[tuple[IntArray, Complex64Array]]:
    """Batches of frames of one length, small enough for the cache: their indices, and their samples."""
    lengths = np.array([len(frame.samples) for frame in frames])
    for length in np.unique(lengths).tolist():
        indices = np.flatnonzero(lengths == length)
        for rows in np.array_split(indices, -(-len(indices) * length // BATCH_SAMPLES)):
            yield rows, np.array([frames[row].samples for row in rows])
