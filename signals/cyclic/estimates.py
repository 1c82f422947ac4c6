"""A signal's carrier, rate and other parameters, once its modulation says which evidence to believe."""

from typing import NamedTuple

import numpy as np

from . import FOURFOLD, TWO_TONES
from .chirps import sweeps
from .cycles import SIGNIFICANT
from .evidence import Evidence
from .features import Analysis
from .framing import Frame
from .prefix import SURE, cyclic_prefix
from .rows import wrapped
from .timing import timing

AMPLITUDE_KEYED = ("ook", "ask")
WITH_CARRIER = (*AMPLITUDE_KEYED, "am-dsb", "carrier")
REAL_VALUED = ("bpsk", "pam4", *WITH_CARRIER)
ANALOGUE = ("wbfm", "am-dsb", "carrier")
SHAPED = ("bpsk", "qpsk", "8psk", "pam4", "qam16", "qam64")
MIN_TONE_SHARE = 0.2
SAME_RATE = 0.04
FAINT_PREFIX_TRIES = 16


class Estimates(NamedTuple):
    """In cycles per sample of the burst, or in its samples."""

    carrier: float
    bandwidth: float  # holds 96% of the power
    symbol_rate: float | None
    cyclic_frequencies: list[float]
    coding: str | None = None
    pulse_widths: list[float] | None = None
    gap_widths: list[float] | None = None
    spreading_factor: int | None = None
    subcarrier_spacing: float | None = None


def estimates(evidence: Evidence, row: int, frame: Frame, modulation: str) -> Estimates:
    """The frame's lines are the finer measure. Timing the whole burst is the surer, where its levels are clear."""
    found, keyed, more = evidence.analysis.found, evidence.keyings[row], {}
    carrier, rate, sides = _from_lines(evidence.analysis, row, modulation)
    carrier = frame.centre + (found.centre[row] + carrier) / frame.stretch
    rate, sides = rate and rate / frame.stretch, [side / frame.stretch for side in sides]
    bandwidth = np.ptp(found.band.edges[row]) / frame.stretch

    if modulation == "lora":
        (carrier, bandwidth, factor), sides = sweeps(keyed), []
        rate, more = factor and bandwidth / 2**factor, {"spreading_factor": factor}
    elif modulation == "ofdm":
        if (prefix := evidence.prefixes[row]).height < SIGNIFICANT:
            prefix = cyclic_prefix(keyed.narrowed, FAINT_PREFIX_TRIES)
        if prefix.score > SURE:
            rate, more = prefix.symbol_rate / keyed.divisor, {"subcarrier_spacing": 1 / (prefix.lag * keyed.divisor)}
    elif modulation in (*AMPLITUDE_KEYED, *TWO_TONES):
        track = keyed.amplitude if modulation in AMPLITUDE_KEYED else keyed.frequency
        if timed := timing(track):
            more = {"coding": timed.coding, "pulse_widths": timed.pulses, "gap_widths": timed.gaps}
            if not rate or (timed.coding and abs(rate * timed.chip - 1) > SAME_RATE):
                rate = 1 / timed.chip
                sides = [0.0, -rate, rate] if modulation in AMPLITUDE_KEYED else []
            middle, spacing = (track.lower + track.upper) / 2, track.upper - track.lower
            if modulation in TWO_TONES and abs(wrapped(middle - carrier)) > 0.15 * spacing:
                carrier, sides = middle, []
            bandwidth = max(bandwidth, spacing + rate / 2) if modulation in TWO_TONES else bandwidth

    rate = float(rate) if rate else None
    cycles = [2 * carrier + side for side in sorted(sides)] + [4 * carrier] * (modulation in FOURFOLD)
    cycles = ([rate] if rate else []) + wrapped(np.array(cycles)).tolist()
    return Estimates(float(wrapped(carrier)), float(bandwidth), rate, cycles)._replace(**more)


def _from_lines(analysis: Analysis, row: int, modulation: str) -> tuple[float, float | None, list[float]]:
    """The carrier, the rate and the conjugate lines about twice the carrier, in the centred frame.

    A modulation that is not one of the usual ones is given whichever lines stand out.
    """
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
    elif modulation in TWO_TONES:
        carrier, rate = (lower + upper) / 4 if paired else 0.0, clock
        sides = [(lower - upper) / 2, (upper - lower) / 2] if paired else []
    elif modulation == "4fsk":
        rate = clock
    elif modulation == "ofdm":
        rate = None
    elif modulation in WITH_CARRIER and analysis.tone.height[row] > MIN_TONE_SHARE:
        carrier, rate, sides = analysis.tone.frequency[row], clock, [0.0, -clock, clock]
    elif modulation in REAL_VALUED or (modulation not in SHAPED and doubled_height > SIGNIFICANT):
        carrier, rate = doubled / 2, clock if modulation in REAL_VALUED else rate
        sides = ([0.0, -rate, rate] if rate else [0.0]) if doubled_height > SIGNIFICANT else []
    elif modulation in SHAPED:
        carrier, rate = analysis.symbols.carrier[row] * (modulation in FOURFOLD), clock
    return (carrier, None, sides[:1]) if modulation in ANALOGUE else (carrier, rate, sides)
