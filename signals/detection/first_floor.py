"""The noise floor at the start of a stream, which may already hold signals."""

import numpy as np

from ..arrays import Complex64Array, Float32Array, power, runs
from .background import is_gaussian, is_spur
from .cutting import Cut
from .history import Past
from .spectrogram import Spectrogram


def first_floor(past: Past, stop: int, least: float) -> Float32Array:
    """The noise in each bin, from the samples up to `stop`. Spurs and the receiver's filter are part of it.

    Anything modulated that stands 10 dB over the quietest fifth of the band is left out, and so will be detected.
    """
    grid = past.grid
    spectra, dc = Spectrogram(grid).transform(np.resize(past.raw.read(0, stop), stop + -stop % grid.block))
    past.dc.ring[0] = dc[0]
    shape = _steady_power(spectra[: stop // grid.bins])
    base = max(float(np.sort(shape)[grid.bins // 5]), least)
    raised = np.flatnonzero(shape > 2 * base)
    for head, tail in zip(*runs(raised, 2), strict=True):
        bins = raised[head:tail]
        if len(core := bins[shape[bins] > max(10 * base, shape[bins].max() / 100)].tolist()):
            cut = Cut.around(past, 0, core[0], core[-1])
            cut.extend(stop - grid.block - grid.bins if stop > 2 * grid.block else stop)
            channel = cut.channel(core[0], core[-1], base)
            if not is_spur(cut.samples, channel) and not is_gaussian(cut.samples, channel):
                shape[bins] = base
    return shape


def _steady_power(spectra: Complex64Array) -> Float32Array:
    """Each bin's mean power, or less where a low quantile shows that it is often free. (frames, bins) -> (bins,)."""
    powers = power(spectra)
    low = np.sort(powers.T)[:, int(0.3 * len(powers))] / -np.log(0.7)
    shape = np.minimum(powers.mean(axis=0), 1.3 * low)
    around = np.sort([np.roll(shape, shift) for shift in range(-4, 5)], axis=0)[4]
    return np.maximum(shape, around).astype(np.float32)
