"""One running service: its pipeline, sources and state. Routes and the cluster's hub call its methods."""

import asyncio
import contextlib
import hashlib
import io
import logging
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from functools import partial
from typing import Any

from msgspec import json

from ..models.batch import Batch
from ..models.bundle import Bundle
from ..models.decisions import Decision, LiveDecision
from ..models.modulation_results import Modulation
from ..models.sorter import Sorter
from ..models.tracking.air import Air
from ..models.tracking.emitters import Emitter
from ..models.tracking.group import Group
from ..models.tracking.receptions import receptions_of
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from ..signals.formats.files import naming
from .inference.batcher import RawFormat
from .inference.group_modulation import describe_groups
from .inference.modulation import ModulationAnalyser
from .ingest.sources.url import unique_names
from .ingest.supervisor import SourceSupervisor
from .ingest.worker import expected_band
from .outputs.connections import open_outputs
from .outputs.events import Events
from .outputs.metrics import Metrics
from .pipeline import Pipeline
from .runtime.errors import ConflictError, NotFoundError, StoreError
from .runtime.server import Job
from .settings import Settings
from .state.activity import Activities
from .state.baseline import Baseline
from .state.claimed_ids import ClaimedIds
from .state.corrections import Corrected, Corrections
from .state.enrolment import Enrolment
from .state.groups import Groups
from .state.history import History
from .state.keeper import Keeper
from .state.retraining import Retraining
from .state.summaries import Summary, edit_summary, emitter_summaries, group_summary
from .store.database import Store
from .store.timeline import Timeline

UPKEEP_S = 1.0
RETIRE_S = 30.0  # requests that began on a replaced model may finish on it

log = logging.getLogger(__name__)


def _tuning(bundle: Bundle) -> object:
    return {(kind.band, kind.profile.reads_ids) for kind in bundle.kinds}


