"""Messages that must reach a receiver once, whichever side restarts."""

import asyncio
import contextlib
import logging
import time
import uuid
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any, NoReturn

from msgspec import json

from ..runtime.errors import StoreError
from ..store.deliveries import Delivery, DeliveryTables
from .metrics import Metrics

MAX_WAITING = 10_000
FINISH_S = 2.0  # for a message on its way when the service stops, which would otherwise be sent again

log = logging.getLogger(__name__)


def _key(body: bytes) -> str:
    """A group's alert always has the same, as one that was raised just before a crash is raised again after it."""
    facts = json.decode(body)
    if "event" not in facts and "id" in facts and "first_seen" in facts:
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{facts['id']} {facts['first_seen']}"))
    return str(uuid.uuid4())


class Outbox:
    """They wait in the store, and in memory too, so that they still go out while the store cannot be written."""

    def __init__(self, name: str, table: DeliveryTables, metrics: Metrics) -> None:
        self._name, self._table = name, table
        self._waiting = {delivery.key: delivery for delivery in table.waiting(name)}
        self._unsaved: dict[str, Callable[[], None]] = {}  # by key
        self._added = asyncio.Event()
        self._abandoned = metrics.deliveries_abandoned.labels(name)
        metrics.deliveries_waiting.labels(name).set_function(lambda: len(self._waiting))

    def add(self, body: bytes) -> None:
        delivery = Delivery(_key(body), time.time(), body)
        with contextlib.suppress(StoreError):
            if self._table.has(self._name, delivery.key):
                return
        self._waiting[delivery.key] = delivery
        self._unsaved[delivery.key] = partial(self._table.add, self._name, delivery)
        if len(self._waiting) > MAX_WAITING:
            self.abandon(next(iter(self._waiting.values())), f"{MAX_WAITING:,} newer ones are waiting")
        self.save()
        self._added.set()

    def abandon(self, delivery: Delivery, why: str) -> None:
        log.error("%s: a message is given up, as %s", self._name, why)
        self._abandoned.inc()
        self.settle(delivery)

    def settle(self, delivery: Delivery) -> None:
        self._waiting.pop(delivery.key, None)
        if not self._unsaved.pop(delivery.key, None):
            self._unsaved[delivery.key] = partial(self._table.settle, self._name, delivery.key)
        self.save()

    def save(self) -> None:
        """The service reports a failing store. What could not be written is tried again with the next call."""
        with contextlib.suppress(StoreError):
            while self._unsaved:
                self._unsaved[key := next(iter(self._unsaved))]()
                del self._unsaved[key]

    async def drain(self, send: Callable[[Delivery], Coroutine[Any, Any, float]]) -> NoReturn:
        """Offer the oldest message to `send`, which settles it or not, and returns how long to pause."""
        while True:
            self.save()
            if not self._waiting:
                self._added.clear()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(1):
                        await self._added.wait()
                continue
            sending = asyncio.create_task(send(next(iter(self._waiting.values()))))
            try:
                await asyncio.wait([sending])
            except asyncio.CancelledError:
                with contextlib.suppress(Exception):
                    await asyncio.wait_for(sending, FINISH_S)
                raise
            await asyncio.sleep(sending.result())
