"""Staying connected to NATS."""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote, urlsplit

import nats.errors
from nats.aio.client import Client
from nats.js.errors import ServiceUnavailableError

from ...signals.errors import InputError
from ...signals.formats.files import naming
from ..runtime.server import Job, first_cause
from ..runtime.tls import client_context
from ..settings import NodeSettings, Settings, read_token

MAX_MESSAGE_BYTES = 1 << 20
PATIENCE_S = 20.0  # for any answer, which on a slow uplink queues behind a full message
RETRY_S = 0.5
CHECK_S = 3.0
_EXPECTED = (nats.errors.Error, OSError, TimeoutError, InputError)

Session = Callable[[Client], Job]

log = logging.getLogger(__name__)


def _options(settings: NodeSettings) -> dict[str, Any]:
    try:
        url = urlsplit(text if "://" in (text := (settings.nats or "").strip()) else f"nats://{text}")
        port = url.port or 4222
    except ValueError as error:
        raise InputError("cannot read the NATS URL; in a password, write / as %2F and # as %23") from error
    if url.scheme not in ("nats", "tls") or not url.hostname:
        raise InputError("give the broker as --nats nats://HOST:PORT, or tls://HOST:PORT")
    host = f"[{url.hostname}]" if ":" in url.hostname else url.hostname
    secure = url.scheme == "tls" or bool(settings.nats_ca or settings.nats_cert)
    options: dict[str, Any] = {"servers": f"{'tls' if secure else 'nats'}://{host}:{port}"}
    if url.password:
        options |= {"user": unquote(url.username or ""), "password": unquote(url.password)}
    elif url.username:
        options["token"] = unquote(url.username)
    elif settings.nats_token_file:
        options["token"] = read_token(settings.nats_token_file, create=isinstance(settings, Settings))
    if path := settings.nats_credentials:
        with naming(path):
            if b"BEGIN NATS USER JWT" not in path.read_bytes():
                raise InputError("this is no NATS credentials file")
        options["user_credentials"] = str(path)
    if secure:
        options["tls"] = client_context(settings.nats_ca, settings.nats_cert, settings.nats_key)
    return options


class Broker:
    """Every connection begins afresh, so a broker that has lost its state is handled like any other."""

    def __init__(self, settings: NodeSettings) -> None:
        self._options = _options(settings)
        self.address: str = self._options["servers"]  # has no secret in it
        self.connected = False
        self._told = ""

    async def check(self, more: Session = Client.flush) -> None:
        """Refuse what can never work. A broker that is absent may still turn up."""
        with contextlib.suppress(OSError, TimeoutError, nats.errors.Error):
            await asyncio.wait_for(self._once(more), CHECK_S)

    async def keep(self, session: Session) -> None:
        """Run `session` on one connection after another, until this is cancelled."""
        while True:
            try:
                await self._once(session)
            except _EXPECTED as error:
                absent = isinstance(error, ServiceUnavailableError) and error.err_code is None
                cause = "its JetStream does not answer; was it started with -js?" if absent else str(error)
                self.tell(f"NATS at {self.address}: {cause or 'no answer'}; trying again")
            except Exception:
                log.exception("the NATS session failed")
            await asyncio.sleep(RETRY_S)

    async def _once(self, session: Session) -> None:
        """The session has a task of its own, as the client cancels whatever waits on a connection that has closed."""
        client = await self._connect()
        self.connected, task = True, asyncio.create_task(session(client))
        try:
            while client.is_connected and not task.done():
                await asyncio.wait([task], timeout=RETRY_S)
            if not task.done() or task.cancelled():
                raise client.last_error or nats.errors.ConnectionClosedError
            if error := task.exception():
                raise first_cause(error)
        finally:
            self.connected = False
            task.cancel()
            await asyncio.gather(task, return_exceptions=True)
            await _close(client)

    def tell(self, news: str) -> None:
        """Log what differs from the last news, so that an outage takes one line."""
        if news != self._told:
            log.info("%s", news)
        self._told = news

    async def _connect(self) -> Client:
        async def keep_error(error: Exception) -> None:
            errors.append(error)

        client, errors = Client(), list[Exception]()
        retries = {"allow_reconnect": False, "max_reconnect_attempts": 1, "reconnect_time_wait": 0}
        try:
            await client.connect(**self._options, **retries, error_cb=keep_error)  # pyright: ignore
            if client.max_payload < MAX_MESSAGE_BYTES:
                raise InputError(f"its max_payload must be at least {MAX_MESSAGE_BYTES}, the default")
        except BaseException as error:
            await _close(client)
            cause = errors[-1] if isinstance(error, nats.errors.NoServersError) and errors else error
            if isinstance(cause, ssl.SSLError | nats.errors.SecureConnWantedError) or "Authorization" in str(cause):
                raise InputError(f"cannot join NATS at {self.address}: {cause}") from error
            raise cause from None
        return client


async def _close(client: Client) -> None:
    with contextlib.suppress(Exception):  # what was never opened, or is already broken, has nothing to report
        await asyncio.wait_for(client.close(), 1)
