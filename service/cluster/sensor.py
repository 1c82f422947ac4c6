"""A node that finds and windows bursts, and publishes them."""

import asyncio
import contextlib
import hashlib
import itertools
import secrets
import socket
from pathlib import Path
from typing import Any

from nats.aio.client import Client

from ...models.batch import Batch
from ...models.sorter import Sorter
from ...signals.errors import InputError
from ...signals.formats.writing import write_whole
from ..ingest.sources.url import SourceUrl, unique_names
from ..ingest.supervisor import SourceSupervisor
from ..ingest.worker import expected_band
from ..outputs.metrics import Metrics
from ..runtime.server import Job
from ..settings import SensorSettings, state_folder
from .backlog import Backlog, InUseError
from .broker import Broker
from .heartbeat import Heartbeat, beat
from .model_store import ModelStore
from .streams import Queue
from .uplink import GATHER_S, Uplink

FOLLOW_S = 2.0  # no hurry: workers window again what was windowed for an earlier model


def _open_backlog(settings: SensorSettings, identity: str) -> Backlog:
    if settings.data_dir:
        return Backlog(settings.data_dir, settings.backlog_mb << 20)
    stem = f"sensor-{hashlib.sha256(identity.encode()).hexdigest()[:8]}"
    for twin in itertools.count():
        with contextlib.suppress(InUseError):
            return Backlog(state_folder() / f"{stem}-{twin}", settings.backlog_mb << 20)
    raise AssertionError


def _own_name(folder: Path) -> str:
    """Host names repeat, as every Raspberry Pi's does."""
    if not (path := folder / "tag").exists():
        write_whole(path, secrets.token_hex(2).encode())
    return f"{socket.gethostname()[:24]}-{path.read_text()}"


class Sensor:
    def __init__(self, settings: SensorSettings) -> None:
        self._prefix, self._broker, self._limits_hz = settings.nats_prefix, Broker(settings), settings.band
        urls = [SourceUrl.parse(text) for text in settings.sources]
        names = unique_names(urls)
        self._uplink = Uplink(_open_backlog(settings, repr((self._broker.address, self._prefix, names))))
        own_name = _own_name(self._uplink.backlog.folder)
        self.metrics = Metrics(self._gauges)
        self._urls = {
            name if "name" in url.options else f"{own_name}/{name}": url for name, url in zip(names, urls, strict=True)
        }
        self._supervisors = [
            SourceSupervisor(name, url, self.metrics, self._deliver, ids=settings.ids)
            for name, url in self._urls.items()
        ]
        self._sorter: Sorter | None = None
        self._assigned = asyncio.Event()
        self._saved = self._uplink.backlog.folder / "assignment.json"  # so that it can start during an outage

    @property
    def ready(self) -> bool:
        return self._assigned.is_set()

    async def start(self) -> None:
        await self._broker.check()
        if self._saved.exists():
            self._assign(Sorter.from_json(self._saved.read_bytes()))

    def jobs(self) -> list[Job]:
        return [self._broker.keep(self._session), self._listen()]

    async def stop(self) -> None:
        self._uplink.flush()

    async def _listen(self) -> None:
        await self._assigned.wait()
        assert self._sorter
        for url in self._urls.values():
            expected_band(url, self._sorter.limited(self._limits_hz))
        async with asyncio.TaskGroup() as group:
            for supervisor in self._supervisors:
                group.create_task(supervisor.run())

    async def _deliver(self, source: str, batch: Batch) -> None:
        self._uplink.add(source, batch)
        if self._urls[source].lossless:  # a file can wait, and must not be shed
            self._uplink.flush()
            while not self._uplink.backlog.roomy:
                await asyncio.sleep(GATHER_S)

    def _assign(self, sorter: Sorter) -> None:
        """This sensor's own band overrules the service's."""
        self._sorter = sorter
        for supervisor in self._supervisors:
            supervisor.use(sorter.limited(self._limits_hz))
        self._assigned.set()

    async def _session(self, client: Client) -> None:
        models = await ModelStore.open(client, self._prefix)

        async def follow() -> None:
            while True:
                sorter = Sorter((await models.edition()).kinds)
                if not self._sorter or sorter.kinds != self._sorter.kinds:
                    self._assign(sorter)
                    with contextlib.suppress(InputError):  # the disk is full
                        write_whole(self._saved, sorter.to_json())
                self._broker.tell(f"sending to NATS at {self._broker.address} for model {sorter.models}")
                await asyncio.sleep(FOLLOW_S)

        sending = self._uplink.send(Queue(client, self._prefix, "bursts"))
        async with asyncio.TaskGroup() as group:
            for job in (follow(), sending, beat(client, self._prefix, lambda: Heartbeat(sources=self._sources()))):
                group.create_task(job)

    def _sources(self) -> list[dict[str, Any]]:
        summaries = [supervisor.summary() for supervisor in self._supervisors]
        summaries[0]["dropped"] += self._uplink.shed[""]  # from an earlier run
        return [
            {
                **summary,
                "dropped": summary["dropped"] + self._uplink.shed[summary["name"]],
                "backlog": self._uplink.backlog.bursts,
            }
            for summary in summaries
        ]

    def _gauges(self) -> dict[str, Any]:
        backlog = self._uplink.backlog
        return {
            "sources": self._sources(),
            "broker_connected": self._broker.connected,
            "backlog_bursts": backlog.bursts,
            "backlog_bytes": backlog.bytes,
            "store_failing": backlog.failing,
        }
