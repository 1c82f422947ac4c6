"""Supervising one source's ingest worker."""

import asyncio
import logging
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from typing import Any

from ..heard import Assignment, Heard
from ..outputs.metrics import Metrics
from ..runtime.pipes import pack
from ..runtime.supervisor import Child, WorkerLostError
from .reader import Status
from .sources.url import SourceUrl

STUCK_S = 6.0  # a worker reports several times a second unless a driver has hung it
FIRST_REPORT_S = 60.0  # some radios load firmware when opened
RESTART_S = 0.3

log = logging.getLogger(__name__)


class Feed:
    def __init__(
        self,
        name: str,
        url: SourceUrl,
        metrics: Metrics,
        deliver: Callable[[str, Heard], Awaitable[None]],
        draw: Callable[[dict[str, Any]], None],
    ) -> None:
        self.name, self._url, self._metrics, self._deliver, self._draw = name, url, metrics, deliver, draw
        self._status = Status()
        self._earlier: Counter[str] = Counter()  # from workers that have gone, so that counts never fall
        self._received = 0
        self._last_sample_at = time.time()
        self._child: Child | None = None
        self._settings, self._tuning = b"", None

    def use(self, assignment: Assignment) -> None:
        tuning = assignment.band, assignment.profile.reads_ids
        self._settings = pack({"url": self._url.text, **assignment.encode()})
        if self._child and tuning != self._tuning:
            self._child.kill()  # the next one opens the source afresh
        elif self._child:
            self._child.send(self._settings)
        self._tuning = tuning

    def summary(self) -> dict[str, Any]:
        status = asdict(self._status)
        counts = {name: count + self._earlier[name] for name, count in status.pop("counts").items()}
        silent_s = 0.0 if status["state"] == "finished" else round(time.time() - self._last_sample_at, 1)
        return {"name": self.name, "url": self._url.shown, **status, **counts, "silent_s": silent_s}

    async def run(self) -> None:
        while True:
            child = self._child = await Child.start("ingest.worker")
            try:
                child.send(self._settings)
                await self._listen(child)
            except (WorkerLostError, TimeoutError):
                log.warning("the worker of source %r was lost; starting another", self.name)
            finally:
                await child.stop()
            if self._status.state == "finished":
                await asyncio.Future()
            # What it had found but not yet sent went with it.
            counts = self._status.counts
            counts["bursts"] = max(counts["bursts"], self._received + counts["dropped"])
            counts["dropped"] = counts["bursts"] - self._received
            self._earlier.update(counts)
            self._status, self._received = Status("failed", "its worker was lost and is being restarted"), 0
            self._metrics.worker_restarts.labels("ingest").inc()
            await asyncio.sleep(RESTART_S)

    async def _listen(self, child: Child) -> None:
        patience_s = FIRST_REPORT_S
        while True:
            async with asyncio.timeout(patience_s):
                header, arrays = await child.receive()
            patience_s = STUCK_S if self._status.state in ("running", "silent") else FIRST_REPORT_S
            if "status" in header:
                self._update(Status(**header["status"]))
                if header["waterfall"]:
                    self._draw({"source": self.name, "rate_hz": self._status.rate_hz, "rows": header["waterfall"]})
                continue
            heard = Heard.decode(header, arrays)
            self._received += len(heard.examples)
            try:
                await self._deliver(self.name, heard)
            except Exception:
                log.exception("bursts from source %r were lost", self.name)
                self._earlier["dropped"] += len(heard.examples)

    def _update(self, status: Status) -> None:
        if status.counts["samples"] > self._status.counts["samples"] and status.state != "failed":
            self._last_sample_at = time.time()
        if status.error and status.error != self._status.error:
            log.warning("source %r: %s", self.name, status.error)
        self._status = status
