"""Publishing to an MQTT broker."""

import asyncio
import contextlib
import logging
from collections import deque
from collections.abc import Callable
from functools import partial
from math import inf
from typing import Any, NoReturn
from urllib.parse import unquote

from aiomqtt import Client, MqttError, Will
from msgspec import json

from ...signals.errors import InputError
from ..runtime.server import first_cause
from ..runtime.tls import client_context
from ..settings import Settings, read_token
from ..store.database import Store
from ..store.deliveries import Delivery
from .address import Address
from .events import NOTICES, Events
from .health import Health
from .home_assistant import STATUS_TOPIC
from .metrics import Metrics
from .outbox import Outbox
from .retained import Retained

TIMEOUT_S = 10.0  # to connect
KEEPALIVE_S = 30  # only this ends a stalled connection: giving up on an alert sooner might send it twice
RETRY_S = 1.0
RETURN_S = 5.0  # alerts wait this long after an outage, as the broker's subscribers must find it again too
REFRESH_S = 1.0
MAX_DECISIONS = 2000  # waiting for a slow broker, which misses the oldest

log = logging.getLogger(__name__)


def _client_options(settings: Settings, address: Address) -> dict[str, Any]:
    url, options = address.url, dict[str, Any](hostname=address.host, port=address.port)
    if url.path.strip("/") or url.query or url.fragment:
        raise InputError(
            "the --mqtt URL ends with its port: set `mqtt_prefix` for topics, and write / as %2F in a password"
        )
    if url.username:
        options |= {"username": unquote(url.username), "password": url.password and unquote(url.password)}
    if settings.mqtt_password_file:
        if not url.username:
            raise InputError("`mqtt_password_file` needs a user name, as in --mqtt mqtt://NAME@HOST")
        options["password"] = read_token(settings.mqtt_password_file, create=False)
    if settings.mqtt_key and not settings.mqtt_cert:
        raise InputError("`mqtt_key` needs `mqtt_cert`")
    if url.scheme == "mqtts" or settings.mqtt_ca or settings.mqtt_cert:
        options["tls_context"] = client_context(settings.mqtt_ca, settings.mqtt_cert, settings.mqtt_key)
    return options


class Mqtt:
    """Every connection begins afresh, so a broker that has lost what it retained is handled like any other."""

    def __init__(
        self,
        settings: Settings,
        emitters: Callable[[], dict[str, list[Any]]],
        events: Events,
        store: Store,
        metrics: Metrics,
    ) -> None:
        text = settings.mqtt or ""
        plain_port = 8883 if settings.mqtt_ca or settings.mqtt_cert else 1883
        address = Address.parse(
            text if "://" in text else f"mqtt://{text}", "mqtt", {"mqtt": plain_port, "mqtts": 8883}
        )
        self._options, self._health = _client_options(settings, address), Health("mqtt", address.shown, metrics)
        self._prefix, self._emitters = settings.mqtt_prefix, emitters
        self._status_topic = f"{self._prefix}/status"
        self._alerts = Outbox("mqtt", store.deliveries, metrics)
        self._notices = Outbox("mqtt_notices", store.deliveries, metrics)  # a flood of them displaces no alert
        self._retained = Retained(self._prefix, store)
        self._decisions, self._decided = deque[bytes](maxlen=MAX_DECISIONS), asyncio.Event()
        self._announce_again = False
        events.listen("alert", self._alerts.add)
        events.listen("decision", self._note_decision)
        for kind in NOTICES:
            events.listen(kind, partial(self._note_notice, kind))

    def _note_decision(self, text: bytes) -> None:
        self._retained.note(text)
        if not self._health.problem:
            self._decisions.append(text)
            self._decided.set()

    def _note_notice(self, kind: str, text: bytes) -> None:
        self._notices.add(json.encode(json.decode(text) | {"event": kind}))

    async def run(self) -> NoReturn:
        while True:
            # In a task of its own, so that a failure while parting cannot pass for, or hide, the order to stop.
            connection = asyncio.create_task(self._connect())
            try:
                await asyncio.wait([connection])
            finally:
                connection.cancel()
                (outcome,) = await asyncio.gather(connection, return_exceptions=True)
                for part in (self._alerts, self._notices, self._retained):
                    part.save()
            error = first_cause(outcome or MqttError("the connection has ended"))
            if not isinstance(error, MqttError | OSError):
                log.error("the MQTT session failed", exc_info=error)
            self._health.note(str(error) or "no answer")
            self._decisions.clear()
            await asyncio.sleep(RETRY_S)

    async def _connect(self) -> None:
        will = Will(self._status_topic, "offline", qos=1, retain=True)
        async with Client(**self._options, will=will, keepalive=KEEPALIVE_S, timeout=TIMEOUT_S) as client:
            await self._session(client)

    async def _session(self, client: Client) -> None:
        delay_s = RETURN_S if self._health.problem else 0
        self._health.note(None)
        self._announce_again = True
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen(client))
                group.create_task(self._keep_retained(client))
                group.create_task(self._send_decisions(client))
                await asyncio.sleep(delay_s)
                for outbox, topic in ((self._alerts, "alerts"), (self._notices, "notices")):
                    group.create_task(outbox.drain(partial(self._deliver, client, outbox, f"{self._prefix}/{topic}")))
        finally:
            with contextlib.suppress(MqttError):  # the will is not sent after an orderly parting
                await client.publish(self._status_topic, "offline", qos=1, retain=True, timeout=1)

    async def _listen(self, client: Client) -> None:
        """For Home Assistant's return, and for a late will from an earlier connection."""
        await client.subscribe([(STATUS_TOPIC, 0), (self._status_topic, 0)])
        async for message in client.messages:
            news = (message.topic.value, message.payload)
            if not message.retain and news in ((STATUS_TOPIC, b"online"), (self._status_topic, b"offline")):
                self._announce_again = True

    async def _keep_retained(self, client: Client) -> NoReturn:
        while True:
            if self._announce_again:
                self._announce_again = False
                self._retained.forget_sent()
                await client.publish(self._status_topic, "online", qos=1, retain=True, timeout=inf)
            for topic, payload in self._retained.changes(self._emitters()):
                await client.publish(topic, payload, qos=1, retain=True, timeout=inf)
            await asyncio.sleep(REFRESH_S)

    async def _send_decisions(self, client: Client) -> NoReturn:
        while True:
            self._decided.clear()
            while self._decisions:
                await client.publish(f"{self._prefix}/decisions", self._decisions.popleft(), timeout=inf)
            await self._decided.wait()

    async def _deliver(self, client: Client, outbox: Outbox, topic: str, delivery: Delivery) -> float:
        await client.publish(topic, delivery.body, qos=1, timeout=inf)
        outbox.settle(delivery)
        return 0.0
