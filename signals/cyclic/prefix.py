"""OFDM's cyclic prefix, which repeats the end of each symbol one reciprocal of the subcarrier spacing earlier."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, Float32Array
from .rows import fft, power

MOST_SAMPLES = 1 << 15
SHORTEST_LAG = 12
CELLS = 32  # of one lag
HARMONICS = np.arange(1, 7)
SURE = 22.0  # a score that the best of many chance peaks seldom reaches
PREFIXES = (1 / 40, 0.3)  # of a symbol's useful part


class Prefix(NamedTuple):
    lag: float = 0.0  # samples
    symbol_rate: float = 0.0
    height: float = 0.0  # of the autocorrelation's power at the lag, over its background
    pulsing: float = 0.0  # of the product at that lag, in standard deviations of chance

    @property
    def score(self) -> float:
        """A chirp's product pulses too, but has no peak."""
        return self.height + 2 * min(self.pulsing, 4 * self.height)


def cyclic_prefix(samples: Complex64Array, tries: int) -> Prefix:
    """An echo or chance gives the autocorrelation a peak too, but only a prefix makes the product pulse.

    At most `tries` of the highest peaks are tested for that.
    """
    samples = samples[:MOST_SAMPLES]
    reach = len(samples) // 3
    if reach < 4 * SHORTEST_LAG:
        return Prefix()
    size = fft.next_fast_len(len(samples) + reach, real=True)
    spectrum = power(fft.fft(samples, size))
    # A spur would correlate at every lag.
    correlation = power(fft.rfft(np.minimum(spectrum, 12 * spectrum.mean()))[:reach])
    heights = correlation / (len(samples) - np.arange(reach, dtype=np.float32))
    heights /= _median(heights[SHORTEST_LAG :: 1 + reach // 256]) / np.log(2) + 1e-20
    heights /= 1 + len(samples) / (2 * np.arange(1, reach + 1, dtype=np.float32)) ** 2  # a band's sharp edges ring
    inner = heights[SHORTEST_LAG:-1]
    peaks = SHORTEST_LAG + np.flatnonzero(
        (inner > heights[SHORTEST_LAG - 1 : -2]) & (inner >= heights[SHORTEST_LAG + 1 :])
    )
    found = [Prefix()]
    for lag in peaks[np.argsort(-heights[peaks])[:tries]].tolist():
        if heights[lag] > heights[peaks].max() / 4:
            before, top, after = np.sqrt(heights[lag - 1 : lag + 2]).tolist()
            exact = lag + (after - before) / (4 * top - 2 * before - 2 * after + 1e-20)
            rate, pulsing = _pulsing(samples, lag)
            found.append(Prefix(exact, rate, top**2, pulsing))
    return max(found, key=lambda prefix: prefix.score)


def _pulsing(samples: Complex64Array, lag: int) -> tuple[float, float]:
    """At what rate, and how surely."""
    cell = max(1, lag // CELLS)
    count = (len(samples) - lag) // cell
    products = np.vecdot(samples[: count * cell].reshape(-1, cell), samples[lag:][: count * cell].reshape(-1, cell))
    along = (products * np.exp(-1j * np.angle(products.sum())).astype(np.complex64)).real
    size = 4 << count.bit_length()
    spectrum = power(fft.rfft(along - along.mean(), size))
    rates = np.arange(
        size * cell / (lag * (1 + PREFIXES[1])), size * cell / (lag * (1 + PREFIXES[0])), 1 / len(HARMONICS)
    )
    heights = spectrum.take(np.rint(np.outer(HARMONICS, rates)).astype(int), mode="clip")
    usual = _median(spectrum[int(rates[0] / 2) : int(rates[-1] * (len(HARMONICS) + 2)) : 4]) / np.log(2) + 1e-20
    # The rate says how long the prefix is, and so how strong each harmonic should be.
    weights = np.sinc(np.outer(HARMONICS, 1 - lag * rates / (size * cell))) ** 2
    scores = ((heights / usual - 1) * weights).sum(axis=0) / np.sqrt((weights**2).sum(axis=0))
    return float(rates[scores.argmax()] / (size * cell)), float(scores.max())


def _median(values: Float32Array) -> float:
    return float(np.sort(values)[len(values) // 2])  # several times quicker than NumPy's, on so few
