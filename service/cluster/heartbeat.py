"""Which nodes are there, and how their sources fare."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Any

import orjson
from nats.aio.client import Client
from nats.aio.msg import Msg

from ..ingest.reader import COUNTERS

REPORT_S = 1.0
ABSENT_S = 5.0
FORGET_S = 86_400.0  # a source that has gone stays silent, and alerts, for this long
MAX_SOURCES = 4096


async def report(client: Client, prefix: str, state: Callable[[], dict[str, Any]]) -> None:
    while True:
        await client.publish(f"{prefix}.status", orjson.dumps(state()))
        await asyncio.sleep(REPORT_S)


class RollCall:
    def __init__(self) -> None:
        self._sources: dict[str, tuple[float, dict[str, Any]]] = {}  # the least recently heard first
        self._workers: dict[str, float] = {}

    async def listen(self, client: Client, prefix: str) -> None:
        await client.subscribe(f"{prefix}.status", cb=self._note)

    async def _note(self, message: Msg) -> None:
        now = time.monotonic()
        with contextlib.suppress(ValueError, KeyError, TypeError):  # not from one of our nodes
            if "worker" in (state := orjson.loads(message.data)):
                self._workers = {own: at for own, at in self._workers.items() if now - at < ABSENT_S}
                self._workers[state["worker"]] = now
                return
            for source in state["sources"]:
                source |= {name: source[name] + 0 for name in (*COUNTERS, "silent_s")}
                self._sources.pop(name := source["name"].strip(), None)
                self._sources[name] = now, source
        while len(self._sources) > MAX_SOURCES:
            del self._sources[next(iter(self._sources))]

    def workers(self) -> int:
        return sum(time.monotonic() - at < ABSENT_S for at in self._workers.values())

    def sources(self) -> list[dict[str, Any]]:
        summaries = []
        for _, (at, source) in sorted(self._sources.items()):
            if (quiet_s := time.monotonic() - at) < ABSENT_S or (quiet_s < FORGET_S and source["state"] == "finished"):
                summaries.append(source)
            elif quiet_s < FORGET_S:
                lost = {"state": "failed", "error": "its sensor does not report"}
                summaries.append({**source, **lost, "silent_s": round(source["silent_s"] + quiet_s, 1)})
        return summaries
