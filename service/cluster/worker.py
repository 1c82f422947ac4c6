"""A node that decides sensors' bursts."""

import asyncio
import secrets
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from nats.aio.client import Client

from ...models.decisions import Record
from ...models.network.engines import Device, choose_device
from ...signals.errors import InputError
from ..heard import Assignment, Example, Heard
from ..inference.batcher import Model
from ..outputs.metrics import Metrics
from ..runtime.supervisor import WorkerLostError
from ..settings import WorkerSettings
from ..tasks import Job, all_of, together
from .broker import Broker
from .heartbeat import report
from .messages import Decided, Envelope, readable, unpack_bursts
from .model_store import Edition, Shelf
from .outlines import outlines
from .streams import Queue

IDLE_S = 2.0


def _windowed_for(assignment: Assignment, body: bytes) -> tuple[Envelope, Heard]:
    envelope, heard = unpack_bursts(body)
    heard = heard.for_model(assignment)
    if heard.batch.windows.samples.shape[1] != assignment.profile.window:
        raise InputError("its windows do not fit its model")
    return envelope, heard


def _as_evidence(example: Example, record: Record) -> Example:
    needed = record["decision"] == "unknown" or record["claimed_id"]
    return example if needed else replace(example, samples=example.samples[:0])


class Worker:
    """A message is acknowledged only once the broker has stored its decisions."""

    def __init__(self, settings: WorkerSettings) -> None:
        self._prefix, self._broker = settings.nats_prefix, Broker(settings)
        self._device: Device = settings.device
        if settings.device == "cuda":
            choose_device("cuda")
        self.metrics = Metrics(lambda: {"broker_connected": self._broker.connected})
        self._model: Model | None = None
        self._edition: Edition | None = None
        self._turn = asyncio.Lock()
        self._id = secrets.token_hex(8)

    @property
    def ready(self) -> bool:
        return self._broker.connected and bool(self._model and self._model.ready)

    async def start(self) -> None:
        await self._broker.check()

    def jobs(self) -> list[Job]:
        return [self._broker.keep(self._session)]

    async def stop(self) -> None:
        if self._model:
            await self._model.stop()

    async def _session(self, client: Client) -> None:
        shelf = await Shelf.open(client, self._prefix)
        await self._follow(shelf)

        async def follow() -> None:
            while True:
                await asyncio.sleep(IDLE_S)
                async with self._turn:
                    await self._follow(shelf)

        handle = partial(self._handle, shelf, Queue(client, self._prefix, "decisions"))
        consuming = Queue(client, self._prefix, "bursts").consume(handle)
        await together(consuming, follow(), report(client, self._prefix, lambda: {"worker": self._id}))

    async def _follow(self, shelf: Shelf) -> Model:
        if not self._model or await shelf.edition() != self._edition:
            edition, gallery = await shelf.gallery()
            if not self._model or self._model.bundle.model_version != edition.assignment.model:
                if (bundle := await shelf.bundle()).model_version != edition.assignment.model:
                    raise InputError("the model is being replaced")
                await self.stop()
                self._edition, self._model = None, (model := Model(bundle, self._device, self.metrics))
                try:
                    await model.start()
                except BaseException:
                    self._model = None
                    await model.stop()
                    raise
            self._edition, self._model.gallery = edition, gallery
        self._broker.tell(f"deciding for NATS at {self._broker.address} with model {self._model.bundle.model_version}")
        return self._model

    async def _handle(self, shelf: Shelf, decisions: Queue, bodies: Sequence[bytes]) -> None:
        async def decide(envelope: Envelope, heard: Heard) -> None:
            features, records = await model.submit(heard.batch), heard.batch.records
            pictures = outlines(heard.examples, [record["snr_db"] for record in records])
            examples = list(map(_as_evidence, heard.examples, records))
            scored = [reason is None for reason in heard.batch.windows.reasons]
            await decisions.publish(Decided(envelope, records, features, scored, examples, pictures).pack())

        async with self._turn:
            model = await self._follow(shelf)  # so that an enrolment holds from the next burst on
            opened = readable(bodies, partial(_windowed_for, Assignment.of(model.bundle)), self.metrics)
            try:
                await all_of(decide(*own) for own in opened)
            except WorkerLostError:
                raise InputError("the inference worker failed on a batch") from None
