"""Where in the spectrum a signal lies."""

from typing import NamedTuple

import numpy as np

from ..arrays import Float32Array, FloatArray
from .compiled import compiled
from .rows import interpolated, rolled, wrapped

COARSE_BINS = 256
QUANTILES = np.array([0.02, 0.1, 0.25, 0.4, 0.5, 0.6, 0.75, 0.9, 0.98])


class Occupancy(NamedTuple):
    """One entry per row. Frequencies are in cycles per sample, and powers relative to the row's mean."""

    centre: FloatArray
    width: FloatArray  # holds the middle 80% of the signal's power
    noise: FloatArray  # over the whole sampled band
    contrast: FloatArray  # log-likelihood that there is a band at all
    edges: FloatArray  # (rows, QUANTILES): how far from the centre each share of the power is reached


def occupancy(spectra: Float32Array) -> Occupancy:
    """Shape of `spectra`: (rows, bins), power in FFT order with a mean of 1. `bins` is a power of two."""
    count, bins = spectra.shape
    middle, reach, noise, contrast = _likeliest_box(
        spectra.reshape(count, min(COARSE_BINS, bins // 2), -1).mean(axis=2)
    )
    shift = np.rint(middle * bins).astype(int)
    near = np.abs(np.arange(bins, dtype=np.float32) - bins // 2) <= (1.4 * reach * bins)[:, None]
    excess = (rolled(spectra, shift + bins // 2) - noise[:, None].astype(np.float32)) * near
    shares = _rising_shares(excess)
    above = np.array([np.searchsorted(row, QUANTILES) for row in shares]).clip(1, bins)
    before, after = interpolated(shares, above - 1.0), interpolated(shares, above + 0.0)
    edges = (above - 1.5 + ((QUANTILES - before) / (after - before + 1e-9)).clip(0, 1)) / bins - 0.5
    offset, width = (edges[:, 1] + edges[:, -2]) / 2, np.maximum(edges[:, -2] - edges[:, 1], 4 / bins)
    return Occupancy(wrapped(shift / bins + offset), width, noise, contrast * bins, edges - offset[:, None])


@compiled
def _rising_shares(excess: Float32Array) -> Float32Array:
    """The share of each row's sum that lies below each bin's edge, held where noise would make it fall."""
    shares = np.zeros((len(excess), excess.shape[1] + 1), np.float32)
    for row in range(len(excess)):
        scale, total, most = 1 / max(excess[row].sum(), 1e-6), 0.0, 0.0
        for index in range(excess.shape[1]):
            total += excess[row, index]
            most = max(most, total)
            shares[row, index + 1] = most * scale
    return shares


def _likeliest_box(coarse: Float32Array) -> tuple[FloatArray, FloatArray, FloatArray, FloatArray]:
    """The middle and half-width of the band that best explains a spectrum as two levels; the lower; the gain."""
    count, bins = coarse.shape
    widths = np.unique(np.rint(np.geomspace(1, 0.88 * bins, 22)).astype(int))
    totals = np.cumsum(np.hstack([np.zeros((count, 1)), coarse, coarse]), axis=1) / bins
    inside = np.stack([totals[:, width : width + bins] - totals[:, :bins] for width in widths], axis=1)
    share = (widths / bins)[:, None].astype(np.float32)
    # The floor keeps a clean signal's far skirts from deciding its band.
    high, low = (
        inside.astype(np.float32) / share,
        (totals[:, bins, None, None] - inside).astype(np.float32) / (1 - share),
    )
    gains = -(share * np.log(high + 1e-3) + (1 - share) * np.log(low + 1e-3)) * (high > low)
    best = gains.reshape(count, -1).argmax(axis=1)
    at, reach = (np.arange(count), best // bins, best % bins), widths[best // bins] / (2 * bins)
    return at[2] / bins + reach, reach + 0.5 / bins, low[at].clip(1e-5, 0.995).astype(float), gains[at].clip(0)
