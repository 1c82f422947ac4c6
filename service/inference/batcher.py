"""The queue in front of the engines of all kinds."""

import asyncio
import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, NoReturn

from ...models.batch import Batch
from ...models.bundle import Bundle
from ...models.classifier import burst_features
from ...models.decisions import Decided, Decision
from ...models.network.engines import Device, Engine, LoadedEngine, open_engine
from ...signals.arrays import Float32Array
from ...signals.errors import InputError
from ...signals.formats.samples import SampleFormat
from ...signals.profile import Windows
from ...signals.tuner import Band
from ..outputs.metrics import Metrics
from ..runtime.encoding import decoder
from ..runtime.errors import BusyError, WorkerLostError
from ..runtime.supervisor import Child, supervise
from .worker import Load, Loaded

MAX_BATCH_SAMPLES = 1 << 18
MAX_QUEUED_SAMPLES = 1 << 22
MAX_WAIT_S = 2.0
MAX_LOCAL_SAMPLES = 1024  # so little takes less time to run here than to send to the worker
MAX_LOCAL_MODEL_BYTES = 2 << 20
MAX_ATTEMPTS = 3  # of one batch, in case it is what kills the worker
ANSWER_S = 60.0
_FEATURES, _LOADED = decoder(Float32Array), decoder(Loaded)

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RawFormat:
    """How to read the bytes of one cut burst. Those that share this very object are windowed together."""

    samples: SampleFormat
    band: Band


class _Job(NamedTuple):
    batch: Batch
    counted: bool  # in the metrics
    waiters: list[asyncio.Future[Any]]
    each: bool = False  # a waiter for each decision, and not one for all


_Raw = tuple[bytes, asyncio.Future[Decision]]


