"""Keeping quiet about what has always been in the part of the band that an earlier release did not watch."""

import logging

from ...models.decisions import Decision
from ..pipeline import Pipeline
from ..settings import Settings
from ..store.database import Store
from .activity import Activities
from .enrolment import Enrolment
from .groups import Groups

BASELINE_S = 1800.0  # of uptime, which begins with the migration

log = logging.getLogger(__name__)


class Baseline:
    def __init__(
        self, store: Store, settings: Settings, enrolment: Enrolment, groups: Groups, activities: Activities
    ) -> None:
        self._store, self._activities = store, activities
        self._watched_hz = store.state.number("watched_hz")  # the earlier bundle's rate; 0 where there is no baseline

    def begin(self) -> None:
        if left_s := self.left_s():
            log.info("for %.0f minutes, what the last release did not watch is learnt without alerts", left_s / 60)

    def left_s(self) -> float:
        return max(BASELINE_S - self._activities.uptime(), 0.0) if self._watched_hz else 0.0

    def due(self) -> bool:
        return bool(self._watched_hz) and not self.left_s()

    def summary(self) -> dict[str, float]:
        return {"baseline_left_s": round(self.left_s())}

    def covers(self, decision: Decision) -> bool:
        """Whether the earlier release would have passed over this burst."""
        return abs(decision.carrier_offset_hz or 0) > self._watched_hz / 2 or decision.outlier_probability is None

    async def end(self, pipeline: Pipeline) -> None:
        with self._store.transaction():
            self._store.state.save_numbers(watched_hz=0)
        self._watched_hz = 0
