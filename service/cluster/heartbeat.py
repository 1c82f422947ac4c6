"""Which nodes are there, how their sources fare, and how far off their clocks are."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import Any, NoReturn

from msgspec import MsgspecError, Struct, field, json
from nats.aio.client import Client
from nats.aio.msg import Msg

from ..ingest.reader import COUNTERS

BEAT_S = 1.0
ABSENT_S = 5.0
FORGET_S = 86_400.0  # a source that has gone stays silent, and alerts, for this long
MAX_SOURCES = 4096


class Heartbeat(Struct):
    worker: str | None = None
    sources: list[dict[str, Any]] = []
    time: float = field(default_factory=time.time)


async def beat(client: Client, prefix: str, state: Callable[[], Heartbeat]) -> NoReturn:
    while True:
        await client.publish(f"{prefix}.status", json.encode(state()))
        await asyncio.sleep(BEAT_S)


class Heartbeats:
    def __init__(self) -> None:
        self._sources: dict[str, tuple[float, dict[str, Any]]] = {}  # the least recently heard first
        self._workers: dict[str, float] = {}

    async def listen(self, client: Client, prefix: str) -> None:
        await client.subscribe(f"{prefix}.status", cb=self._note)

    async def _note(self, message: Msg) -> None:
        now = time.monotonic()
        with contextlib.suppress(MsgspecError, KeyError, TypeError, AttributeError):  # not from one of our nodes
            heartbeat = json.decode(message.data, type=Heartbeat)
            if heartbeat.worker:
                self._workers = {worker: at for worker, at in self._workers.items() if now - at < ABSENT_S}
                self._workers[heartbeat.worker] = now
            for source in heartbeat.sources:
                source |= {name: source[name] + 0 for name in (*COUNTERS, "silent_s")}
                self._sources.pop(name := source["name"].strip(), None)
                self._sources[name] = now, source | {"clock_skew_s": round(heartbeat.time - time.time(), 1)}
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
