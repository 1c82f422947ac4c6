"""A node that decides sensors' bursts."""

import asyncio
import secrets
from collections.abc import Sequence
from functools import partial
from itertools import chain

from msgspec.structs import replace
from nats.aio.client import Client

from ...models.decisions import Decided
from ...models.network.engines import Device, choose_device
from ...models.sorter import Sorter
from ...models.tracking.outlines import outlines
from ...signals.errors import InputError
from ..outputs.metrics import Metrics
from ..pipeline import Pipeline
from ..runtime.errors import WorkerLostError
from ..runtime.server import Job
from ..settings import WorkerSettings
from .broker import Broker
from .heartbeat import Heartbeat, beat
from .messages import Bursts, Decisions, pack, readable, unpack_bursts
from .model_store import Edition, ModelStore
from .streams import Queue

IDLE_S = 2.0


def _windowed_for(sorter: Sorter, body: bytes) -> list[Bursts]:
    """Bursts that were windowed for an earlier model may now be of several kinds."""
    (envelope, sent), messages = unpack_bursts(body), []
    for batch in map(sorter.trimmed, sorter.adapted(sent)):
        if batch.windows.samples.shape[1:] != (sorter.by_key[batch.model].profile.window,):
            raise InputError("its windows do not fit its model")
        messages.append(Bursts(envelope, batch))
        envelope = envelope._replace(first=envelope.first + len(batch.bursts))
    return messages


def _with_evidence_only(decided: Decided) -> Decided:
    bursts = [
        burst if decision.decision == "unknown" or burst.claimed_id else burst.without_samples()
        for burst, decision in zip(decided.bursts, decided.decisions, strict=True)
    ]
    return replace(decided, bursts=bursts)


class Worker:
    """A message is acknowledged only once the broker has stored its decisions."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._prefix, self._broker = settings.nats_prefix, Broker(settings)
        self._device: Device = settings.device
        if settings.device == "cuda":
            choose_device("cuda")
        self.metrics = Metrics(lambda: {"broker_connected": self._broker.connected})
        self._pipeline: Pipeline | None = None
        self._edition: Edition | None = None
        self._turn = asyncio.Lock()
        self._id = secrets.token_hex(8)

    @property
    def ready(self) -> bool:
        return self._broker.connected and bool(self._pipeline and self._pipeline.ready)

    async def start(self) -> None:
        await self._broker.check()

    def jobs(self) -> list[Job]:
        return [self._broker.keep(self._session)]

    async def stop(self) -> None:
        if self._pipeline:
            await self._pipeline.stop()

    async def _session(self, client: Client) -> None:
        models = await ModelStore.open(client, self._prefix)
        await self._follow(models)

        async def follow() -> None:
            while True:
                await asyncio.sleep(IDLE_S)
                async with self._turn:
                    await self._follow(models)

        handle = partial(self._handle, models, Queue(client, self._prefix, "decisions"))
        consuming = Queue(client, self._prefix, "bursts").consume(handle)
        async with asyncio.TaskGroup() as group:
            for job in (consuming, follow(), beat(client, self._prefix, lambda: Heartbeat(worker=self._id))):
                group.create_task(job)

    async def _follow(self, models: ModelStore) -> Pipeline:
        if not self._pipeline or await models.edition() != self._edition:
            edition, galleries = await models.galleries()
            if not self._pipeline or list(self._pipeline.kinds) != list(galleries):
                if list((bundle := await models.bundle()).sorter.by_key) != list(galleries):
                    raise InputError("the model is being replaced")
                await self.stop()
                self._pipeline, pipeline = None, Pipeline({"": bundle}, self._device, self.metrics)
                await pipeline.start()
                self._pipeline = pipeline
            self._edition, self._pipeline.galleries = edition, galleries
        self._broker.tell(f"deciding for NATS at {self._broker.address} with model {self._pipeline.sorter.models}")
        return self._pipeline

    async def _handle(self, models: ModelStore, decisions: Queue, bodies: Sequence[bytes]) -> None:
        async def decide(message: Bursts) -> None:
            decided = await pipeline.decide(message.batch)
            model, snr_db = message.batch.model, [decision.snr_db for decision in decided.decisions]
            pictures = outlines(decided.bursts, pipeline.kinds[model].band, snr_db)
            await decisions.publish(pack(Decisions(message.envelope, _with_evidence_only(decided), pictures, model)))

        async with self._turn:
            pipeline = await self._follow(models)  # so that an enrolment holds from the next burst on
            messages = readable(bodies, partial(_windowed_for, pipeline.sorter), self.metrics)
            try:
                await asyncio.gather(*map(decide, chain.from_iterable(messages)))
            except WorkerLostError:
                raise InputError("the inference worker failed on a batch") from None
