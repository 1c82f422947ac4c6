"""The streaming burst detector."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array, IntArray, decibels, power, runs, slices
from ..carrier import carrier_of, phase_steps
from ..errors import InputError
from ..tuner import Band
from .buffer import SlidingBuffer
from .burst import BLOCK, OVERLAP, Burst, rising_edges
from .collisions import has_level_step, separate_trains
from .floor import Levels, NoiseFloor
from .tones import ToneCanceller

CELL_S = 0.012  # the noise is measured this often; a Gaussian burst must be shorter to be told from it
MAX_BURST_S = 2.0  # an always-on signal gives a burst this often
MAX_BURST_SAMPLES = 1 << 22
MIN_BURST_SAMPLES = 12
MAX_BLIP_S = 0.002
MAX_AMPLITUDE = 1e12  # keeps squares inside float32


@dataclass(frozen=True)
class Spacing:
    """How activity is joined into bursts."""

    gap: int = 96  # samples of silence that end a burst
    trains: bool = False  # bursts are trains of plain carrier pulses
    pad: int = 64  # samples kept at both ends
    adsb: bool = False  # bursts are found by their preamble and checksum instead


class _Part(NamedTuple):
    """One transmission, before it is cut out."""

    blocks: IntArray
    step: complex  # sum of x[n] conj(x[n-1]), whose angle is the carrier
    others: IntArray | None = None  # blocks among its own that belong to other transmissions


class Detector:
    """Finds bursts in one unbroken stream.

    All measurements are made on a grid of cells counted from the first sample, so the bursts do not depend on how
    the stream is chunked. A burst is reported at most two cells after the silence that ends it.
    """

    def __init__(self, band: Band, spacing: Spacing, quantum: float = 0.0) -> None:
        """`quantum` is the step between sample values, where they began as integers."""
        self.spacing, self._band, self._quantum = spacing, band, quantum
        rate_hz = band.known_rate_hz
        self._cell = int(2 ** np.clip(np.ceil(np.log2(rate_hz * CELL_S)), 12, 18))
        self._max_blocks = int(np.clip(rate_hz * MAX_BURST_S, 1 << 16, MAX_BURST_SAMPLES)) // BLOCK
        self._blip_blocks = int(rate_hz * MAX_BLIP_S) // BLOCK + 2
        self._floor = NoiseFloor(least=quantum**2 / 2)
        self._tones = ToneCanceller()
        self._origin = 0  # stream position of self._samples[0], always on the cell grid
        self._buffer = SlidingBuffer()
        self._levels = Levels.empty(self._cell // BLOCK)
        self._next_block = 0  # blocks before this one have been reported or found quiet

    @property
    def _samples(self) -> Complex64Array:
        """The cells that have been measured."""
        return self._buffer.samples[: len(self._levels.dc) * self._cell]

    def push(self, samples: Complex64Array) -> list[Burst]:
        """Take the next samples, and return the bursts that have ended."""
        self._buffer.append(samples)
        if len(self._buffer) < (len(self._levels.dc) + 1) * self._cell:
            return []
        self._measure()
        return self._collect(end=None)

    def finish(self) -> list[Burst]:
        """End the stream and return the remaining bursts."""
        end = len(self._buffer) - len(self._buffer) % self._tones.granule
        if missing := -len(self._buffer) % self._cell:
            # Fill the last cell with earlier samples, so that it is measured like any other.
            self._buffer.append(np.resize(self._buffer.samples[max(0, len(self._samples) - self._cell) :], missing))
            self._measure()
        return self._collect(end) if end else []

    def _measure(self) -> None:
        whole = len(self._buffer) // self._cell * self._cell
        cells = self._buffer.samples[len(self._samples) : whole].reshape(-1, self._cell)
        if not self._quantum:
            require_finite(cells)
        self._tones.cancel(cells)
        levels = self._floor.measure(cells.reshape(len(cells), -1, BLOCK))
        self._levels = Levels._make(map(np.concatenate, zip(self._levels, levels, strict=True)))

    def _collect(self, end: int | None) -> list[Burst]:
        """Report what has ended. `end` is the number of held samples that are real, once the stream is over."""
        levels, per_cell = self._levels, self._cell // BLOCK
        excess = (levels.power / _thresholds(levels)[:, None]).ravel()
        bridge = max(1, self.spacing.gap // BLOCK)
        # The newest cell's threshold still depends on the next one.
        settled = len(excess) - per_cell if end is None else -(-end // BLOCK)
        active = np.flatnonzero(excess[self._next_block : settled] > 1) + self._next_block

        stretches, self._next_block = [], max(settled, self._next_block)
        for first, stop in zip(*(edge.tolist() for edge in runs(active, bridge)), strict=True):
            blocks = active[first:stop]
            while blocks[-1] - blocks[0] >= self._max_blocks:
                cut = np.searchsorted(blocks, blocks[0] + self._max_blocks)
                stretches.append(blocks[:cut])
                blocks = blocks[cut:]
            if end is None and blocks[-1] + bridge + 1 >= settled:
                self._next_block = int(blocks[0])
            else:
                stretches.append(blocks)

        found = [part for blocks in stretches for part in self._transmissions(blocks, excess[blocks])]
        bursts = self._cut(found, len(self._samples) if end is None else end) if found else []

        spent = max(0, self._next_block // per_cell - 2)
        self._levels = Levels._make(part[spent:] for part in levels)
        self._buffer.drop(spent * self._cell)
        self._origin += spent * self._cell
        self._next_block -= spent * per_cell
        return bursts

    def _transmissions(self, blocks: IntArray, excess: Float32Array) -> list[_Part]:
        """The active blocks of each transmission in a stretch, with the blocks that belong to others."""
        peak = excess.max()
        if peak < 1.5:
            return []
        if peak > 10:
            blocks = blocks[excess > min(2, peak / 10)]  # beside a strong burst, marginal blocks are noise
        steps = self._steps(blocks)
        whole = [_Part(blocks, steps.sum())]
        if not self.spacing.trains:
            return whole
        if len(blocks) <= self._blip_blocks and len(runs(blocks)[0]) < 4:
            return []
        if peak < 5 and np.abs(steps).sum() < 0.55 * BLOCK * self._levels.power.ravel()[blocks].sum():
            return []  # a swell in the noise: there is no carrier in it
        masks = separate_trains(steps, blocks)
        parts = [_Part(blocks[mask], steps[mask].sum(), blocks[~mask]) for mask in masks]
        return sorted(parts, key=lambda part: part.blocks[0]) or whole

    def _steps(self, blocks: IntArray) -> Complex64Array:
        """Sum of x[n] conj(x[n-1]) in each block, whose angle is the carrier."""
        rows = self._samples.reshape(-1, BLOCK).take(blocks, axis=0)
        rows -= self._levels.dc[blocks[0] * BLOCK // self._cell]
        return phase_steps(rows)

    def _cut(self, found: list[_Part], end: int) -> list[Burst]:
        counts = np.array([len(part.blocks) for part in found])
        offsets = np.cumsum(counts) - counts
        active = np.concatenate([part.blocks for part in found])
        first, last = active[offsets], active[offsets + counts - 1]
        block_power = self._levels.power.ravel()
        strengths = block_power[active].astype(np.float64)
        level = np.add.reduceat(strengths**2, offsets) / np.add.reduceat(strengths, offsets)  # edges weigh little
        cell = first * BLOCK // self._cell
        dc, noise = self._levels.dc[cell], self._levels.noise[cell]
        carriers = carrier_of([part.step for part in found])

        heads, tails = (first - 1) * BLOCK, (last + 2) * BLOCK
        head_power = power(slices(self._samples, heads, 3 * BLOCK) - dc[:, None])
        tail_power = power(slices(self._samples, tails - 3 * BLOCK, 3 * BLOCK) - dc[:, None])
        starts = np.maximum(heads + rising_edges(head_power, noise, level), 0)
        stops = np.minimum(tails - rising_edges(tail_power[:, ::-1], noise, level), end)

        bursts = []
        columns = (starts, stops, decibels(level / noise - 1), carriers, dc)
        for (blocks, _, others), start, stop, snr_db, carrier, offset in zip(
            found, *(column.tolist() for column in columns), strict=True
        ):
            if stop - start < MIN_BURST_SAMPLES:
                continue
            low = max(start - self.spacing.pad, 0)
            samples = self._samples[low : min(stop + self.spacing.pad, end)] - offset
            flaw = None
            if others is not None:
                _silence(samples, others * BLOCK - low)
            elif not self.spacing.trains and has_level_step(block_power[blocks[0] + 1 : blocks[-1]]):
                flaw = OVERLAP
            place, length = self._origin + start, stop - start
            bursts.append(Burst(place, length, samples, self._band, start - low, length, snr_db, carrier, flaw))
        return bursts


def require_finite(samples: Complex64Array) -> None:
    # The first test is far quicker, but a long stream of large values can fail it innocently.
    if not np.vdot(samples, samples).real < MAX_AMPLITUDE**2 and not np.abs(samples).max() < MAX_AMPLITUDE:
        raise InputError("the samples hold NaN, infinite or absurdly large values; is the sample format right?")


def _thresholds(levels: Levels) -> Float32Array:
    """Each cell's threshold, raised where the gain or the DC offset changes somewhere inside or beside it."""
    ahead = np.append(levels.threshold[1:], levels.threshold[-1])
    jumps = power(np.diff(levels.dc, prepend=levels.dc[0], append=levels.dc[-1]))
    return np.maximum(levels.threshold, ahead) + 2 * np.maximum(jumps[:-1], jumps[1:])


def _silence(samples: Complex64Array, block_starts: IntArray) -> None:
    """Blank other transmitters' blocks, and the half block on each side that holds their edges."""
    spans = (block_starts[:, None] + np.arange(-BLOCK // 2, BLOCK * 3 // 2)).ravel()
    samples[spans[(spans >= 0) & (spans < len(samples))]] = 0
