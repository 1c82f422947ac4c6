"""Events, for clients of the server-sent stream and for outputs."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Callable, Iterable
from itertools import product

from sse_starlette import ServerSentEvent

from ..runtime.errors import BusyError

NOTICES = ("changed", "mismatch", "new_id")  # kinds of event about known emitters
MAX_CLIENTS = 64
MAX_QUEUED = 2000  # per client; a slow one misses the oldest


class Events:
    def __init__(self) -> None:
        self._clients: dict[asyncio.Event, tuple[deque[bytes], frozenset[str]]] = {}
        self._outputs = defaultdict[str, list[Callable[[bytes], None]]](list)

    def listen(self, kind: str, output: Callable[[bytes], None]) -> None:
        """`output` is given every event of that kind as it is published, and must not wait for anything."""
        self._outputs[kind].append(output)

    def publish(self, kind: str, texts: Iterable[bytes]) -> None:
        """`texts` is not consumed unless someone listens."""
        if outputs := self._outputs.get(kind):
            for text, output in product(texts := list(texts), outputs):
                output(text)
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
