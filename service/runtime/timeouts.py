"""Closing connections whose clients are stuck, which uvicorn would keep for good.

It uses only the interfaces of asyncio and ASGI, so it holds for any version of uvicorn.
"""

import asyncio
import math
import time
from dataclasses import dataclass
from typing import Any, NoReturn

from starlette.types import ASGIApp, Receive, Scope, Send

CHECK_S = 1.0
STUCK_S = 30.0  # sending no request, or reading none of an answer
UPLOAD_S = 600.0
MAX_UNREAD_BYTES = 128 << 20  # over all clients


@dataclass(slots=True)
class _Connection:
    transport: asyncio.Transport
    patience_s: float = STUCK_S
    requests: int = 0
    last_state: tuple[int, float, int] | None = None
    since: float = 0.0  # when its state last changed


class Timeouts:
    """An ASGI application around `app`. The server must use `protocol`, and `run` must be running."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self._connections: dict[tuple[Any, Any], _Connection] = {}

    def protocol(self, base: type[asyncio.Protocol]) -> type[asyncio.Protocol]:
        connections = self._connections

        class Watched(base):
            def connection_made(self, transport: Any) -> None:
                self.ends = tuple((transport.get_extra_info(end) or ())[:2] for end in ("peername", "sockname"))
                connections[self.ends] = _Connection(transport)  # pyright: ignore[reportArgumentType]
                super().connection_made(transport)

            def connection_lost(self, exc: Exception | None) -> None:
                connections.pop(self.ends, None)  # pyright: ignore[reportArgumentType, reportCallIssue]
                super().connection_lost(exc)

        return Watched

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (connection := self._connections.get((scope["client"], scope["server"]))):
            return await self._app(scope, receive, send)
        connection.requests += 1
        connection.patience_s = math.inf if scope["method"] == "GET" else UPLOAD_S
        request = connection.requests
        try:
            await self._app(scope, receive, send)
        finally:
            if connection.requests == request:  # the next may have begun once this one's answer was sent
                connection.patience_s = STUCK_S

    async def run(self) -> NoReturn:
        while True:
            await asyncio.sleep(CHECK_S)
            now = time.monotonic()
            unread = [(each.transport.get_write_buffer_size(), each) for each in self._connections.values()]
            excess = sum(size for size, _ in unread) - MAX_UNREAD_BYTES
            for size, connection in sorted(unread, key=lambda pair: -pair[0]):
                if (state := (connection.requests, connection.patience_s, size)) != connection.last_state:
                    connection.last_state, connection.since = state, now
                if now - connection.since > (connection.patience_s if not size else 0 if excess > 0 else STUCK_S):
                    connection.transport.abort()
                    excess -= size
