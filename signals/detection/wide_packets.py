"""Brief, wide packets such as Wi-Fi, which a spectrogram can neither part nor tell from impulses."""

from dataclasses import dataclass
from math import ceil
from typing import Annotated, Any, NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, Float64Array
from .fourier import Fourier, mean_spectrum
from .history import Past, noise_in, read_past, stream_of
from .kernels import State, kernel
from .occupancy import occupied_band
from .reductions import correlation, edge_of, fill, kurtosis, pair_sums, ranked, strengths_of, sum_of, sum_of_largest
from .simd import LANES, PAIRS, Vector, above, aligned, largest, load, maximum, minimum, scratch, shuffle, splat, store
from .spectrogram import BLOCK_FRAMES, Grid

STEP = 16  # samples in one measurement of power
RISE = 4.0  # over the quietest part of the block
CLEAR = 30.0  # a rise under this may be a gain step that hovers at the threshold, and must prove more
GAP_S = 3.6e-6  # ends a packet; the longest pause inside a Mode S frame is 3 microseconds
IMPULSE_S, IMPULSE_SAMPLES = 8e-6, 96  # anything briefer than either is an impulse
NARROW_HZ = 250e3  # a packet is wide if no bins that add up to this, or to 40% of the band, hold 80% of it
EXAMINED = 1024  # samples from a packet's start, which give its level and show its structure

_halves_swapped = shuffle(lane ^ PAIRS for lane in range(LANES))


class Packet(NamedTuple):
    start: int
    stop: int
    centre_hz: float
    bandwidth_hz: float
    power: float  # without the noise
    noise: float  # what the noise around it would be over the whole band


PACKET = np.dtype(list(Packet.__annotations__.items()))
Packets = Annotated[Any, PACKET]


