"""A box's place in its baseband, and the filter that keeps its neighbours out of measurements."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .cutting import Cut, offset_hz
from .history import Past
from .kernels import kernel
from .mixer import convert, room_for, sinc
from .reductions import sum_of
from .simd import scratch
from .source import source_of

FEWEST_BINS = 5


class Channel(NamedTuple):
    """Frequencies are in cycles per sample of the baseband."""

    rate_hz: float
    centre: float
    width: float
    noise: float  # the power that the noise around the box would have over the whole baseband
    noise_inside: float  # and what is left of that behind the filter
    taps: Float32Array
    divisor: int  # of the rate, which leaves about twice the width


@kernel
def channel_of(past: Past, cut: Cut, low: int, high: int, noise: float, taps: Float32Array) -> Channel:
    """Of bins `low` to `high`, with this noise in each. `taps` is room for as many as there are bins in the band."""
    centre = (offset_hz(past, (low + high) / 2) - cut.shift_hz) / cut.rate_hz
    width = min(max(high - low + 1, FEWEST_BINS) * cut.divisor / past.bins, 1.0)
    half, squares = 0 if width > 0.6 else int(1.5 / width + 1e-9), 0.0
    taps = taps[: 2 * half + 1]
    for time in range(half + 1):
        taps[half - time] = taps[half + time] = sinc(1.5 * width * time) * np.cos(np.pi / 2 * time / (half + 1))
    gain = sum_of(taps)
    for index in range(len(taps)):
        taps[index] /= gain
        squares += taps[index] ** 2
    noise /= cut.divisor
    return Channel(cut.rate_hz, centre, width, noise, noise * squares, taps, max(1, int(0.5 / width + 1e-9)))


@kernel
def narrow(samples: Complex64Array, channel: Channel, start: int, divisor: int, room: Complex64Array) -> None:
    """Fill `room` with the channel alone, centred on zero, from sample `start` on."""
    working = scratch(room_for(len(channel.taps), divisor), np.complex64)
    convert(source_of(samples), start, 0j, channel.centre, channel.taps, divisor, working, room)


@kernel
def narrowed(samples: Complex64Array, channel: Channel, room: Complex64Array) -> Complex64Array:
    """All of the channel at its own rate, in the start of `room`."""
    room = room[: -(-len(samples) // channel.divisor)]
    narrow(samples, channel, 0, channel.divisor, room)
    return room
