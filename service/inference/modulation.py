"""Modulation analysis, in a worker that starts when it is first needed."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from ...models.decisions import Record
from ...signals.arrays import Complex64Array
from ...signals.cyclic import MAX_SAMPLES
from ..outputs.metrics import Metrics
from ..runtime.pipes import pack
from ..runtime.supervisor import Child, WorkerLostError
from .batcher import BusyError

MAX_WAITING = 64
ANSWER_S = 30.0


class Analyst:
    def __init__(self, model: Path | None, metrics: Metrics) -> None:
        self._model, self._metrics = model and str(model), metrics
        self._child: Child | None = None
        self._turn = asyncio.Lock()
        self._waiting = 0

    def require_room(self) -> None:
        if self._waiting >= MAX_WAITING:
            raise BusyError

    async def analyse(self, bursts: Sequence[Complex64Array]) -> list[Record]:
        self._waiting += 1
        try:
            # Shielded, or a caller that goes would leave its answer in the pipe for the next one.
            return await asyncio.shield(self._ask(pack({}, [burst[:MAX_SAMPLES] for burst in bursts])))
        finally:
            self._waiting -= 1

    async def _ask(self, request: bytes) -> list[Record]:
        async with self._turn:
            for _ in range(2):
                if self._child is None:
                    self._child = await Child.start("inference.modulation_worker")
                    self._child.send(pack({"model": self._model}))
                self._child.send(request)
                try:
                    return (await asyncio.wait_for(self._child.receive(), ANSWER_S)).header["results"]
                except (WorkerLostError, TimeoutError):
                    self._metrics.worker_restarts.labels("modulation").inc()
                    await self._end_worker()
        raise WorkerLostError

    async def _end_worker(self) -> None:
        child, self._child = self._child, None
        if child:
            await child.stop()

    async def stop(self) -> None:
        async with self._turn:
            await self._end_worker()
