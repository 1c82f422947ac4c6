"""Posting each alert to a URL."""

import asyncio
import base64
import contextlib
import socket
import ssl
import time
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from string import punctuation
from typing import NoReturn
from urllib.parse import quote, unquote_to_bytes

from ..store.deliveries import Delivery, DeliveryTables
from .address import Address
from .events import Events
from .health import Health
from .metrics import Metrics
from .outbox import Outbox

TIMEOUT_S = 10.0
FIRST_PAUSE_S, MAX_PAUSE_S = 0.5, 10.0
MAX_AGE_S = 86_400.0  # for a receiver that is away
MAX_REFUSALS = 5  # from one that is there, and does not want the alert
_BUSY = (408, 425, 429)


class Webhook:
    def __init__(self, text: str, events: Events, table: DeliveryTables, metrics: Metrics) -> None:
        address = Address.parse(text, "webhook", {"http": 80, "https": 443})
        url, kind = address.url, HTTPConnection
        if url.scheme == "https":
            kind = partial(HTTPSConnection, context=ssl.create_default_context())
        self._connection = partial(kind, address.host, address.port, timeout=TIMEOUT_S)
        self._target = quote((url.path or "/") + (f"?{url.query}" if url.query else ""), punctuation)
        self._headers = {"Content-Type": "application/json", "User-Agent": "emitterwatch"}
        if url.username is not None:
            credentials = unquote_to_bytes(f"{url.username}:{url.password or ''}")
            self._headers["Authorization"] = f"Basic {base64.b64encode(credentials).decode()}"
        self._outbox, self._health = Outbox("webhook", table, metrics), Health("webhook", address.shown, metrics)
        self._pause_s, self._refusals = 0.0, 0
        events.listen("alert", self._outbox.add)

    async def run(self) -> NoReturn:
        await self._outbox.drain(self._send)

    async def _send(self, delivery: Delivery) -> float:
        try:
            status = await self._post(delivery)
            problem = None if 200 <= status < 300 else f"it answered {status}"
            self._refusals += 300 <= status < 500 and status not in _BUSY
        except TimeoutError:
            problem = f"it did not answer in {TIMEOUT_S:g} s"
        except OSError as error:
            problem = error.strerror or "the connection was lost"
        except HTTPException:  # whose text might repeat the request
            problem = "its answer is not HTTP"
        self._health.note(problem)
        if not problem:
            self._outbox.settle(delivery)
        elif self._refusals >= MAX_REFUSALS or time.time() > delivery.time + MAX_AGE_S:
            self._outbox.abandon(delivery, problem)
        else:
            self._pause_s = min(max(2 * self._pause_s, FIRST_PAUSE_S), MAX_PAUSE_S)
            return self._pause_s
        self._pause_s, self._refusals = 0.0, 0
        return 0.0

    async def _post(self, delivery: Delivery) -> int:
        """http.client follows no redirect, and the answer's body is never read."""
        connection = self._connection()

        def post() -> int:
            with contextlib.closing(connection):
                connection.request(
                    "POST", self._target, delivery.body, self._headers | {"Idempotency-Key": delivery.key}
                )
                with connection.getresponse() as answer:
                    return answer.status

        try:
            return await asyncio.wait_for(asyncio.to_thread(post), TIMEOUT_S)
        finally:
            with contextlib.suppress(OSError):  # frees the thread from a receiver that answers byte by byte
                if open_socket := connection.sock:
                    open_socket.shutdown(socket.SHUT_RDWR)
