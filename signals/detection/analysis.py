"""The detector's first stage: from samples to a whitened spectrogram, and the wide packets that it cannot hold."""

from collections.abc import Iterator

import numpy as np

from ..arrays import MAX_AMPLITUDE, NOT_FINITE, TINY, Complex64Array, require_finite
from ..errors import InputError
from .first_floor import first_floor
from .history import NEVER, Past, noise_in
from .kernels import entry
from .noise_floor import FIRST_BLOCKS, NoiseFloor, whiten
from .reductions import fill
from .simd import aligned
from .source import Source, read, source_of
from .spectrogram import BLOCK_FRAMES, Spectrogram, block_powers
from .wide_packets import IMPULSE_SAMPLES, PACKET, Packet, Packets, WidePackets, find_packets


class Analysis:
    def __init__(self, past: Past, quantum: float) -> None:
        self.blocks = 0  # that have been analysed
        self._past, self._block = past, past.grid.block
        self._count = 0  # samples that have come in
        self._least = max(quantum**2 / 2, TINY)
        self._spectrogram = Spectrogram.of(past.grid)
        self._floor: NoiseFloor | None = None
        self._finder = WidePackets.of(past.grid, self._least)
        self._samples = aligned(self._block, np.complex64)

    def push(self, samples: Complex64Array) -> list[Packet]:
        self._past.write(self._count, samples)
        return self.advance(len(samples))

    def advance(self, count: int) -> list[Packet]:
        """Go through the blocks that so many more samples complete, which are already in the past's `raw`."""
        self._count += count
        if (blocks := self._count // self._block) < max(FIRST_BLOCKS, self.blocks + 1):
            return []
        return self._analyse(self._past.raw._replace(stop=self._count), blocks, FIRST_BLOCKS * self._block)

    def finish(self, silent_blocks: int) -> Iterator[list[Packet]]:
        """The last block is filled by reflection, so that it is measured like any other. Silence follows it."""
        past, block = self._past, self._block
        past.end[0] = end = self._count
        tail = past.samples(max(end - block, 0), end)
        if not (opening := end - end % past.bins):
            require_finite(tail)
            return
        yield self._analyse(past.raw._replace(stop=end), end // block, opening)
        if end % block:
            yield self._analyse_block(np.pad(tail, (0, -end % block), "symmetric")[-block:])
        for _ in range(silent_blocks):
            yield self._analyse_block(np.full(block, past.dc_in(self.blocks - 1), np.complex64))

    def _analyse_block(self, samples: Complex64Array) -> list[Packet]:
        return self._analyse(source_of(samples)._replace(stop=NEVER), self.blocks + 1, 0)

    def _analyse(self, source: Source, stop: int, opening: int) -> list[Packet]:
        """The blocks before `stop`. The first floor is taken from `opening` samples."""
        past, first = self._past, self.blocks
        if self._floor is None:
            self._floor = NoiseFloor.starting_at(first_floor(past, opening, self._least), past.grid, self._least)
        found = np.empty((stop - first + 1) * self._block // IMPULSE_SAMPLES, PACKET)
        count = _analyse(source, past, self._spectrogram, self._floor, self._finder, first, stop, self._samples, found)
        if count < 0:
            raise InputError(NOT_FINITE)
        self.blocks = stop
        return list(map(Packet._make, found[:count].tolist()))


@entry
def _analyse(
    source: Source,
    past: Past,
    spectrogram: Spectrogram,
    floor: NoiseFloor,
    finder: WidePackets,
    first: int,
    stop: int,
    samples: Complex64Array,
    found: Packets,
) -> int:
    """Returns the number of packets found in these blocks, or -1 for samples that are no usable numbers."""
    count = 0
    for block in range(first, stop):
        place, start = block % len(past.dc), block * len(samples)
        cells = past.ratios[place * len(samples) : (place + 1) * len(samples)]
        read(source, start, 0j, samples)
        if not block_powers(spectrogram, samples, spectrogram.powers) < MAX_AMPLITUDE**2:
            return -1
        past.dc[place] = spectrogram.dc[0]
        whiten(floor, samples, spectrogram.powers, cells, past.levels[place * BLOCK_FRAMES :], noise_in(past, block))
        if past.end[0] < start + len(samples):
            fill(cells[max(past.end[0] - start, 0) // past.bins * past.bins :], 0.0)
        count += find_packets(finder, past, block, samples, spectrogram.fourier, found[count:])
    return count
