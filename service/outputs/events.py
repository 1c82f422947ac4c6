"""Server-sent events."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Iterable

from ..inference.batcher import BusyError

MAX_CLIENTS = 64
MAX_QUEUED = 2000  # per client; a slow one misses the oldest
KEEP_ALIVE_S = 15


class Events:
    def __init__(self) -> None:
        self._clients: dict[asyncio.Event, tuple[deque[bytes], frozenset[str]]] = {}
        self._closed = False

    def publish(self, kind: str, texts: Iterable[bytes]) -> None:
        """`texts` is not consumed unless someone listens."""
        if listeners := [(wake, queue) for wake, (queue, kinds) in self._clients.items() if kind in kinds]:
            lines = [b"event: %s\ndata: %s\n\n" % (kind.encode(), text) for text in texts]
            for wake, queue in listeners:
                queue.extend(lines)
                wake.set()

    def subscribe(self, kinds: Iterable[str]) -> AsyncIterator[bytes]:
        if len(self._clients) >= MAX_CLIENTS:
            raise BusyError
        return self._stream(frozenset(kinds))

    async def _stream(self, kinds: frozenset[str]) -> AsyncIterator[bytes]:
        wake, queue = asyncio.Event(), deque[bytes](maxlen=MAX_QUEUED)
        self._clients[wake] = queue, kinds
        try:
            while not self._closed:
                wake.clear()
                yield b"".join([queue.popleft() for _ in range(len(queue))]) or b":\n\n"
                timer = asyncio.get_running_loop().call_later(KEEP_ALIVE_S, wake.set)
                await wake.wait()
                timer.cancel()
        finally:
            del self._clients[wake]

    def close(self) -> None:
        self._closed = True
        for wake in self._clients:
            wake.set()
