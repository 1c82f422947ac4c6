"""Names that help to find a transmitter, such as `433.912 MHz OOK, every 57 s`."""

from collections.abc import Iterable, Sequence

import numpy as np

from .modulation_results import UNKNOWN
from .tracking.group import Group

REPEAT = 0.1  # a pause under this share of the long ones lies within one report
ON_TIME = 0.1  # of the period, by which a report may be early or late
REGULAR = 0.7  # the share of reports that must be on time
MIN_PAUSES = 2


def period_of(runs: Iterable[Sequence[float]]) -> float | None:
    """The seconds between reports, if they are regular. Each run holds the times of bursts in one unbroken stream.

    A report may be several bursts in quick succession, and some may have been missed.
    """
    arrays = [np.array(times) for times in runs if len(times) > 1]
    if not arrays:
        return None
    repeat_s = REPEAT * max(0, np.quantile(np.concatenate([np.diff(times) for times in arrays]), 0.9))
    pauses = np.concatenate([np.diff(times[np.abs(np.diff(times, prepend=-np.inf)) > repeat_s]) for times in arrays])
    if len(pauses := pauses[pauses > 0]) < MIN_PAUSES:
        return None
    periods = pauses / np.quantile(pauses, 0.25, method="lower")
    counts = np.rint(periods).clip(1)
    on_time = np.abs(periods - counts) <= ON_TIME
    regular = on_time.sum() >= max(MIN_PAUSES, REGULAR * len(pauses))
    return float(np.median((pauses / counts)[on_time])) if regular else None


def name_for(group: Group, pulsed: bool, period_s: float | None) -> str:
    """What was windowed as pulses is on-off keyed, whatever else its modulation resembles."""
    modulation = "ook" if pulsed else group.modulation or UNKNOWN
    what = "signal" if modulation == UNKNOWN else modulation.upper()
    if group.frequency_hz is None:
        name = f"{what} at {(group.carrier_offset_hz or 0) / 1e3:+.0f} kHz"
    else:
        name = f"{group.frequency_hz / 1e6:.3f} MHz {what}"
    return f"{name}, every {_duration(period_s)}" if period_s else name


def _duration(seconds: float) -> str:
    if seconds >= 300:
        return f"{seconds / 60:.0f} min"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"
