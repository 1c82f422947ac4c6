"""The pipeline of one bundle: bursts in, decisions out."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import replace

from msgspec import structs

from ..models.batch import Batch
from ..models.bundle import Bundle
from ..models.decisions import Decided, Decision, decide
from ..models.network.engines import Device
from ..signals.arrays import Float32Array
from ..signals.detection.burst import Burst
from .inference.batcher import Batcher, RawFormat
from .outputs.metrics import Metrics


class Pipeline:
    """Requests, live sources and NATS workers all decide through one of these. As a context, it counts a user."""

    def __init__(
        self, bundle: Bundle, device: Device, metrics: Metrics, limits_hz: tuple[float, float] | None = None
    ) -> None:
        self.bundle, self.windowing = bundle, structs.replace(bundle.windowing, limits_hz=limits_hz)
        self.gallery = bundle.gallery  # replaced as emitters are enrolled, edited and followed
        self.device: str = device
        self._batcher = Batcher(bundle, device, self._decide, metrics)
        self._task: asyncio.Task[None] | None = None
        self._users = 0

    async def start(self) -> None:
        """Returns once the model has passed its self-test."""
        self._task = asyncio.create_task(self._batcher.run(loaded := asyncio.Future[str]()))
        try:
            self.device = await loaded
        except BaseException:
            await self.stop()
            raise

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def retire(self, within_s: float) -> None:
        """Stop, once the requests that began here have ended."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(within_s):
                while self._users or self.queued_samples:
                    await asyncio.sleep(0.05)
        await self.stop()

    def __enter__(self) -> "Pipeline":
        self._users += 1
        return self

    def __exit__(self, *_: object) -> None:
        self._users -= 1

    @property
    def ready(self) -> bool:
        return self._batcher.ready

    @property
    def queued_samples(self) -> int:
        return self._batcher.queued_samples

    def require_room(self) -> None:
        self._batcher.require_room()

    def current_bundle(self) -> Bundle:
        return replace(self.bundle, gallery=self.gallery)

    def decide(self, batch: Batch, counted: bool = True) -> asyncio.Future[Decided]:
        """The batch may have been windowed for another model."""
        return self._batcher.submit(self.windowing.adapted(batch), counted)

    def decide_raw(self, body: bytes, format: RawFormat) -> asyncio.Future[Decision]:
        self._batcher.require_room()
        return self._batcher.submit_raw(body, format)

    async def features_of(self, examples: Sequence[Burst]) -> Float32Array:
        """Of those saved bursts that fit this model. Their strength was judged when they were saved."""
        batch = await asyncio.to_thread(self.windowing.converted, examples)
        return self.gallery.as_usable((await self.decide(batch, counted=False)).features)

    def _decide(self, batch: Batch, features: Float32Array) -> Decided:
        return decide(batch.bursts, batch.windows.reasons, features, self.gallery, self.windowing.model)
