"""The noise floor at the start of a stream, which may already hold signals."""

import numpy as np

from ..arrays import Complex64Array, Float32Array, require_finite, runs
from .background import SPUR_BINS, is_gaussian, is_spur
from .channel import channel_of
from .cutting import REFERENCE_HZ, Baseband, Cut, cut_around
from .fourier import Fourier
from .history import Past
from .kernels import entry
from .simd import LANES, scratch
from .spectrogram import Spectrogram, block_powers


def first_floor(past: Past, stop: int, least: float) -> Float32Array:
    """The noise in each bin, from the samples up to `stop`. Spurs and the receiver's filter are part of it.

    Anything modulated that stands 10 dB over the quietest fifth of the band is left out, and so will be detected.
    """
    grid = past.grid
    require_finite(samples := past.samples(0, stop))
    spectrogram, blocks = Spectrogram.of(grid), np.resize(samples, (-(-stop // grid.block), grid.block))
    powers = np.empty(blocks.shape, np.float32)
    for block in range(len(blocks)):
        block_powers(spectrogram, blocks[block], powers[block])
        past.dc[block] = spectrogram.dc[0]
    shape = _steady_power(powers.reshape(-1, grid.bins, LANES).mT.reshape(-1, grid.bins)[: stop // grid.bins])
    base = max(float(np.sort(shape)[grid.bins // 5]), least)
    raised = np.flatnonzero(shape > 2 * base)
    for head, tail in zip(*runs(raised, 2), strict=True):
        bins = raised[head:tail]
        if len(core := bins[shape[bins] > max(10 * base, shape[bins].max() / 100)].tolist()):
            cut = cut_around(past, 0, core[0], core[-1], REFERENCE_HZ)
            samples = (
                Baseband(past, cut).extend(stop - grid.block - grid.bins if stop > 2 * grid.block else stop).samples
            )
            if _is_modulated(past, cut, samples, core[0], core[-1], base, Fourier.up_to(SPUR_BINS), samples.copy()):
                shape[bins] = base
    return shape


@entry
def _is_modulated(
    past: Past,
    cut: Cut,
    samples: Complex64Array,
    low: int,
    high: int,
    noise: float,
    fourier: Fourier,
    room: Complex64Array,
) -> int:
    channel = channel_of(past, cut, low, high, noise, scratch(past.bins, np.float32))
    return int(not is_spur(samples, channel, 0.0, fourier, room) and not is_gaussian(samples, channel, room))


def _steady_power(powers: Float32Array) -> Float32Array:
    """Each bin's mean power, or less where a low quantile shows that it is often free. (frames, bins) -> (bins,)."""
    low = np.sort(powers.T)[:, int(0.3 * len(powers))] / -np.log(0.7)
    shape = np.minimum(powers.mean(axis=0), 1.3 * low)
    around = np.sort([np.roll(shape, shift) for shift in range(-4, 5)], axis=0)[4]
    return np.maximum(shape, around).astype(np.float32)
