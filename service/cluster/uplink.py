"""From a sensor's bursts to the broker, by way of its backlog."""

import asyncio
import logging
import secrets
from collections import Counter, defaultdict

from ...models.batch import Batch
from .backlog import Backlog, Entry
from .deduplication import Envelope
from .messages import Bursts, fitting, pack
from .streams import Queue

GATHER_S = 0.1  # a message costs every node as much as dozens of bursts
IN_FLIGHT_BYTES = 1 << 19

log = logging.getLogger(__name__)


class Uplink:
    def __init__(self, backlog: Backlog) -> None:
        self.backlog = backlog
        self.shed = Counter[str]()  # bursts, by source
        self._run, self._count = secrets.token_hex(8), 0
        self._gathered: dict[str, list[Batch]] = defaultdict(list)
        self._timer: asyncio.TimerHandle | None = None
        self._filled = asyncio.Event()

    def add(self, source: str, batch: Batch) -> None:
        self._gathered[source].append(batch)
        self._timer = self._timer or asyncio.get_running_loop().call_later(GATHER_S, self.flush)

    def flush(self) -> None:
        """Accept what has been gathered: from here on it is numbered, and survives the sensor being killed."""
        if self._timer:
            self._timer.cancel()
        gathered, self._gathered, self._timer = self._gathered, defaultdict(list), None
        for source, parts in gathered.items():
            for batch in (piece for joined in Batch.join_by_model(parts) for piece in fitting(joined)):
                body = pack(Bursts(Envelope(source, self._run, self._count), batch))
                self._count += len(batch.bursts)
                for entry in self.backlog.put(body, source, len(batch.bursts)):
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
            self.backlog.sent(entry)

        while True:
            self._filled.clear()
            if entries := self.backlog.next_to_send(IN_FLIGHT_BYTES):
                async with asyncio.TaskGroup() as group:
                    for entry in entries:
                        group.create_task(send_one(entry))
            else:
                await self._filled.wait()
