"""Grouping bursts that have no fingerprint by their description: frequency, bandwidth and duration."""

from collections.abc import Iterable
from math import inf

from ...signals.detection.burst import Burst
from ...signals.dominance import SAME_BANDWIDTH
from .group import Group

ALERTING_BURSTS = 2  # of a signal that no kind fits
SAME_DURATION = 3.0  # a ratio, either way: a sensor may send its packet once or several times over


def most_alike(groups: Iterable[Group], burst: Burst) -> Group | None:
    """The group that a burst's description fits: an established one if any does, and of those the nearest."""
    fitting = [
        group
        for group in groups
        if group.bandwidth_hz
        and group.lasting == burst.lasting
        and group.apart_hz(burst.frequency_hz, burst.offset_hz) <= group.channel_hz
        and 1 / SAME_BANDWIDTH < burst.bandwidth_hz / group.bandwidth_hz < SAME_BANDWIDTH
        and (burst.lasting or 1 / SAME_DURATION < burst.duration_s / (group.duration_s or inf) < SAME_DURATION)
    ]
    return min(
        fitting,
        key=lambda group: (group.state == "pending", group.apart_hz(burst.frequency_hz, burst.offset_hz)),
        default=None,
    )
