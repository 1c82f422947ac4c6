"""Keeping quiet about what has always been in the part of the band that an earlier release did not watch."""

from ...models.decisions import Decision
from ..store.database import Store

BASELINE_S = 1800.0  # of uptime, which begins with the migration


class Baseline:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._watched_hz = store.state.number("watched_hz")  # the earlier bundle's rate; 0 where there is no baseline

    def left_s(self, uptime: float) -> float:
        return max(BASELINE_S - uptime, 0.0) if self._watched_hz else 0.0

    def covers(self, decision: Decision, uptime: float) -> bool:
        """Whether the earlier release would have passed over this burst, if it is still too soon to alert on such."""
        outside = abs(decision.carrier_offset_hz or 0) > self._watched_hz / 2
        return self.left_s(uptime) > 0 and (outside or decision.outlier_probability is None)

    def end(self) -> None:
        with self._store.transaction():
            self._store.state.save_numbers(watched_hz=0)
        self._watched_hz = 0
