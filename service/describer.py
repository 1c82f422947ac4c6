"""Giving each unknown group its modulation and symbol rate, in the background."""

import asyncio
import contextlib
import sqlite3
import statistics
import time
from collections.abc import Callable

from ..models.tracking.group import Group
from .inference.modulation import Analyst
from .ledger import Ledger
from .runtime.supervisor import WorkerLostError
from .store.database import Store, group_owner

EXAMPLES = 5  # vote on an established group
IDLE_S = 0.1
PENDING_PAUSE = 20  # times the work: most pending groups are known emitters' strays, and come in floods


class Describer:
    """A group is described once while it is pending, and for good when it is established, which announces its alert."""

    def __init__(self, analyst: Analyst, store: Store, ledger: Ledger, rate_hz: Callable[[], float | None]) -> None:
        self._analyst, self._store, self._ledger, self._rate_hz = analyst, store, ledger, rate_hz

    async def run(self) -> None:
        pending_at = 0.0
        while True:
            groups = self._ledger.tracker.groups.values()
            if group := next((own for own in groups if own.state != "pending" and not own.described), None):
                await self._describe(group, EXAMPLES)
                group.described = True
                self._ledger.announce(group)
            elif time.monotonic() >= pending_at and (new := [own for own in groups if own.modulation is None]):
                started = time.monotonic()
                await self._describe(max(new, key=lambda own: own.bursts), 1)
                await asyncio.sleep(0)
                pending_at = time.monotonic() + min(1, PENDING_PAUSE * (time.monotonic() - started))
            else:
                await asyncio.sleep(IDLE_S)

    async def _describe(self, group: Group, most: int) -> None:
        results = []
        with contextlib.suppress(WorkerLostError, sqlite3.Error, OSError):
            if examples := self._store.examples(group_owner(group.id), most):
                results = await self._analyst.analyse([example.body for example in examples])
        group.modulation = statistics.mode([result["modulation"] for result in results] or ["unknown"])
        rates = [own["symbol_rate"] for own in results if own["modulation"] == group.modulation and own["symbol_rate"]]
        group.symbol_rate = rate = statistics.median_low(rates) if rates else None
        group.symbol_rate_hz = rate and (rate_hz := self._rate_hz()) and round(rate * rate_hz, 2)
        self._ledger.tracker.changed.add(group.id)