class Batcher:
    """Whenever the engine is free it takes all that is waiting of the kind that has waited longest.

    It never waits on a timer.
    """

    def __init__(
        self, bundle: Bundle, device: Device, decide: Callable[[Batch, Float32Array], Decided], metrics: Metrics
    ) -> None:
        self._bundle, self._decide, self._metrics = bundle, decide, metrics
        self._asked_device: Device = device
        self.ready = self._stopped = False
        self.queued_samples = 0
        self._sample_s = 0.0  # the engine's pace, on large batches
        self._raw: dict[tuple[RawFormat, int], list[_Raw]] = defaultdict(list)
        self._waiting: deque[_Job] = deque()
        self._running: list[_Job] = []
        self._attempts = 0
        self._unanswered: tuple[list[_Job], Batch, Float32Array] | None = None
        self._wake = asyncio.Event()
        self._on_cpu = False
        self._small = {
            kind.windowing.key: kind
            for kind in bundle.kinds
            if len(kind.onnx) < MAX_LOCAL_MODEL_BYTES and kind.profile.window <= MAX_LOCAL_SAMPLES
        }
        self._local: dict[str, asyncio.Future[LoadedEngine]] = {}

    def require_room(self) -> None:
        if self.queued_samples > MAX_QUEUED_SAMPLES or self.queued_samples * self._sample_s > MAX_WAIT_S:
            raise BusyError

    def submit(self, batch: Batch, counted: bool) -> asyncio.Future[Decided]:
        done = self._enqueue(batch.windows.samples.size)
        self._waiting.append(_Job(batch, counted, [done]))
        return done

    def submit_raw(self, body: bytes, format: RawFormat) -> asyncio.Future[Decision]:
        """One cut burst. It is windowed later, with others like it, as many cost hardly more than one."""
        done = self._enqueue(len(body) // format.samples.size)
        self._raw[format, len(body)].append((body, done))
        return done

    def _enqueue(self, samples: int) -> asyncio.Future[Any]:
        if self._stopped:
            raise WorkerLostError
        self.queued_samples += samples
        self._wake.set()
        return asyncio.Future()

    async def run(self, loaded: asyncio.Future[str]) -> None:
        """`loaded` is given the device once the first worker has the model, or else the reason why it has not."""
        self._loaded = loaded
        try:
            await supervise("inference.worker", self._session, self._metrics.worker_restarts.labels("inference"))
        finally:
            self._stopped = True
            self._answer()
            self._fail_all()

    async def _session(self, child: Child) -> NoReturn:
        """Each batch's verdicts are worked out while the worker has the next."""
        await self._load(child)
        child.exited.add_done_callback(lambda _: self._wake.set())
        try:
            while not child.exited.done():
                if not (self._running or self._take()):
                    self._answer()
                    self._wake.clear()
                    await self._wake.wait()
                    continue
                batch = Batch.join([job.batch for job in self._running])
                features = await self._features(child, batch.model, batch.windows)
                self._unanswered = self._finished(), batch, features
            raise WorkerLostError
        finally:
            self.ready = False
            self._answer()
            if self._attempts >= MAX_ATTEMPTS:
                _fail(self._finished(), WorkerLostError())

    async def _load(self, child: Child) -> None:
        try:
            child.send(Load(self._bundle.to_bytes(), self._asked_device))
            if (loaded := await child.receive(_LOADED)).error:
                raise InputError(loaded.error)
        except Exception as error:
            if self._loaded.done():
                log.error("the inference worker does not start: %r", error)
            else:
                self._loaded.set_exception(error)
            self._fail_all()
            raise WorkerLostError from error
        self._on_cpu, self.ready = loaded.device == "cpu", True
        if not self._loaded.done():
            self._loaded.set_result(loaded.device)

    def _take(self) -> list[_Job]:
        while self._raw:
            (format, size), requests = self._raw.popitem()
            self.queued_samples -= size // format.samples.size * len(requests)
            self._window(format, requests)
        size, others = 0, list[_Job]()
        while self._waiting and size < MAX_BATCH_SAMPLES:
            job = self._waiting.popleft()
            if self._running and job.batch.model != self._running[0].batch.model:
                others.append(job)
            else:
                self._running.append(job)
                size += job.batch.windows.samples.size
        self._waiting.extendleft(reversed(others))
        return self._running

    def _window(self, format: RawFormat, requests: list[_Raw]) -> None:
        bodies, waiters = map(list, zip(*requests, strict=True))
        try:
            format.samples.count(len(bodies[0]))
            rows = format.samples.decode(b"".join(bodies)).reshape(len(bodies), -1)
            batches = self._bundle.sorter.precut(rows, format.band, step=0)
        except Exception as error:
            if len(requests) == 1:
                return _tell(waiters, error)
            for half in (requests[::2], requests[1::2]):  # only its sender is to hear of it
                self._window(format, half)
        else:
            for batch in batches:
                self._waiting.append(_Job(batch, True, waiters[: len(batch.bursts)], each=True))
                self.queued_samples += batch.windows.samples.size
                del waiters[: len(batch.bursts)]

    async def _features(self, child: Child, model: str, windows: Windows) -> Float32Array:
        started = time.perf_counter()
        if windows.samples.size <= MAX_LOCAL_SAMPLES and (engine := self._local_engine(model)):
            self._answer()
            features = burst_features(engine, windows)
        else:
            self._attempts += 1
            child.send((model, replace(windows, reasons=[])))
            async with asyncio.timeout(ANSWER_S):
                await child.drain()
                self._answer()
                features = await child.receive(_FEATURES)
        self._metrics.stage("inference").observe(seconds := time.perf_counter() - started)
        if windows.samples.size >= MAX_BATCH_SAMPLES // 8:  # one slow batch, as on a restart, says little
            self._sample_s = min(seconds / windows.samples.size, 2 * self._sample_s or 1)
        return features

    def _local_engine(self, model: str) -> Engine | None:
        """The first small request begins to open it. A service that only has sources is spared its 40 MB."""
        if self._on_cpu and model in self._small and self._running[0].counted:
            opening = asyncio.to_thread(open_engine, self._small.pop(model), "cpu")
            self._local[model] = asyncio.ensure_future(opening)
        opened = self._local.get(model)
        return opened.result() if opened and opened.done() and not opened.exception() else None

    def _finished(self) -> list[_Job]:
        jobs, self._running, self._attempts = self._running, [], 0
        self.queued_samples -= sum(job.batch.windows.samples.size for job in jobs)
        return jobs

    def _answer(self) -> None:
        if self._unanswered is None:
            return
        (jobs, batch, features), self._unanswered = self._unanswered, None
        try:
            decided = self._decide(batch, features)
        except Exception:
            log.exception("a batch failed")
            return _fail(jobs, WorkerLostError())
        self._metrics.batch_size.observe(len(batch.bursts))
        for job, part in zip(jobs, decided.split([len(job.batch.bursts) for job in jobs]), strict=True):
            if job.counted:
                self._metrics.count_decisions(part.decisions)
            for waiter, result in zip(job.waiters, part.decisions if job.each else [part], strict=True):
                if not waiter.done():
                    waiter.set_result(result)

    def _fail_all(self) -> None:
        while self._take():
            _fail(self._finished(), WorkerLostError())


def _fail(jobs: list[_Job], error: Exception) -> None:
    _tell([waiter for job in jobs for waiter in job.waiters], error)


def _tell(waiters: list[asyncio.Future[Any]], error: Exception) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_exception(error)
