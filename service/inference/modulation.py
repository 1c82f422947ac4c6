"""Modulation analysis, in a worker that starts when it is first needed."""

import asyncio
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ...models.modulation_results import Modulation
from ...signals.arrays import Complex64Array
from ...signals.cyclic import MAX_SAMPLES
from ...signals.detection.burst import Burst
from ..outputs.metrics import Metrics
from ..runtime.encoding import decoder
from ..runtime.errors import BusyError, WorkerLostError
from ..runtime.supervisor import Child, supervise

MAX_WAITING = 64
MAX_ATTEMPTS = 2
ANSWER_S = 30.0
_RESULTS = decoder(list[Modulation])


@dataclass
class _Request:
    bodies: list[Complex64Array]
    done: asyncio.Future[list[Modulation]]
    attempts: int = 0


class ModulationAnalyser:
    def __init__(self, model: Path | None, metrics: Metrics) -> None:
        self._model, self._restarts = bytes(model) if model else b"", metrics.worker_restarts.labels("modulation")
        self._waiting: deque[_Request] = deque()
        self._wake = asyncio.Event()

    def require_room(self) -> None:
        if len(self._waiting) >= MAX_WAITING:
            raise BusyError

    async def analyse(self, bursts: Sequence[Burst]) -> list[Modulation]:
        request = _Request([burst.body[:MAX_SAMPLES] for burst in bursts], asyncio.get_running_loop().create_future())
        self._waiting.append(request)
        self._wake.set()
        return await request.done

    async def run(self) -> None:
        await self._wake.wait()
        await supervise("inference.modulation_worker", self._session, self._restarts)

    async def _session(self, child: Child) -> None:
        child.send(self._model)
        while True:
            while not self._waiting:
                self._wake.clear()
                await self._wake.wait()
            request = self._waiting[0]
            request.attempts += 1
            results = None
            if request.attempts <= MAX_ATTEMPTS:
                child.send(request.bodies)
                async with asyncio.timeout(ANSWER_S):
                    results = await child.receive(_RESULTS)
            if not self._waiting.popleft().done.cancelled():
                request.done.set_exception(WorkerLostError()) if results is None else request.done.set_result(results)
