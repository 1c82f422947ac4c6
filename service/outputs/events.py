"""Server-sent events."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable

from sse_starlette import ServerSentEvent

from ..runtime.errors import BusyError

MAX_CLIENTS = 64
MAX_QUEUED = 2000  # per client; a slow one misses the oldest


class Events:
    def __init__(self) -> None:
        self._clients: dict[asyncio.Event, tuple[deque[bytes], frozenset[str]]] = {}

    def publish(self, kind: str, texts: Iterable[bytes]) -> None:
        """`texts` is not consumed unless someone listens."""
        if listeners := [(wake, queue) for wake, (queue, kinds) in self._clients.items() if kind in kinds]:
            events = [ServerSentEvent(text.decode(), event=kind, sep="\n").encode() for text in texts]
            for wake, queue in listeners:
                queue.extend(events)
                wake.set()

    def subscribe(self, kinds: Iterable[str]) -> AsyncIterator[bytes]:
        if len(self._clients) >= MAX_CLIENTS:
            raise BusyError
        return self._stream(frozenset(kinds))

    async def _stream(self, kinds: frozenset[str]) -> AsyncIterator[bytes]:
        wake, queue = asyncio.Event(), deque([ServerSentEvent(comment="listening", sep="\n").encode()], MAX_QUEUED)
        self._clients[wake] = queue, kinds
        try:
            while True:
                wake.clear()
                yield b"".join([queue.popleft() for _ in range(len(queue))])
                await wake.wait()
        finally:
            del self._clients[wake]