class Service:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        settings.require_work()
        bundles = {name: Bundle.load(path) for name, path in settings.model_paths.items()}
        sorter = Sorter(kind for bundle in bundles.values() for kind in bundle.sorter.kinds).limited(settings.band)
        urls = settings.source_urls
        for url in urls:
            expected_band(url, sorter)
        self._events, self.metrics = Events(), Metrics(self._gauges)
        self._analyser = ModulationAnalyser(settings.checked_modulation_model(), self.metrics)
        self._sources = [
            SourceSupervisor(name, url, self.metrics, self.deliver, self._events, settings.ids)
            for name, url in zip(unique_names(urls), urls, strict=True)
        ]
        self._store = store = Store(settings.data_folder)
        self._enrolment, self._activities = Enrolment(store), Activities(store)
        self._ids = ClaimedIds(store, self._enrolment, self._events)
        air = Air(int(store.state.number("next_group", 1)), self._ids.claims, self._activities.ever_heard())
        self._groups = Groups(store, air)
        self._baseline = Baseline(store, settings, self._enrolment, self._groups, self._activities)
        self._keeper = Keeper(store, self._enrolment)
        self._retraining = Retraining(self._enrolment, self._groups, self._keeper, self.swap)
        parts = self._enrolment, self._groups, self._activities, self._ids, self._baseline, air, self._keeper
        self._history = History(store, *parts, self.metrics, self._events)
        self._corrections = Corrections(store, self._enrolment, self._groups)
        self._file_digests: dict[str, bytes] = {}
        for name, path in settings.model_paths.items():
            with naming(path), path.open("rb") as file:
                self._file_digests[name] = hashlib.file_digest(file, "sha256").digest()
            if upload := store.state.upload(self._file_digests[name]):  # it stands until the file changes
                bundles[name] = Bundle.read(io.BytesIO(upload))
        self.pipeline = Pipeline(self._baseline.pinned(bundles), settings.device, self.metrics, settings.band)
        self._retiring: dict[asyncio.Task[None], Pipeline] = {}
        self._editing = asyncio.Lock()  # held by whatever changes the gallery or the model
        self._outputs = open_outputs(settings, self, self._events, store)
        self._hub = None
        if settings.nats:
            from .cluster.hub import Hub

            self._hub = Hub(settings, store, self._history, self._enrolment, self.metrics, lambda: self.pipeline)

    async def start(self) -> None:
        if self._hub:
            await self._hub.check()
        try:
            await self._move_to(self.pipeline)
        except StoreError as error:
            raise InputError(f"cannot write to the data folder {self._settings.data_folder}: {error}") from error
        self._baseline.begin()
        log.info("keeping data in %s", self._settings.data_folder)

    def jobs(self) -> list[Job]:
        describing = describe_groups(self._groups, self._analyser, self._announce)
        return [
            self._upkeep(),
            describing,
            self._retraining.run(),
            *(part.run() for part in (self._analyser, self._hub, *self._sources, *self._outputs) if part),
        ]

    async def stop(self) -> None:
        await asyncio.gather(*(pipeline.stop() for pipeline in (self.pipeline, *self._retiring.values())))
        await asyncio.get_running_loop().shutdown_default_executor()  # a checkpoint may be under way
        self._keep_bursts()
        self._history.save()
        self._store.close()

    @property
    def ready(self) -> bool:
        return self.pipeline.ready

    async def swap(self, bundle: Bundle, name: str | None = None, only_for: Bundle | None = None) -> None:
        """The old model answers until the new one has passed its self-test and taken over the enrolments.

        With `only_for`, that must still be the bundle that runs.
        """
        async with self._editing:
            old, name = self.pipeline, self._bundle_name(name)
            if only_for and old.bundles[name] is not only_for:
                raise ConflictError("another bundle was swapped in meanwhile")
            if (self._sources or self._hub) and _tuning(bundle) != _tuning(old.bundles[name]):
                raise InputError("the bundle is for another rate, frequency or protocol; restart the service to use it")
            keep = partial(self._store.state.save_upload, self._file_digests[name], bundle.to_bytes())
            bundles = old.bundles | {name: bundle}
            await self._move_to(Pipeline(bundles, self._settings.device, self.metrics, self._settings.band), keep)
            self._retiring[task := asyncio.create_task(old.retire(RETIRE_S))] = old
            task.add_done_callback(self._retiring.pop)

    async def _move_to(self, pipeline: Pipeline, *more: Callable[[], None]) -> None:
        await pipeline.start()
        try:
            steps = [await self._enrolment.prepare(pipeline), await self._groups.prepare(pipeline), *more]
            with self._store.transaction():
                for step in steps:
                    step()
        except BaseException:
            await pipeline.stop()
            raise
        self.pipeline = pipeline
        self._ids.forget_features()
        self._groups.review(pipeline.galleries)
        for source in self._sources:
            source.use(pipeline.sorter)
        for emitter in self.emitters()["inactive"]:
            log.warning("emitter %r is inactive: %s", emitter["name"], emitter["reason"])

    async def deliver(self, source: str, batch: Batch) -> list[LiveDecision]:
        """Decide live bursts and record them. If the model is swapped meanwhile, they are decided again."""
        if (cut := self._baseline.last_of(source, batch)) is None:
            return await self._deliver(source, batch)
        earlier = await self._deliver(source, batch.part(0, cut)) if cut else []
        with contextlib.suppress(StoreError):  # the upkeep tries again, and reports it
            await self.end_baseline()
        return earlier + await self._deliver(source, batch.part(cut, len(batch.bursts)))

    async def _deliver(self, source: str, batch: Batch) -> list[LiveDecision]:
        while True:
            pipeline = self.pipeline
            receptions = []
            for part in pipeline.sorter.adapted(batch):
                receptions += receptions_of(source, await pipeline.decide(part, counted=False), part.model)
            if pipeline is self.pipeline:
                self._history.number(receptions)
                self._history.enter(receptions, pipeline)()
                return [reception.decision for reception in receptions]

    def decide_raw(self, body: bytes, format: RawFormat) -> asyncio.Future[Decision]:
        return self.pipeline.decide_raw(body, format)

    def require_room_for_modulation(self) -> None:
        self._analyser.require_room()

    async def modulation(self, bursts: Sequence[Burst]) -> list[Modulation]:
        return await self._analyser.analyse(bursts)

    def decisions(self, limit: int, before: int | None, since: float | None, **equal: Any) -> list[tuple[int, bytes]]:
        return self._history.page(limit, before, since, **equal)

    def parts_of(self, emitter: str) -> tuple[list[str], list[int]]:
        return self._history.parts_of(emitter)

    def timeline(self) -> Timeline:
        return self._store.timeline

    def events(self, kinds: Sequence[str]) -> AsyncIterator[bytes]:
        return self._events.subscribe(kinds)

    def sources(self) -> list[Summary]:
        local = {source.name: source.summary() for source in self._sources}
        remote = self._hub.sources() if self._hub else []
        return [*local.values(), *(source for source in remote if source["name"] not in local)]

    def model(self, name: str | None = None) -> Summary:
        return {
            **self.bundle(name).summary(),
            "name": self._bundle_name(name),
            "bundles": list(self.pipeline.bundles),
            "device": self.pipeline.device,
            **self._baseline.summary(),
        }

    async def end_baseline(self) -> None:
        async with self._correcting():
            await self._baseline.end(self.pipeline)

    def bundle(self, name: str | None = None) -> Bundle:
        """With this service's galleries. The default is the first."""
        return self.pipeline.current_bundle(self._bundle_name(name))

    def _bundle_name(self, name: str | None) -> str:
        names = list(self.pipeline.bundles)
        if name and name not in names:
            raise NotFoundError(f"there is no such bundle; this service runs {', '.join(names)}")
        return name or names[0]

    def emitters(self) -> dict[str, list[Any]]:
        lists = emitter_summaries(self._enrolment, self.pipeline, self._activities)
        claimed = self._ids.by_emitter()
        for emitter in lists["emitters"]:
            emitter["claimed_ids"] = claimed.get(emitter["id"], [])
        return {**lists, "enrolled_ids": self._ids.enrolled(), "mismatched_ids": self._ids.mismatched()}

    def examples(self, name: str) -> tuple[Emitter, list[Burst]]:
        """With those of all that were merged into it, oldest first."""
        self._keep_bursts()
        return (emitter := self._enrolment.find(name)), self._keeper.of_emitter(emitter.id)

    def latest_example(self, name: str) -> tuple[Emitter, list[Burst], int]:
        """One or none, and how many there are."""
        self._keep_bursts()
        emitter = self._enrolment.find(name)
        return emitter, self._keeper.of_emitter(emitter.id, most=1), self._keeper.count(emitter.id)

    def all_examples(self) -> Iterator[tuple[str, list[Burst]]]:
        """By the name of each emitter that has any. They are read as they are asked for."""
        self._keep_bursts()
        emitters = [each for each in self._enrolment.listed() if not each.removed and self._keeper.count(each.id)]
        if not emitters:
            raise NotFoundError("no emitter's bursts are kept yet")
        return ((each.name, bursts) for each in emitters if (bursts := self._keeper.of_emitter(each.id)))

    def _keep_bursts(self) -> None:
        if self._keeper.waiting:
            self._history.save(partial(self._keeper.save, self.pipeline.galleries))

    def retrain(self, name: str | None, epochs: int | None) -> None:
        self._keep_bursts()
        self._retraining.begin(self.pipeline, self._bundle_name(name), epochs)

    def retraining(self) -> Summary:
        return self._retraining.status

    def dismiss_mismatch(self, claimed_id: str) -> None:
        self._ids.dismiss(claimed_id)
        self._history.save()

    @contextlib.asynccontextmanager
    async def _correcting(self) -> AsyncIterator[Corrections]:
        async with self._editing:
            self._keep_bursts()
            yield self._corrections
            self._groups.review(self.pipeline.galleries)

    async def enrol_bursts(self, name: str, batches: Sequence[Batch], add: bool = False) -> Corrected:
        async with self._correcting() as corrections:
            adapted = [part for batch in batches for part in self.pipeline.sorter.adapted(batch)]
            return corrections.enrol_bursts(self.pipeline, name, add, await self.pipeline.measure(adapted))

    async def enrol_group(self, name: str, group_id: int, merge: bool = False) -> Corrected:
        async with self._correcting() as corrections:
            return corrections.enrol_group(self.pipeline, name, merge, self._groups.find(group_id))

    async def merge(self, name: str, into: str) -> Corrected:
        async with self._editing:
            self._keep_bursts()
            return self._corrections.merge(self.pipeline, self._enrolment.find(name), self._enrolment.find(into))

    async def rename(self, name: str, new_name: str) -> Corrected:
        async with self._editing:
            return self._corrections.rename(self.pipeline, self._enrolment.find(name), new_name)

    async def remove(self, name: str) -> Corrected:
        async with self._correcting() as corrections:
            return corrections.remove(self.pipeline, self._enrolment.find(name))

    async def restore(self, name: str) -> Corrected:
        async with self._correcting() as corrections:
            return corrections.restore(self.pipeline, self._enrolment.find(name, removed=True))

    async def undo(self, edit_id: int) -> Summary:
        async with self._correcting() as corrections:
            before = len(self._groups.all())
            edit = corrections.undo(self.pipeline, edit_id)
            if len(self._groups.all()) > before:  # a group has returned, perhaps from the time of another model
                self._history.save(await self._groups.prepare(self.pipeline))
            return edit_summary(edit_id, edit)

    def edits(self, limit: int) -> list[Summary]:
        return [edit_summary(key, edit) for key, edit in self._store.edits.latest(limit).items()]

    def groups(self) -> list[Summary]:
        """Alerting ones first, then the largest."""
        return list(map(self._summary, sorted(self._groups.all(), key=lambda g: (g.state != "alerting", -g.bursts))))

    def group(self, group_id: int) -> tuple[Summary, list[Burst]]:
        """With its examples."""
        return self._summary(group := self._groups.find(group_id)), self._groups.examples(group)

    def dismiss(self, group_id: int) -> Summary:
        edit = self._corrections.dismiss(group := self._groups.find(group_id))
        return {**self._summary(group), "edit": edit}

    def _summary(self, group: Group) -> Summary:
        kind = self.pipeline.kinds.get(group.model)
        return group_summary(group, kind and kind.name, self._enrolment.known)

    def _announce(self, group: Group) -> None:
        if group.state == "alerting" and self._groups.get(group.id):
            log.warning("a stranger has appeared: unknown group %d, modulation %r", group.id, group.modulation)
            self._events.publish("alert", [json.encode(self._summary(group))])
        elif group.state == "changed" and self._groups.get(group.id):
            summary = self._summary(group)
            log.info("emitter %r seems to have changed: confirm it by merging group %d", summary["nearest"], group.id)
            self._events.publish("changed", [json.encode(summary)])

    async def _upkeep(self) -> None:
        while True:
            await asyncio.sleep(UPKEEP_S)
            try:
                self._keep_bursts()
                self._history.save(partial(self._store.decisions.prune, self._settings.keep_decisions))
                await asyncio.to_thread(self._store.checkpoint)
                if self._baseline.due(self.sources()):
                    await self.end_baseline()
                async with self._editing:
                    if drifted := self._history.drifted(self.pipeline):
                        with self._store.transaction():
                            self._enrolment.change(self.pipeline, [], drifted)
            except StoreError as error:
                self._history.note_failure(error)

    def _gauges(self) -> dict[str, Any]:
        lists, groups = self.emitters(), self._groups.all()
        alerts = [group for group in groups if group.state == "alerting"]
        return {
            "queue_samples": self.pipeline.queued_samples,
            "known_emitters": len(lists["emitters"]),
            "emitters_silent": sum(emitter["silent"] for emitter in lists["emitters"]),
            "emitters_drifted": sum(emitter["drift"] > 0.9 for emitter in lists["emitters"]),
            "emitters_inactive": len(lists["inactive"]),
            "unknown_groups": len(groups),
            "alerting_groups": len(alerts),
            "changed_groups": sum(group.state == "changed" for group in groups),
            "receiver_shift": self._history.receiver_shifted(),
            "mismatched_ids": len(self._ids.mismatched(self._activities.uptime())),
            "store_failing": self._history.store_failing,
            "sources": self.sources(),
            **(self._hub.gauges() if self._hub else {}),
            "alerts": [group for group in alerts if group.described],  # or a change of labels would alert twice
        }
