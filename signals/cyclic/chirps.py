"""LoRa's parameters. A sweep of bandwidth B takes 2^SF / B, so B^2 over its slope is a power of two."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, power
from .keying import Keying
from .rows import fft

SPREADING_FACTORS = range(5, 13)
BINS = 128


class Sweeps(NamedTuple):
    """In cycles per sample of the burst."""

    centre: float
    bandwidth: float
    spreading_factor: int | None


def sweeps(keyed: Keying) -> Sweeps:
    centre, width = _flat_band(keyed.narrowed, keyed.centre * (keyed.divisor == 1))
    centre, slope = keyed.centre + centre / keyed.divisor, _slope(keyed.narrowed, width)
    if (factor := round(np.log2(width**2 / (slope + 1e-12)))) not in SPREADING_FACTORS:
        return Sweeps(centre, width / keyed.divisor, None)
    return Sweeps(centre, (slope * 2**factor) ** 0.5 / keyed.divisor, factor)


def _flat_band(samples: Complex64Array, about: float) -> tuple[float, float]:
    """Its centre, from `about`, and its width at half the power."""
    segments = np.pad(samples, (0, -len(samples) % BINS)).reshape(-1, BINS)
    shift = round(about * BINS)
    spectrum = np.roll(power(fft.fft(segments)).sum(axis=0), BINS // 2 - shift)
    smooth = np.convolve(spectrum, np.ones(5) / 5, "same")
    (inside,) = np.nonzero(smooth >= 0.42 * np.median(smooth[smooth >= smooth.mean()]))
    return ((inside[0] + inside[-1]) / 2 + shift) / BINS - 0.5 - about, (inside[-1] - inside[0] + 1) / BINS


def _slope(samples: Complex64Array, width: float) -> float:
    """The product at a lag is a tone at the slope times the lag, whatever the symbol and its direction.

    Each lag's tone says how long the next lag may be, up to a quarter of a symbol.
    """
    slope, lag = 0.0, max(2, round(8 / width))
    for _ in range(3):
        lag = min(lag, len(samples) // 4)
        products = samples[lag:] * samples[:-lag].conj()
        size = 1 << len(products).bit_length()
        spectrum = power(fft.fft(products - products.mean(), size))
        folded = spectrum[1 : size // 2] + spectrum[: size // 2 : -1]
        # Each new symbol shifts the tone's phase, which spreads it over the symbol rate.
        spread = max(1, int(size * slope / width))
        totals = np.cumsum(np.pad(folded, (spread + 1, spread)), dtype=float)
        peak = int((totals[2 * spread + 1 :] - totals[: -2 * spread - 1]).argmax())
        near = np.arange(max(peak - 2 * spread, 0), min(peak + 2 * spread + 1, len(folded)))
        slope = float((near + 1) @ folded[near] / (folded[near].sum() + 1e-20)) / size / lag
        lag = max(lag, round(width / (slope + 1e-12) / 4))
    return slope
