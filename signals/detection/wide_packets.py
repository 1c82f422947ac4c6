"""Brief, wide packets such as Wi-Fi, which a spectrogram can neither part nor tell from impulses."""

from math import ceil
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, FloatArray, power
from .burst import rising_edges
from .compiled import compiled
from .history import Past
from .occupancy import occupied_band
from .spectrogram import Grid, spectra_of, taper

STEP = 16  # samples in one measurement of power
RISE = 4.0  # over the quietest part of the block
CLEAR = 30.0  # a rise under this may be a gain step that hovers at the threshold, and must prove more
GAP_S = 3.6e-6  # ends a packet; the longest pause inside a Mode S frame is 3 microseconds
IMPULSE_S, IMPULSE_SAMPLES = 8e-6, 96  # anything briefer than either is an impulse
NARROW_HZ = 250e3  # a packet is wide if no bins that add up to this, or to 40% of the band, hold 80% of it


class Packet(NamedTuple):
    start: int
    stop: int
    centre_hz: float
    bandwidth_hz: float
    power: float  # without the noise
    noise: float  # what the noise around it would be over the whole band


class WidePackets:
    """Finds them in the power of the whole band. None is longer than a block."""

    def __init__(self, grid: Grid, least: float) -> None:
        self._grid, self._least = grid, least
        self._gap = ceil(GAP_S * grid.rate_hz / STEP)
        self._shortest = ceil(max(IMPULSE_S * grid.rate_hz, IMPULSE_SAMPLES) / STEP)
        # The first and last step of the run in progress and its noise; the last block's noise;
        # the run's level; the last power.
        self._run = np.array([-1.0, -1.0, np.inf, np.inf, 0.0, 0.0])

    def find(self, past: Past, start: int, dc: Complex64Array) -> list[Packet]:
        """The packets that end in the blocks from sample `start`, which are then taken out of the spectrogram."""
        block = self._grid.block
        steps = past.raw.read(start, start + len(dc) * block).view(np.float32).reshape(-1, 2 * STEP)
        runs = np.empty((len(steps) // self._shortest + 1, 3))
        count = _runs(steps, dc, start // STEP, self._gap, self._shortest, self._least, self._run, runs)
        packets = []
        for first, last, noise in runs[:count].tolist():
            low, high = max(int(first - 1) * STEP, 0), min(int(last + 2) * STEP, past.end)
            if high - low < IMPULSE_SAMPLES:
                continue
            packet = self._packet(past.raw.read(low, high) - past.dc[low // block], low, noise)
            # After a strong pulse a receiver may be deaf for a moment, and plain noise then looks like a rise.
            if packet and (packet.power > CLEAR * noise or packet.power > 3 * np.median(past.noise[low // block])):
                self._blank(past, packet)
                packets.append(packet)
        return packets

    def _blank(self, past: Past, packet: Packet) -> None:
        grid = self._grid
        centre, reach = packet.centre_hz / grid.bin_hz + grid.bins / 2, 2 * packet.bandwidth_hz / grid.bin_hz
        for frame in range(packet.start // grid.bins, (packet.stop - 1) // grid.bins + 1):
            past.ratios[frame][max(int(centre - reach), 0) : int(centre + reach)] = 0

    def _packet(self, samples: Complex64Array, start: int, noise: float) -> Packet | None:
        rate_hz = self._grid.rate_hz
        bins = min(1 << (len(samples) // 2).bit_length() - 1, self._grid.bins)
        frames = samples[: len(samples) // bins * bins].reshape(-1, bins)
        frames = frames[:: len(frames) // 32 + 1]
        spectrum = power(spectra_of(frames * taper(bins))).mean(axis=0)
        excess = np.maximum(spectrum - 2 * noise, 0)
        narrow = max(3, int(bins * min(NARROW_HZ / rate_hz, 0.4)))
        if np.partition(excess, -narrow)[-narrow:].sum() >= 0.8 * excess.sum():
            return None
        if rate_hz < 2 * NARROW_HZ and np.partition(excess, -3)[-3:].sum() > 0.25 * excess.sum():
            return None  # pulses of a carrier, with the noise that they stir up
        strengths = power(samples)
        if not _has_structure(samples[STEP:-STEP][:1024], strengths[STEP:-STEP][:1024]):
            return None
        level = float(strengths[STEP:-STEP][:1024].mean())
        if level < 1.5 * RISE * noise:
            return None
        ends = np.stack([strengths[: 3 * STEP], strengths[: -3 * STEP - 1 : -1]])
        head, tail = rising_edges(ends, noise, level).tolist()
        centre, width = occupied_band(excess)
        centre_hz = (centre / bins - 0.5) * rate_hz
        return Packet(
            start + head, start + len(samples) - tail, centre_hz, width / bins * rate_hz, level - noise, noise
        )


def _has_structure(samples: Complex64Array, strengths: Float32Array) -> bool:
    """Whether this is more than a spell of white noise or a ringing impulse.

    White noise has n sum |r[k]|^2 near the number of lags (Box and Pierce's test), whatever its envelope, if n counts
    the samples that carry its power.
    """
    count, total = len(samples), float(strengths.sum())
    kurtosis = count * float(np.square(strengths / total).sum())
    if kurtosis < 1.5:
        return True
    lags = min(count // 4, 64)
    correlation = np.fft.ifft(power(np.fft.fft(samples / total**0.5, count + lags)))[1 : lags + 1]
    score = float(power(correlation).sum()) * count / max(kurtosis / 2, 1)
    return kurtosis < 6 and score > lags + max(7 * lags**0.5, 0.08 * count)


@compiled
def _runs(
    steps: Float32Array,
    dc: Complex64Array,
    origin: int,
    gap: int,
    shortest: int,
    least: float,
    run: FloatArray,
    runs: FloatArray,
) -> int:
    """Fill `runs` with the first step, last step and noise of each rise in power that is not one steady carrier."""
    per_block, count = len(steps) // len(dc), 0
    powers, pattern = np.empty(per_block, np.float32), np.empty(2 * STEP, np.float32)
    first, last, noise, earlier, level, previous = int(run[0]), int(run[1]), run[2], run[3], run[4], run[5]
    for block in range(len(dc)):
        for index in range(STEP):
            pattern[2 * index], pattern[2 * index + 1] = dc[block].real, dc[block].imag
        for step in range(per_block):
            total = np.float32(0)
            for index in range(steps.shape[1]):
                total += (steps[block * per_block + step, index] - pattern[index]) ** 2
            powers[step] = total / STEP
        quietest = np.inf
        for step in range(0, per_block - 3, 2):
            quietest = min(quietest, powers[step] + powers[step + 1] + powers[step + 2] + powers[step + 3])
        quietest = max(quietest / 4 / 0.7, least)  # the least of many such means is about 0.7 of the noise
        floor, earlier = min(quietest, earlier), quietest
        for step in range(per_block):
            now = origin + block * per_block + step
            # A run is held to the floor at its start, so that a gain step never ends; a weak one ends at a lower level.
            held = first >= 0 and now - first <= per_block and noise < np.inf
            if powers[step] > (min(RISE * noise, max(RISE / 2 * noise, level / 4)) if held else RISE * floor):
                if first < 0:
                    # If it was as strong before, the floor has fallen: this is the end of something long.
                    first, level, noise = now, powers[step], (floor if previous <= RISE * floor else np.inf)
                # An impulse inside a run must not pass for its level.
                last = now
                level = level + (min(powers[step], 3 * level) - level) / 8 if now - first > 2 else powers[step]
            elif first >= 0 and now - last >= (gap if level > CLEAR / 2 * noise else max(gap, 4)):
                if shortest <= last - first + 1 <= per_block - gap - 4 and noise < np.inf:
                    begin = first + 1 - origin
                    if begin < 0 or not _is_carrier(steps[begin : min(last - origin, begin + 16)].reshape(-1)):
                        runs[count, 0], runs[count, 1], runs[count, 2] = first, last, noise
                        count += 1
                first = -1
            previous = powers[step]
    run[0], run[1], run[2], run[3], run[4], run[5] = first, last, noise, earlier, level, previous
    return count


@compiled
def _is_carrier(parts: Float32Array) -> bool:
    """A quick test that spares most pulses an FFT: a carrier is as like itself 37 samples on as noise allows."""
    samples = parts.view(np.complex64)
    lag, product, total = 37, 0j, 0.0
    for index in range(len(samples) - lag):
        product += samples[index + lag] * np.conj(samples[index])
        total += samples[index].real ** 2 + samples[index].imag ** 2
    return abs(product) > 0.7 * total
