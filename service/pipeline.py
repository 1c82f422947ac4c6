"""The pipeline of all the kinds that a node runs: bursts in, decisions out."""

import asyncio
import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from statistics import mode

import numpy as np

from ..models.batch import Batch
from ..models.bundle import Bundle
from ..models.classifier import Measured
from ..models.decisions import Decided, Decision
from ..models.network.engines import Device
from ..models.sorter import Sorter, clashing
from ..signals.arrays import Float32Array
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from .inference.batcher import Batcher, RawFormat
from .outputs.metrics import Metrics


class Pipeline:
    """Requests, live sources and NATS workers all decide through one of these. As a context, it counts a user."""

    def __init__(
        self,
        bundles: Mapping[str, Bundle],
        device: Device,
        metrics: Metrics,
        limits_hz: tuple[float, float] | None = None,
    ) -> None:
        for (first, one), (second, other) in combinations(bundles.items(), 2):
            if kind := clashing(one.sorter, other.sorter):
                raise InputError(
                    f"the bundles {first} and {second} both know {kind.name} in one band, and a burst can go to only"
                    " one; train one bundle on the recordings of both"
                )
        self.bundles = dict(bundles)  # by name
        self.kinds = {kind.windowing.key: kind for bundle in bundles.values() for kind in bundle.kinds}
        # Replaced as emitters are enrolled, edited and followed.
        self.galleries = {key: kind.gallery for key, kind in self.kinds.items()}
        self.sorter = Sorter(kind.windowing for kind in self.kinds.values()).limited(limits_hz)
        self.device: str = device
        self._batcher = Batcher(Bundle(tuple(self.kinds.values())), device, self._decide, metrics)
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

    def current_bundle(self, name: str) -> Bundle:
        kinds = self.bundles[name].kinds
        return Bundle(tuple(replace(kind, gallery=self.galleries[kind.windowing.key]) for kind in kinds))

    def decide(self, batch: Batch, counted: bool = True) -> asyncio.Future[Decided]:
        """The batch comes from this pipeline's sorter."""
        return self._batcher.submit(batch, counted)

    def decide_raw(self, body: bytes, format: RawFormat) -> asyncio.Future[Decision]:
        self._batcher.require_room()
        return self._batcher.submit_raw(body, format)

    async def measure(self, batches: Sequence[Batch]) -> list[Measured]:
        decided = await asyncio.gather(*(self.decide(batch, counted=False) for batch in batches))
        return [
            each for part, batch in zip(decided, batches, strict=True) for each in Measured.among(part, batch.model)
        ]

    async def features_of(self, examples: Sequence[Burst]) -> tuple[str, Float32Array] | None:
        """The key of the kind that most saved bursts fit, and their features. Their strength is not judged again."""
        if not (measured := await self.measure(await asyncio.to_thread(self.sorter.converted, examples))):
            return None
        model = mode(each.model for each in measured)
        features = np.array([each.features for each in measured if each.model == model])
        return model, self.galleries[model].as_usable(features)

    def _decide(self, batch: Batch, features: Float32Array) -> Decided:
        return self.sorter.by_key[batch.model].decide(batch, features, self.galleries[batch.model])