@dataclass(frozen=True)
class WidePackets(State):
    """Finds them in the power of the whole band. None is longer than a block."""

    gap: int  # steps
    shortest: int
    least: float
    powers: Float32Array  # of a block's steps
    # The first and last step of the run in progress and its noise; the last block's noise; the run's level;
    # the last power.
    run: Float64Array

    @classmethod
    def of(cls, grid: Grid, least: float) -> "WidePackets":
        return cls(
            gap=ceil(GAP_S * grid.rate_hz / STEP),
            shortest=ceil(max(IMPULSE_S * grid.rate_hz, IMPULSE_SAMPLES) / STEP),
            least=least,
            powers=aligned(grid.block // STEP),
            run=np.array([-1.0, -1.0, np.inf, np.inf, 0.0, 0.0]),
        )


@kernel
def _two_steps(samples: Complex64Array, start: int, dc: Vector) -> Vector:
    """The energy of one step, spread over the first half of the lanes, and of the next over the second."""
    one, two = load(samples, start) - dc, load(samples, start + PAIRS) - dc
    three, four = load(samples, start + 2 * PAIRS) - dc, load(samples, start + 3 * PAIRS) - dc
    return pair_sums(one * one + two * two, three * three + four * four)


@kernel
def _eight_steps(samples: Complex64Array, start: int, dc: Vector) -> Vector:
    early = pair_sums(_two_steps(samples, start, dc), _two_steps(samples, start + 2 * STEP, dc))
    late = pair_sums(_two_steps(samples, start + 4 * STEP, dc), _two_steps(samples, start + 6 * STEP, dc))
    return pair_sums(early, late)


@kernel
def find_packets(
    finder: WidePackets, past: Past, block: int, samples: Complex64Array, fourier: Fourier, found: Packets
) -> int:
    """Put the packets that end in a block into `found`, and take them out of the spectrogram. Returns their count."""
    powers, run, gap, dc = finder.powers, finder.run, finder.gap, splat(past.dc[block % len(past.dc)])
    for step in range(0, len(powers), LANES):
        early, late = _eight_steps(samples, step * STEP, dc), _eight_steps(samples, (step + PAIRS) * STEP, dc)
        store(powers, step, pair_sums(early, late) * (1 / STEP))
    lowest = splat(np.inf)
    for start in range(0, len(powers), LANES):  # four steps together, from every second step
        step = min(start, len(powers) - LANES - 2)
        pairs = pair_sums(load(powers, step), load(powers, step + 2))
        lowest = minimum(lowest, pairs + _halves_swapped(pairs, pairs))
    quietest = -largest(0 - lowest)
    quietest = max(quietest / 4 / 0.7, finder.least)  # the least of many such means is about 0.7 of the noise

    first, last, noise, floor, level, previous = int(run[0]), int(run[1]), run[2], min(quietest, run[3]), run[4], run[5]
    count = step = 0
    while step < len(powers):
        if first < 0 and step % LANES == 0 and not above(load(powers, step), RISE * floor):
            previous, step = np.float64(powers[step + LANES - 1]), step + LANES
            continue
        now, power, step = block * len(powers) + step, np.float64(powers[np.uint64(step)]), step + 1
        # A run is held to the floor at its start, so that a gain step never ends; a weak one ends at a lower level.
        held = first >= 0 and now - first <= len(powers) and noise < np.inf
        if power > (min(RISE * noise, max(RISE / 2 * noise, level / 4)) if held else RISE * floor):
            if first < 0:
                # If it was as strong before, the floor has fallen: this is the end of something long.
                first, noise = now, (floor if previous <= RISE * floor else np.inf)
            # An impulse inside a run must not pass for its level.
            last, level = now, level + (min(power, 3 * level) - level) / 8 if now - first > 2 else power
        elif first >= 0 and now - last >= (gap if level > CLEAR / 2 * noise else max(gap, 4)):
            if finder.shortest <= last - first + 1 <= len(powers) - gap - 4 and noise < np.inf and count < len(found):
                count += _examine(past, first, last, noise, fourier, found[count])
            first = -1
        previous = power
    run[0], run[1], run[2], run[3], run[4], run[5] = first, last, noise, quietest, level, previous
    return count


@kernel
def _examine(past: Past, first: int, last: int, noise: float, fourier: Fourier, packet: Any) -> bool:
    """Whether a run of steps is a wide packet. If so, it is described and blanked. The cheapest tests come first."""
    start, stop = max(first - 1, 0) * STEP, min((last + 2) * STEP, past.end[0])
    block = start // (past.bins * BLOCK_FRAMES)
    if stop - start < IMPULSE_SAMPLES or _is_carrier(past, (first + 1) * STEP, min(last - first - 1, 16) * STEP):
        return False
    dc, count = np.complex128(past.dc[block % len(past.dc)]), min(stop - start - 2 * STEP, EXAMINED)
    samples, strengths = scratch(count, np.complex64), scratch(count, np.float32)
    read_past(past, start + STEP, dc, samples)
    level = sum_of(strengths_of(samples, strengths)) / count
    if level < 1.5 * RISE * noise:
        return False
    # After a strong pulse a receiver may be deaf for a moment, and plain noise then looks like a rise.
    if level - noise <= CLEAR * noise and level - noise <= 3 * ranked(noise_in(past, block), past.bins // 2):
        return False

    bins = past.bins
    while 2 * bins > stop - start:
        bins //= 2
    frames = (stop - start) // bins
    apart = frames // 32 + 1
    starts, excess = scratch(-(-frames // apart), np.int64), scratch(bins, np.float32)
    for frame in range(len(starts)):
        starts[frame] = start + frame * apart * bins
    mean_spectrum(stream_of(past), starts, 0.0, dc, fourier, excess)
    for index in range(0, bins, LANES):
        store(excess, index, maximum(load(excess, index) - 2 * noise, 0))
    if sum_of_largest(excess, max(3.0, np.floor(bins * min(NARROW_HZ / past.rate_hz, 0.4)))) >= 0.8 * sum_of(excess):
        return False
    if past.rate_hz < 2 * NARROW_HZ and sum_of_largest(excess, 3.0) > 0.25 * sum_of(excess):
        return False  # pulses of a carrier, with the noise that they stir up
    if not _has_structure(samples, strengths):
        return False

    centre, width = occupied_band(excess)
    packet.centre_hz, packet.bandwidth_hz = (centre / bins - 0.5) * past.rate_hz, width / bins * past.rate_hz
    packet.power, packet.noise, ends = level - noise, noise, samples[: 3 * STEP]
    read_past(past, start, dc, ends)
    packet.start = start + edge_of(strengths_of(ends, strengths), noise, level, True)
    read_past(past, stop - len(ends), dc, ends)
    packet.stop = stop - edge_of(strengths_of(ends, strengths), noise, level, False)
    middle, reach = centre * past.bins / bins, 2 * width * past.bins / bins
    for frame in range(packet.start // past.bins, (packet.stop - 1) // past.bins + 1):
        row = frame % len(past.levels) * past.bins
        fill(past.ratios[row + max(int(middle - reach), 0) : row + min(int(middle + reach), past.bins)], 0.0)
    return True


@kernel
def _is_carrier(past: Past, start: int, count: int) -> bool:
    """A quick test that spares most pulses an FFT: a carrier is as like itself 37 samples on as noise allows."""
    samples, lag = scratch(count, np.complex64), 37
    read_past(past, start, 0j, samples)
    return abs(correlation(samples, lag)) > 0.7 * correlation(samples[:-lag], 0).real


@kernel
def _has_structure(samples: Complex64Array, strengths: Float32Array) -> bool:
    """Whether this is more than a spell of white noise or a ringing impulse.

    White noise has n sum |r[k]|^2 near the number of lags (Box and Pierce's test), whatever its envelope, if n counts
    the samples that carry its power.
    """
    count, peakedness = len(samples), kurtosis(strengths)
    if not 1.5 <= peakedness < 6:
        return peakedness < 1.5
    lags, squares = min(count // 4, 64), 0.0
    for lag in range(1, lags + 1):
        squares += abs(correlation(samples, lag)) ** 2
    score = squares / sum_of(strengths) ** 2 * count / max(peakedness / 2, 1)
    return score > lags + max(7 * np.sqrt(lags), 0.08 * count)
