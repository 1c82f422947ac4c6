"""A node that finds and windows bursts, and publishes them."""

import asyncio
import contextlib
import hashlib
import itertools
import secrets
import socket
from pathlib import Path
from typing import Any

import orjson
from nats.aio.client import Client

from ...models.bundle import write_whole
from ...signals.errors import InputError
from ..heard import Assignment, Heard
from ..ingest.sources.url import SourceUrl, unique_names
from ..ingest.supervisor import Feed
from ..outputs.metrics import Metrics
from ..settings import SensorSettings, state_folder
from ..tasks import Job, all_of, together
from .backlog import InUseError, Spool
from .broker import Broker
from .heartbeat import report
from .model_store import Shelf
from .streams import Queue
from .uplink import GATHER_S, Uplink

FOLLOW_S = 2.0  # no hurry: workers window again what was windowed for an earlier model


def _open_spool(settings: SensorSettings, identity: str) -> Spool:
    if settings.data_dir:
        return Spool(settings.data_dir, settings.backlog_mb << 20)
    stem = f"sensor-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    for twin in itertools.count():
        with contextlib.suppress(InUseError):
            return Spool(state_folder() / f"{stem}-{twin}", settings.backlog_mb << 20)
    raise AssertionError


def _own_name(folder: Path) -> str:
    """Host names repeat, as every Raspberry Pi's does."""
    if not (path := folder / "tag").exists():
        write_whole(path, secrets.token_hex(2).encode())
    return f"{socket.gethostname()[:24]}-{path.read_text()}"


class Sensor:
    def __init__(self, settings: SensorSettings) -> None:
        self._prefix, self._broker = settings.nats_prefix, Broker(settings)
        urls = [SourceUrl.parse(text) for text in settings.sources]
        names = unique_names(urls)
        self._uplink = Uplink(_open_spool(settings, repr((self._broker.address, self._prefix, names))))
        own_name = _own_name(self._uplink.spool.folder)
        self.metrics = Metrics(self._gauges)
        self._urls = {
            name if "name" in url.options else f"{own_name}/{name}": url for name, url in zip(names, urls, strict=True)
        }
        self._feeds = [Feed(name, url, self.metrics, self._deliver, lambda _: None) for name, url in self._urls.items()]
        self._assignment: Assignment | None = None
        self._assigned = asyncio.Event()
        self._saved = self._uplink.spool.folder / "assignment.json"  # so that it can start during an outage

    @property
    def ready(self) -> bool:
        return self._assigned.is_set()

    async def start(self) -> None:
        await self._broker.check()
        if self._saved.exists():
            self._assign(Assignment.decode(orjson.loads(self._saved.read_bytes())))

    def jobs(self) -> list[Job]:
        return [self._broker.keep(self._session), self._listen()]

    async def stop(self) -> None:
        self._uplink.flush()

    async def _listen(self) -> None:
        await self._assigned.wait()
        assert self._assignment
        for url in self._urls.values():
            url.check(self._assignment.band)
        await all_of(feed.run() for feed in self._feeds)

    async def _deliver(self, source: str, heard: Heard) -> None:
        self._uplink.add(source, heard)
        if self._urls[source].lossless:  # a file can wait, and must not be shed
            self._uplink.flush()
            while not self._uplink.spool.roomy:
                await asyncio.sleep(GATHER_S)

    def _assign(self, assignment: Assignment) -> None:
        self._assignment = assignment
        for feed in self._feeds:
            feed.use(assignment)
        self._assigned.set()

    async def _session(self, client: Client) -> None:
        shelf = await Shelf.open(client, self._prefix)

        async def follow() -> None:
            while True:
                if (assignment := (await shelf.edition()).assignment) != self._assignment:
                    self._assign(assignment)
                    with contextlib.suppress(InputError):  # the disk is full
                        write_whole(self._saved, orjson.dumps(assignment.encode()))
                self._broker.tell(f"sending to NATS at {self._broker.address} for model {assignment.model}")
                await asyncio.sleep(FOLLOW_S)

        sending = self._uplink.send(Queue(client, self._prefix, "bursts"))
        await together(follow(), sending, report(client, self._prefix, lambda: {"sources": self._sources()}))

    def _sources(self) -> list[dict[str, Any]]:
        summaries = [feed.summary() for feed in self._feeds]
        summaries[0]["dropped"] += self._uplink.shed[""]  # from an earlier run
        return [
            {**own, "dropped": own["dropped"] + self._uplink.shed[own["name"]], "backlog": self._uplink.spool.bursts}
            for own in summaries
        ]

    def _gauges(self) -> dict[str, Any]:
        spool = self._uplink.spool
        return {
            "sources": self._sources(),
            "broker_connected": self._broker.connected,
            "backlog_bursts": spool.bursts,
            "backlog_bytes": spool.bytes,
            "store_failing": spool.failing,
        }
