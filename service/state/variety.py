"""Choosing which of an emitter's bursts to keep, so that they vary in time, carrier and level."""

from collections.abc import Sequence

import numpy as np

from ...signals.arrays import FloatArray
from ..store.examples import Entry

LEAST_SPANS = 86_400.0, 5000.0, 10.0  # seconds, hertz and decibels: what varies by less is not stretched to matter
GAIN = 2.0  # times the room of the burst that it replaces, so that like bursts cause hardly any writes
REFRESH_S = 6 * 3600.0


def _room(entries: Sequence[Entry]) -> FloatArray:
    """Each burst's distance to its two nearest neighbours. An axis counts by its span, so none outgrows the others."""
    points = np.array([(entry.time, entry.carrier_hz, entry.snr_db) for entry in entries])
    points /= np.maximum(np.ptp(points, axis=0), LEAST_SPANS)
    squares = sum((axis[:, None] - axis) ** 2 for axis in points.T)
    return np.sqrt(np.sort(squares, axis=1)[:, 1:3]).sum(axis=1)


def most_crowded(entries: Sequence[Entry]) -> Entry:
    return entries[int(_room(entries).argmin())]


def replaced_by(new: Entry, entries: Sequence[Entry]) -> Entry | None:
    """The most crowded of a full set, if the new burst is unlike the rest or none of them is recent."""
    room = _room([*entries, new])
    row, stale = int(room[:-1].argmin()), new.time - max(entry.time for entry in entries) > REFRESH_S
    return entries[row] if stale or room[-1] > GAIN * room[row] else None
