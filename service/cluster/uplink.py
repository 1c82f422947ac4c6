"""From a sensor's bursts to the broker, by way of its backlog."""

import asyncio
import logging
import secrets
from collections import Counter, defaultdict

from ..heard import Heard
from ..tasks import all_of
from .backlog import Entry, Spool
from .messages import Envelope, fitting, pack_bursts
from .streams import Queue

GATHER_S = 0.1  # a message costs every node as much as dozens of bursts
IN_FLIGHT_BYTES = 1 << 19

log = logging.getLogger(__name__)


class Uplink:
    def __init__(self, spool: Spool) -> None:
        self.spool = spool
        self.shed = Counter[str]()  # bursts, by source
        self._run, self._count = secrets.token_hex(8), 0
        self._gathered: dict[str, list[Heard]] = defaultdict(list)
        self._timer: asyncio.TimerHandle | None = None
        self._filled = asyncio.Event()

    def add(self, source: str, heard: Heard) -> None:
        self._gathered[source].append(heard)
        self._timer = self._timer or asyncio.get_running_loop().call_later(GATHER_S, self.flush)

    def flush(self) -> None:
        """Accept what has been gathered: from here on it is numbered, and survives the sensor being killed."""
        if self._timer:
            self._timer.cancel()
        gathered, self._gathered, self._timer = self._gathered, defaultdict(list), None
        for source, parts in gathered.items():
            for heard in (piece for joined in Heard.join_alike(parts) for piece in fitting(joined)):
                body = pack_bursts(Envelope(source, self._run, self._count), heard)
                self._count += len(heard.examples)
                for entry in self.spool.put(body, source, len(heard.examples)):
                    self.shed[entry.source] += entry.bursts
        self._filled.set()

    async def send(self, queue: Queue) -> None:
        async def send_one(entry: Entry) -> None:
            try:
                body = entry.read()
            except OSError as error:
                log.error("%d bursts of the backlog are lost: %s", entry.bursts, error)
                self.shed[entry.source] += entry.bursts
            else:
                await queue.publish(body)
            self.spool.sent(entry)

        while True:
            self._filled.clear()
            if entries := self.spool.next_to_send(IN_FLIGHT_BYTES):
                await all_of(map(send_one, entries))
            else:
                await self._filled.wait()
