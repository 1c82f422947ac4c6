"""Which of the bursts under one label are from the transmitter that it names."""

from collections.abc import Sequence

import numpy as np

from .arrays import BoolArray
from .detection.burst import Burst
from .hopping import USUAL_CENTRE_HZ, grid_of

SAME_CARRIER_HZ = 30e3  # what a resonator moves between a room and a freezer
SAME_BANDWIDTH = 2.5  # a ratio, as is the next
SAME_DURATION = 1.5
SAME_LEVEL_DB = 12.0
MAX_CANDIDATES = 256


def as_neighbour(burst: Burst) -> str:
    """Why a burst that is not dominant is set aside."""
    where = f"{burst.frequency_hz / 1e6:.3f} MHz" if burst.frequency_hz else f"{burst.offset_hz / 1e3:+.0f} kHz"
    return f"{'an always-on signal' if burst.lasting else 'a neighbour'} at {where}, not the dominant transmitter"


def dominant(bursts: Sequence[Burst]) -> BoolArray:
    """True for the bursts of the dominant transmitter, whose amplitudes add up to the most. No samples are read.

    That sum lets neither one loud neighbour nor many faint ones win. Bursts are of one transmitter if they share a
    carrier or a grid of channels, a bandwidth, and either a level or a duration.
    What was not measured agrees with anything. An always-on
    signal is never dominant.
    """
    if all(burst.precut for burst in bursts):
        return np.ones(len(bursts), bool)
    carrier_hz, bandwidth_hz, snr_db, seconds, lasting = np.array(
        [
            (
                burst.frequency_hz or burst.offset_hz,
                burst.bandwidth_hz,
                burst.snr_db,
                max(burst.extent, 1) / (burst.band.rate_hz or 1),
                burst.lasting,
            )
            for burst in bursts
        ]
    ).T

    ppm_hz = 1e-6 * (bursts[0].band.centre_hz or USUAL_CENTRE_HZ)
    hopping = grid_of(np.nan_to_num(carrier_hz), ppm_hz)[1]

    def alike(row: int) -> BoolArray:
        apart = np.abs(carrier_hz - carrier_hz[row]) > np.fmax(SAME_CARRIER_HZ, bandwidth_hz[row] / 2)
        apart &= ~(hopping & hopping[row])
        apart |= np.abs(np.log(bandwidth_hz / bandwidth_hz[row])) > np.log(SAME_BANDWIDTH)
        other_length = np.abs(np.log(seconds / seconds[row])) > np.log(SAME_DURATION)
        return ~apart & ~(other_length & (np.abs(snr_db - snr_db[row]) > SAME_LEVEL_DB)) & (lasting == 0)

    amplitudes = 10 ** (np.nan_to_num(snr_db) / 20)
    candidates = range(0, len(bursts), -(-len(bursts) // MAX_CANDIDATES))
    group = np.flatnonzero(max(map(alike, candidates), key=lambda members: amplitudes[members].sum()))
    if not len(group):
        return lasting < 0
    # The candidate that gathers most may lie between two transmitters, so the group is drawn again about its middle.
    order = group[np.argsort(carrier_hz[group])]
    weights = amplitudes[order].cumsum()
    return alike(int(order[np.searchsorted(weights, weights[-1] / 2)]))
