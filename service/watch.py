"""One running service: its model, sources and store."""

import asyncio
import hashlib
import io
import logging
import sqlite3
import time
from typing import Any

import orjson

from ..models.bundle import Bundle
from ..signals.errors import InputError
from .describer import Describer
from .heard import Assignment, Heard
from .inference.batcher import Model
from .inference.modulation import Analyst
from .ingest.sources.url import SourceUrl, unique_names
from .ingest.supervisor import Feed
from .ledger import Ledger
from .outputs.events import Events
from .outputs.metrics import Metrics
from .roster import Roster
from .settings import Settings
from .store.database import Store
from .tasks import Job

UPKEEP_S = 1.0
SHIFT_S = 600.0
RETIRE_S = 30.0  # requests that began on a replaced model may finish on it

log = logging.getLogger(__name__)


class Watch:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        bundle = Bundle.load(settings.model_path)
        urls = [SourceUrl.parse(text) for text in settings.sources]
        for url in urls:
            url.check(bundle.band)
        self.events, self.metrics = Events(), Metrics(self._gauges)
        self.analyst = Analyst(settings.checked_modulation_model(), self.metrics)
        self.feeds = [
            Feed(name, url, self.metrics, self.deliver, self._draw)
            for name, url in zip(unique_names(urls), urls, strict=True)
        ]
        self.store = Store(settings.data_folder, settings.keep_decisions)
        self.ledger = Ledger(self.store, self.metrics, self.events)
        self.roster = Roster(self.store, self.ledger)
        # While the file is unchanged the store's bundle is the later one, as it may have come by PUT /model.
        self._seed = hashlib.sha256(bundle.to_bytes()).digest()
        stored = self.store.get("bundle") if self.store.get("seed") == self._seed else None
        self.model = Model(Bundle.read(io.BytesIO(stored)) if stored else bundle, settings.device, self.metrics)
        self._resumed = stored is not None
        self._retired: set[Model] = set()
        self._tasks: set[asyncio.Task[None]] = set()
        self._hub = None
        if settings.nats:
            from .cluster.hub import Hub

            self._hub = Hub(settings, self.store, self.ledger, self.metrics, lambda: self.model)

    async def start(self) -> None:
        if self._hub:
            await self._hub.check()
        await self.model.start()
        if self._resumed:
            self.roster.restore(self.model)
        else:
            await self.roster.carry_over(self.model, self._seed)
        for feed in self.feeds:
            feed.use(Assignment.of(self.model.bundle))
        log.info("keeping data in %s", self.settings.data_folder)

    def jobs(self) -> list[Job]:
        describer = Describer(self.analyst, self.store, self.ledger, lambda: self.model.bundle.band.rate_hz)
        return [self._upkeep(), *(own.run() for own in (describer, self._hub, *self.feeds) if own)]

    def sources(self) -> list[dict[str, Any]]:
        own = {feed.name: feed.summary() for feed in self.feeds}
        remote = self._hub.roll_call.sources() if self._hub else []
        return [*own.values(), *(source for source in remote if source["name"] not in own)]

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.gather(*(own.stop() for own in (self.model, self.analyst, *self._retired)))
        await asyncio.get_running_loop().shutdown_default_executor()  # a checkpoint may be under way
        self.store.close()

    async def deliver(self, source: str, heard: Heard) -> None:
        """Decide live bursts and record them. If the model is swapped meanwhile, they are decided again."""
        while True:
            model = self.model
            heard = heard.for_model(Assignment.of(model.bundle))
            features = await model.submit(heard.batch, counted=False)
            if model is self.model:
                return self.ledger.record(source, heard, features, model.gallery)

    async def swap(self, bundle: Bundle) -> None:
        """The old model answers until the new one has passed its self-test and taken over the enrolments."""
        async with self.roster.lock:
            old = self.model
            if (self.feeds or self._hub) and (
                bundle.band != old.bundle.band or bundle.profile.reads_ids != old.bundle.profile.reads_ids
            ):
                raise InputError("the bundle is for another rate, frequency or protocol; restart the service to use it")
            model = Model(bundle, self.settings.device, self.metrics)
            try:
                await model.start()
                await self.roster.carry_over(model, self._seed)
            except BaseException:
                await model.stop()
                raise
            self.model = model
            for feed in self.feeds:
                feed.use(Assignment.of(bundle))
            self._retired.add(old)
            self._tasks.add(task := asyncio.create_task(self._retire(old)))
            task.add_done_callback(self._tasks.discard)

    async def _retire(self, model: Model) -> None:
        until = time.monotonic() + RETIRE_S
        while (model.users or model.queued_samples) and time.monotonic() < until:
            await asyncio.sleep(0.05)
        await model.stop()
        self._retired.discard(model)

    async def _upkeep(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_S)
            try:
                self.store.prune()
                with self.store.transaction():
                    self.ledger.save_groups()
                await asyncio.to_thread(self.store.checkpoint)
                async with self.roster.lock:
                    gallery = self.ledger.follower.followed(self.model.gallery, time.time())
                    if gallery is not self.model.gallery:
                        self.roster.save_drift(self.model, gallery)
            except sqlite3.Error as error:
                self.ledger.note_failure(error)

    def _draw(self, rows: dict[str, Any]) -> None:
        self.events.publish("waterfall", map(orjson.dumps, [rows]))

    def _gauges(self) -> dict[str, Any]:
        now, groups = time.time(), self.ledger.tracker.groups.values()
        emitters = self.ledger.follower.summaries(self.model.gallery, now)
        alerts = [group for group in groups if group.state == "alerting"]
        return {
            "queue_samples": self.model.queued_samples,
            "known_emitters": len(emitters),
            "emitters_silent": sum(emitter["silent"] for emitter in emitters),
            "emitters_drifted": sum(emitter["drift"] > 0.9 for emitter in emitters),
            "unknown_groups": len(groups),
            "alerting_groups": len(alerts),
            "receiver_shift": any(group.state == "shifted" and now - group.last_seen < SHIFT_S for group in groups),
            "mismatched_ids": len(self.ledger.identities.mismatched(now)),
            "store_failing": self.ledger.store_failing,
            "sources": self.sources(),
            **(self._hub.gauges() if self._hub else {}),
            "alerts": [group for group in alerts if group.described],  # or a change of labels would alert twice
        }
