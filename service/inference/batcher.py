"""A running model: its gallery, its worker, and the queue that batches for it."""

import asyncio
import logging
import time
from collections import deque
from typing import NamedTuple

import numpy as np

from ...models.bundle import Bundle
from ...models.classifier import burst_features
from ...models.decisions import Batch, decide
from ...models.network.engines import Device, Engine, open_engine
from ...signals.arrays import Float32Array
from ...signals.errors import InputError
from ...signals.profile import Windows
from ..outputs.metrics import Metrics
from ..runtime.pipes import pack
from ..runtime.supervisor import Child, WorkerLostError

MAX_BATCH_SAMPLES = 1 << 18
MAX_QUEUED_SAMPLES = 1 << 22
MAX_WAIT_S = 2.0
MAX_LOCAL_SAMPLES = 1024  # so little takes less time to run here than to send to the worker
MAX_LOCAL_MODEL_BYTES = 2 << 20
MAX_ATTEMPTS = 3  # of one batch, in case it is what kills the worker
ANSWER_S = 60.0
RESTART_S = 0.5
_NOTHING = Windows(np.zeros((0, 1), np.complex64), np.zeros(0, int), [])  # asks only whether the worker lives

log = logging.getLogger(__name__)


class BusyError(Exception):
    """More is waiting than can be answered promptly."""


class _Job(NamedTuple):
    batch: Batch
    counted: bool
    done: asyncio.Future[Float32Array]


class Model:
    """Whenever the engine is free it takes all that is waiting. It never waits on a timer."""

    def __init__(self, bundle: Bundle, device: Device, metrics: Metrics) -> None:
        self.bundle, self.gallery = bundle, bundle.gallery
        self.device: str = device
        self.ready = self._stopped = self._check_due = False
        self.queued_samples = 0
        self.users = 0
        self._sample_s = 0.0  # the engine's pace, on large batches
        self._metrics = metrics
        self._jobs: deque[_Job] = deque()
        self._unanswered: deque[tuple[list[_Job], Float32Array]] = deque()
        self._wake = asyncio.Event()
        self._child: Child | None = None
        self._local: Engine | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._asked_at: float | None = None

    async def start(self) -> None:
        await self._start_worker()
        if self.device == "cpu" and len(self.bundle.onnx) < MAX_LOCAL_MODEL_BYTES:
            self._local = await asyncio.to_thread(open_engine, self.bundle, "cpu")
        self._tasks = [asyncio.create_task(self._serve()), asyncio.create_task(self._watch())]

    async def stop(self) -> None:
        self._stopped = True
        for task in self._tasks:
            task.cancel()
        self._answer()
        self._fail(list(self._jobs))
        if self._child:
            await self._child.stop()

    def __enter__(self) -> "Model":
        """Keeps a model that has been replaced running for a request that began on it."""
        self.users += 1
        return self

    def __exit__(self, *_: object) -> None:
        self.users -= 1

    def require_room(self) -> None:
        if self.queued_samples > MAX_QUEUED_SAMPLES or self.queued_samples * self._sample_s > MAX_WAIT_S:
            raise BusyError

    def submit(self, batch: Batch, counted: bool = True) -> asyncio.Future[Float32Array]:
        """Decide the batch's records in place. The result has the features of each burst that has windows."""
        if self._stopped:
            raise WorkerLostError
        job = _Job(batch, counted, asyncio.get_running_loop().create_future())
        self._jobs.append(job)
        self.queued_samples += batch.windows.samples.size
        self._wake.set()
        return job.done

    async def _start_worker(self) -> None:
        self._child = await Child.start("inference.worker")
        self._child.send(pack({"device": self.device}, [np.frombuffer(self.bundle.to_bytes(), np.uint8)]))
        header = (await self._child.receive()).header
        if "error" in header:
            raise InputError(header["error"])
        self.device, self.ready = header["device"], True

    async def _restart_worker(self) -> None:
        self.ready = False
        self._metrics.worker_restarts.labels("inference").inc()
        assert self._child
        await self._child.stop()
        try:
            await self._start_worker()
        except (WorkerLostError, InputError, OSError) as error:
            log.error("the inference worker does not start: %s", error)
            await asyncio.sleep(RESTART_S)

    async def _watch(self) -> None:
        """Have a dead worker replaced even when idle, and kill one that hangs."""
        while True:
            await asyncio.sleep(RESTART_S)
            if self._asked_at is None:
                self._check_due = True
                self._wake.set()
            elif time.monotonic() - self._asked_at > ANSWER_S and self._child:
                self._child.kill()

    async def _serve(self) -> None:
        """Each batch's verdicts are worked out while the worker has the next."""
        while True:
            if not self._jobs:
                self._answer()
                await self._wake.wait()
                self._wake.clear()
            jobs, size = [], 0
            while self._jobs and size < MAX_BATCH_SAMPLES:
                jobs.append(self._jobs.popleft())
                size += jobs[-1].batch.windows.samples.size
            features = None
            try:
                features = await self._features(Windows.join([job.batch.windows for job in jobs] or [_NOTHING]))
            except Exception:
                log.exception("a batch failed")
            finally:
                self.queued_samples -= size
                if features is None:
                    self._fail(jobs)
            if jobs and features is not None:
                self._unanswered.append((jobs, features))

    async def _features(self, windows: Windows) -> Float32Array | None:
        started = time.perf_counter()
        check_due, self._check_due = self._check_due, False
        if self._local and not check_due and windows.samples.size <= MAX_LOCAL_SAMPLES:
            features = burst_features(self._local, windows)
        else:
            features = await self._ask_worker(pack({}, [windows.samples, windows.counts]))
        if windows is not _NOTHING:
            self._metrics.stage("inference").observe(seconds := time.perf_counter() - started)
            if windows.samples.size >= MAX_BATCH_SAMPLES // 8:  # one slow batch, as on a restart, says little
                self._sample_s = min(seconds / windows.samples.size, 2 * self._sample_s or 1)
        return features

    async def _ask_worker(self, request: bytes) -> Float32Array | None:
        for _ in range(MAX_ATTEMPTS):
            assert self._child
            self._child.send(request)
            self._asked_at = time.monotonic()
            try:
                await self._child.drain()
                self._answer()
                return (await self._child.receive()).arrays[0]
            except WorkerLostError:
                self._asked_at = None
                await self._restart_worker()
            finally:
                self._asked_at = None
        return None

    def _answer(self) -> None:
        while self._unanswered:
            jobs, features = self._unanswered.popleft()
            try:
                self._decide(jobs, features)
            except Exception:
                log.exception("a batch failed")
                self._fail(jobs)

    def _decide(self, jobs: list[_Job], features: Float32Array) -> None:
        records = [record for job in jobs for record in job.batch.records]
        reasons = [reason for job in jobs for reason in job.batch.windows.reasons]
        scored = [job.batch.windows.reasons.count(None) for job in jobs]
        rates_hz = [job.batch.rate_hz or np.nan for job in jobs]
        rate_hz = np.repeat(rates_hz, scored) if len(set(rates_hz)) > 1 else rates_hz[0]
        features = decide(records, reasons, features, rate_hz, self.gallery, self.bundle.model_version)
        self._metrics.batch_size.observe(len(records))
        done = 0
        for job, count in zip(jobs, scored, strict=True):
            if job.counted:
                self._metrics.count_decisions(job.batch.records)
            if not job.done.done():
                job.done.set_result(features[done : done + count])
            done += count

    @staticmethod
    def _fail(jobs: list[_Job]) -> None:
        for job in jobs:
            if not job.done.done():
                job.done.set_exception(WorkerLostError())
