"""The service's side of the broker: it hands out the model, and takes in decisions."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any

import nats.errors
import numpy as np
from nats.aio.client import Client
from nats.aio.msg import Msg

from ...models.bundle import Bundle
from ...models.scoring.gallery import Gallery
from ...signals.arrays import Float32Array
from ...signals.errors import InputError
from ..inference.batcher import Model
from ..ledger import Ledger, Live
from ..outputs.metrics import Metrics
from ..roster import features_of
from ..settings import Settings
from ..store.database import Store
from ..tasks import together
from .broker import Broker
from .deduplication import Receipts
from .heartbeat import REPORT_S, RollCall
from .messages import Decided, readable
from .model_store import Shelf
from .streams import Queue
from .transmissions import Transmissions

FOLLOW_S = 0.02
FULL_DISK_S = 1.0


class Hub:
    def __init__(
        self, settings: Settings, store: Store, ledger: Ledger, metrics: Metrics, model: Callable[[], Model]
    ) -> None:
        self._prefix, self._broker = settings.nats_prefix, Broker(settings)
        self._ledger, self._metrics, self._model = ledger, metrics, model
        self._receipts, self._transmissions = Receipts(store), Transmissions(store)
        self._unsaved: Callable[[], bool] | None = None
        self._waiting = [0, 0]
        self.roll_call = RollCall()

    async def check(self) -> None:
        await self._broker.check(self._require_alone)

    async def run(self) -> None:
        await self._broker.keep(self._session)

    def gauges(self) -> dict[str, Any]:
        return {
            "broker_connected": self._broker.connected,
            "workers": self.roll_call.workers(),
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
                await asyncio.sleep(REPORT_S)

        await self._require_alone(client)
        await client.subscribe(f"{self._prefix}.service", cb=answer)
        await self.roll_call.listen(client, self._prefix)
        bursts, decisions = Queue(client, self._prefix, "bursts"), Queue(client, self._prefix, "decisions")
        await bursts.create()
        await decisions.create()
        shelf = await Shelf.open(client, self._prefix, create=True)
        self._broker.tell(f"taking decisions from NATS at {self._broker.address}")
        await together(self._hand_out(shelf), decisions.consume(self._take), count())

    async def _hand_out(self, shelf: Shelf) -> None:
        bundle: Bundle | None = None
        gallery: Gallery | None = None
        while True:
            if (model := self._model()).bundle is not bundle:
                await shelf.put_bundle(bundle := model.bundle)
                gallery = None
            if model.gallery is not gallery:
                await shelf.put_gallery(model.bundle, gallery := model.gallery)
            await asyncio.sleep(FOLLOW_S)

    async def _take(self, bodies: Sequence[bytes]) -> None:
        await self._save()  # what the last connection left unsaved
        messages = readable(bodies, Decided.unpack, self._metrics)
        while True:
            model = self._model()
            features = [await self._features(model, message) for message in messages]
            if model is self._model():
                break
        bursts, outlines = list[Live](), []
        for message, rows in zip(messages, features, strict=True):
            if self._receipts.is_new(envelope := message.envelope, len(rows)):
                for record, burst_id in zip(message.records, envelope.burst_ids(len(rows)), strict=True):
                    record["burst"] = burst_id
                bursts += map(Live, [envelope.source] * len(rows), message.records, rows, message.examples)
                outlines.append(message.outlines)
        if bursts:
            order = np.argsort([burst.record["began"] for burst in bursts], kind="stable")
            self._ledger.number(bursts := [bursts[index] for index in order.tolist()])
            save_matches = self._transmissions.match(bursts, np.concatenate(outlines)[order])
            self._unsaved = self._ledger.enter(bursts, model.gallery, save_matches, self._receipts.save)
            await self._save()

    async def _save(self) -> None:
        """While the disk is full, decisions wait in the broker."""
        while self._unsaved and not self._unsaved():
            await asyncio.sleep(FULL_DISK_S)
        self._unsaved = None
        self._receipts.saved()

    @staticmethod
    async def _features(model: Model, message: Decided) -> list[Float32Array | None]:
        """A replaced model's decisions stand, but its strangers are measured again, so that they can be tracked."""
        if message.records[0]["model"] == model.bundle.model_version:
            rows = iter(message.features)
            return [next(rows) if scored else None for scored in message.scored]
        found = [await features_of(model, [own]) if len(own.samples) else [] for own in message.examples]
        return [own[0] if len(own) else None for own in found]
