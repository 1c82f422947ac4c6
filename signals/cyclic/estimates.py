"""A signal's carrier, symbol rate and cyclic frequencies, once its modulation says which lines to believe."""

from typing import NamedTuple

import numpy as np

from ..arrays import Complex64Array, power
from . import FOURFOLD
from .cycles import SIGNIFICANT
from .features import Analysis
from .framing import Frame
from .rows import fft, wrapped

REAL_VALUED = ("bpsk", "pam4", "ook", "am-dsb")
ANALOGUE = ("wbfm", "am-dsb")
SHAPED = ("bpsk", "qpsk", "8psk", "pam4", "qam16", "qam64")
FREQUENCY_KEYED = ("msk", "gfsk", "cpfsk", "2fsk")
MIN_TONE_SHARE = 0.2
OFDM_LAGS = 6


class Estimates(NamedTuple):
    """In cycles per sample of the burst."""

    carrier: float
    bandwidth: float  # holds 96% of the power
    symbol_rate: float | None
    cyclic_frequencies: list[float]


def estimates(analysis: Analysis, row: int, frame: Frame, modulation: str) -> Estimates:
    """A modulation that is not one of the usual ones is given whichever lines stand out."""
    found = analysis.found
    (clock, clock_height), (doubled, doubled_height), (lower, lower_height), (upper, upper_height) = (
        (line.frequency[row], line.height[row]) for line in (found.clock, found.doubled, found.lower, found.upper)
    )
    width, pair_height = found.band.width[row], min(lower_height, upper_height)
    paired = pair_height > SIGNIFICANT and abs(lower + upper) < 0.4 * width
    carrier, rate, sides = 0.0, clock if clock_height > SIGNIFICANT else None, []

    if modulation == "oqpsk":
        carrier, rate = (lower + upper) / 4, (upper - lower) / 2
        sides = [-rate, rate]
    elif modulation == "msk" or (modulation == "gfsk" and paired and abs(found.rate[row] / (upper - lower) - 1) < 0.02):
        carrier, rate = (lower + upper) / 4, upper - lower
        sides = [-rate / 2, rate / 2]
    elif modulation in FREQUENCY_KEYED:
        carrier, rate = (lower + upper) / 4 if paired else 0.0, clock
        sides = [(lower - upper) / 2, (upper - lower) / 2] if paired else []
    elif modulation == "ofdm":
        rate = _ofdm_rate(found.filtered[row], width)
    elif modulation in ("ook", "am-dsb") and analysis.tone.height[row] > MIN_TONE_SHARE:
        carrier, rate, sides = analysis.tone.frequency[row], clock, [0.0, -clock, clock]
    elif modulation in REAL_VALUED or (modulation not in SHAPED and doubled_height > SIGNIFICANT):
        carrier, rate = doubled / 2, clock if modulation in REAL_VALUED else rate
        sides = ([0.0, -rate, rate] if rate else [0.0]) if doubled_height > SIGNIFICANT else []
    elif modulation in SHAPED:
        carrier, rate = analysis.symbols.carrier[row] * (modulation in FOURFOLD), clock
    if modulation in ANALOGUE:
        rate, sides = None, sides[:1]

    carrier = frame.centre + (found.centre[row] + carrier) / frame.stretch
    rate = rate and float(rate / frame.stretch)
    cycles = [2 * carrier + side / frame.stretch for side in sorted(sides)] + [4 * carrier] * (modulation in FOURFOLD)
    bandwidth = float(np.ptp(found.band.edges[row]) / frame.stretch)
    return Estimates(float(wrapped(carrier)), bandwidth, rate, [rate] * bool(rate) + wrapped(np.array(cycles)).tolist())


def _ofdm_rate(samples: Complex64Array, width: float) -> float:
    """The cyclic prefix repeats the end of each symbol, so the product at that lag pulses once a symbol."""
    correlation = power(fft.ifft(power(fft.fft(samples, 2 * len(samples)))))[: len(samples) // 4]
    peaks = 1 + np.flatnonzero((correlation[1:-1] > correlation[:-2]) & (correlation[1:-1] >= correlation[2:]))
    peaks = peaks[peaks > min(8 / width, len(samples) / 16)]
    lags = peaks[np.argsort(-correlation[peaks])[:OFDM_LAGS]].tolist() or [len(samples) // 4]
    return max(_pulsing(samples, lag) for lag in lags)[1]


def _pulsing(samples: Complex64Array, lag: int) -> tuple[float, float]:
    """How strongly, and at what rate, the product at that lag pulses. Chance gives peaks too, but they do not pulse."""
    products, size = samples[lag:] * samples[:-lag].conj(), 8 * len(samples)
    along = (products * np.exp(-1j * np.angle(total := products.sum()))).real
    spectrum = power(fft.rfft(along - along.mean(), size))
    # The pulses are short, so their harmonics are as strong as the fundamental, and fix it more finely.
    candidates = np.arange(size / (1.55 * lag), size / (1.02 * lag), 0.25)
    summed = spectrum.take(np.rint(np.outer(np.arange(1, 5), candidates)).astype(int), mode="clip").sum(axis=0)
    return float(summed.max() + abs(total) ** 2 / 2), float(candidates[summed.argmax()] / size)
