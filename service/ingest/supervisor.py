"""Supervising one source's ingest worker."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from msgspec import json

from ...models.batch import Batch
from ...models.sorter import Sorter
from ..outputs.events import Events
from ..outputs.metrics import Metrics
from ..runtime.encoding import decoder
from ..runtime.errors import WorkerLostError
from ..runtime.supervisor import Child, supervise
from .reader import Status
from .sources.url import SourceUrl
from .worker import Report

STUCK_S = 6.0  # a worker reports several times a second unless a driver has hung it
FIRST_REPORT_S = 60.0  # some radios load firmware when opened
_MESSAGES = decoder(Batch | Report)

log = logging.getLogger(__name__)


def _tuning(sorter: Sorter) -> object:
    """What cannot change in the middle of a stream."""
    return {(kind.band, kind.profile.reads_ids, kind.limits_hz) for kind in sorter.kinds}


class SourceSupervisor:
    def __init__(
        self,
        name: str,
        url: SourceUrl,
        metrics: Metrics,
        deliver: Callable[[str, Batch], Awaitable[object]],
        events: Events | None = None,
        ids: str | None = None,
    ) -> None:
        self._ids = ids
        self.name, self._url, self._deliver, self._events = name, url, deliver, events
        self._restarts = metrics.worker_restarts.labels("ingest")
        self._status = Status()
        self._earlier: Counter[str] = Counter()  # from workers that have gone, so that counts never fall
        self._received = 0
        self._last_sample_at = time.monotonic()
        self._child: Child | None = None
        self._sorter: Sorter | None = None

    def use(self, sorter: Sorter) -> None:
        old, self._sorter = self._sorter, sorter
        if self._child and old and _tuning(old) != _tuning(sorter):
            self._child.kill()  # the next one opens the source afresh
        elif self._child:
            self._child.send(sorter.kinds)

    def summary(self) -> dict[str, Any]:
        status = asdict(self._status)
        counts = {name: count + self._earlier[name] for name, count in status.pop("counts").items()}
        silent_s = 0.0 if status["state"] == "finished" else round(time.monotonic() - self._last_sample_at, 1)
        return {
            "name": self.name,
            "url": self._url.shown,
            **status,
            **counts,
            "silent_s": silent_s,
            "clock_skew_s": 0.0,
        }

    async def run(self) -> None:
        await supervise("ingest.worker", self._session, self._restarts)

    async def _session(self, child: Child) -> None:
        self._child = child
        child.send((self._url.text, self._ids))
        child.send(self._sorter and self._sorter.kinds)
        try:
            await self._listen(child)
        except (WorkerLostError, TimeoutError):
            if self._status.state == "finished":  # another would play the file again
                await asyncio.Future()
            # What it had found but not yet sent went with it.
            counts = self._status.counts
            counts["bursts"] = max(counts["bursts"], self._received + counts["dropped"])
            counts["dropped"] = counts["bursts"] - self._received
            self._earlier.update(counts)
            self._status, self._received = Status("failed", "its worker was lost and is being restarted"), 0
            raise

    async def _listen(self, child: Child) -> None:
        while True:
            async with asyncio.timeout(STUCK_S if self._status.state in ("running", "silent") else FIRST_REPORT_S):
                message = await child.receive(_MESSAGES)
            if isinstance(message, Report):
                self._update(message.status)
                if message.waterfall and self._events:
                    rows = {
                        "source": self.name,
                        "rate_hz": self._status.rate_hz,
                        "centre_hz": self._status.centre_hz,
                        "rows": message.waterfall,
                    }
                    self._events.publish("waterfall", map(json.encode, [rows]))
                continue
            self._received += len(message.bursts)
            try:
                await self._deliver(self.name, message)
            except Exception:
                log.exception("bursts from source %r were lost", self.name)
                self._earlier["dropped"] += len(message.bursts)

    def _update(self, status: Status) -> None:
        if status.counts["samples"] > self._status.counts["samples"] and status.state != "failed":
            self._last_sample_at = time.monotonic()
        if status.error and status.error != self._status.error:
            log.warning("source %r: %s", self.name, status.error)
        self._status = status
