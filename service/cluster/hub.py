"""The service's side of the broker: it hands out the model, and takes in decisions."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import nats.errors
import numpy as np
from msgspec.structs import replace
from nats.aio.client import Client
from nats.aio.msg import Msg

from ...models.bundle import Bundle
from ...models.scoring.gallery import Gallery
from ...models.tracking.receptions import Reception, receptions_of
from ...models.tracking.transmissions import match
from ...signals.errors import InputError
from ..outputs.metrics import Metrics
from ..pipeline import Pipeline
from ..settings import Settings
from ..state.enrolment import Enrolment
from ..state.history import History
from ..store.database import Store
from .broker import Broker
from .deduplication import Deduplicator
from .heartbeat import BEAT_S, Heartbeats
from .messages import Decisions, readable, unpack_decisions
from .model_store import ModelStore
from .streams import Queue

FOLLOW_S = 0.02
FULL_DISK_S = 1.0


class Hub:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        history: History,
        enrolment: Enrolment,
        metrics: Metrics,
        pipeline: Callable[[], Pipeline],
    ) -> None:
        self._prefix, self._broker = settings.nats_prefix, Broker(settings)
        self._history, self._enrolment, self._metrics, self._pipeline = history, enrolment, metrics, pipeline
        self._store, self._deduplicator = store, Deduplicator(store)
        self._unsaved: Callable[[], bool] | None = None
        self._waiting = [0, 0]
        self._heartbeats = Heartbeats()

    async def check(self) -> None:
        await self._broker.check(self._require_alone)

    async def run(self) -> None:
        await self._broker.keep(self._session)

    def sources(self) -> list[dict[str, Any]]:
        return self._heartbeats.sources()

    def gauges(self) -> dict[str, Any]:
        return {
            "broker_connected": self._broker.connected,
            "workers": self._heartbeats.workers(),
            "burst_messages_waiting": self._waiting[0],
            "decision_messages_waiting": self._waiting[1],
        }

    async def _require_alone(self, client: Client) -> None:
        """Two services would each take half of the decisions, and overwrite each other's model."""
        try:
            await client.request(f"{self._prefix}.service", timeout=1)
        except (nats.errors.NoRespondersError, TimeoutError):
            return
        raise InputError(f"another service is using NATS at {self._broker.address}; give this one its own nats_prefix")

    async def _session(self, client: Client) -> None:
        async def answer(message: Msg) -> None:
            await message.respond(b"")

        async def count() -> None:
            while True:
                self._waiting = [await bursts.waiting(), await decisions.waiting()]
                await asyncio.sleep(BEAT_S)

        await self._require_alone(client)
        await client.subscribe(f"{self._prefix}.service", cb=answer)
        await self._heartbeats.listen(client, self._prefix)
        bursts, decisions = Queue(client, self._prefix, "bursts"), Queue(client, self._prefix, "decisions")
        await bursts.create()
        await decisions.create()
        models = await ModelStore.open(client, self._prefix, create=True)
        self._broker.tell(f"taking decisions from NATS at {self._broker.address}")
        async with asyncio.TaskGroup() as group:
            for job in (self._hand_out(models), decisions.consume(self._take), count()):
                group.create_task(job)

    async def _hand_out(self, models: ModelStore) -> None:
        handed_out: Pipeline | None = None
        galleries: dict[str, Gallery] | None = None
        while True:
            if (pipeline := self._pipeline()) is not handed_out:
                await models.put_bundle(Bundle(tuple(pipeline.kinds.values())))
                handed_out = pipeline
            if pipeline.galleries is not galleries:
                await models.put_galleries(pipeline.sorter, galleries := pipeline.galleries)
            await asyncio.sleep(FOLLOW_S)

    async def _take(self, bodies: Sequence[bytes]) -> None:
        await self._save()  # what the last connection left unsaved
        band = self._pipeline().sorter.kinds[0].band
        unpack = partial(unpack_decisions, band=band, id_of=self._enrolment.id_of)
        messages = readable(bodies, unpack, self._metrics)
        while True:
            pipeline = self._pipeline()
            measured = [await _measured(pipeline, message) for message in messages]
            if pipeline is self._pipeline():
                break
        receptions, outlines = list[Reception](), []
        for message, received in zip(messages, measured, strict=True):
            if self._deduplicator.is_new(envelope := message.envelope, len(received)):
                for number, reception in enumerate(received, envelope.first):
                    reception.decision.burst = f"{envelope.run}-{number}"
                    receptions.append(reception)
                outlines.append(message.outlines)
        if receptions:
            order = np.argsort([reception.burst.began_at for reception in receptions], kind="stable")
            self._history.number(receptions := [receptions[index] for index in order.tolist()])
            # Against the store, so that a copy that comes late, after an outage or a restart, is matched too.
            table, stored = self._store.receptions, self._store.decisions.get
            outlines = np.concatenate(outlines)[order]
            save_matches = partial(table.add, match(receptions, outlines, band.rate_hz, table.between, stored))
            self._unsaved = self._history.enter(receptions, pipeline, save_matches, self._deduplicator.save)
            await self._save()

    async def _save(self) -> None:
        """While the disk is full, decisions wait in the broker."""
        while self._unsaved and not self._unsaved():
            await asyncio.sleep(FULL_DISK_S)
        self._unsaved = None


async def _measured(pipeline: Pipeline, message: Decisions) -> list[Reception]:
    """A replaced model's decisions stand, but its strangers are measured again, so that they can be tracked."""
    source, decided = message.envelope.source, message.decided
    if message.model in pipeline.kinds:
        return receptions_of(source, decided, message.model)
    receptions, batches = list[Reception](), pipeline.sorter.converted(decided.bursts)
    for batch, part in zip(batches, decided.split([len(batch.bursts) for batch in batches]), strict=True):
        again = await pipeline.decide(batch, counted=False)
        receptions += receptions_of(source, replace(part, scored=again.scored, features=again.features), batch.model)
    return receptions
