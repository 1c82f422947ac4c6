"""The baseline: for a while, what is heard in a part of the spectrum that is new to the service raises no alert."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from msgspec import json
from msgspec.structs import replace

from ...models.batch import Batch
from ...models.bundle import Bundle
from ...models.decisions import Decision
from ...models.general import general_kinds
from ...models.modulation_results import UNKNOWN
from ...models.naming import name_for, period_of
from ...models.scoring.gallery import Gallery, new_id
from ...models.scoring.model import NOISE
from ...models.tracking.emitters import Emitter, with_distinct_names
from ...models.tracking.group import KEPT_FEATURES, Group
from ...models.tracking.products import is_product
from ...models.tracking.tracker import SETTLED
from ...models.tracking.tracks import LEFT_OUT
from ..pipeline import Pipeline
from ..settings import Settings
from ..store.database import Store
from ..store.decisions import RECORD
from ..store.examples import of_emitter
from .activity import Activities
from .coverage import Coverage
from .enrolment import Enrolment
from .groups import Groups

SAVE_S = 5.0
DESCRIBE_S = 20.0  # the longest that names wait for their modulation
OUTLIER = 2.0  # times the threshold: a group nearer than this to an emitter may be a few of its own bursts
MAY_BE_FSK = "fsk", "msk", UNKNOWN

log = logging.getLogger(__name__)


class Baseline:
    """With no model, all of each source's band is new at first, and its groups become known emitters at the end.

    In a data folder of the first release, what lies beyond the bundle's band is new, and its groups only stay quiet.
    Time counts as the samples do: not while every radio is unplugged, and as fast as a file plays.
    """

    def __init__(
        self, store: Store, settings: Settings, enrolment: Enrolment, groups: Groups, activities: Activities
    ) -> None:
        self._store, self._enrolment, self._groups, self._activities = store, enrolment, groups, activities
        self._total_s, self._general = settings.baseline, not settings.model
        self._watched_hz = store.state.number("watched_hz")  # the first release's rate, until the baseline has ended
        self._coverage = json.decode(store.state.value("coverage") or b"{}", type=Coverage)
        if self._general:
            self._coverage = self._coverage.watching(settings.source_bands, settings.band)
        self._began_s = self._elapsed_s = self._coverage.elapsed_s
        self._ticked_at = time.monotonic()
        self._rates_hz: dict[str, float] = {}  # by source

    def pinned(self, bundles: Mapping[str, Bundle]) -> dict[str, Bundle]:
        """With no model, the general kinds for each band, unless a bundle that was swapped in has its own for it."""
        if not self._general:
            return dict(bundles)
        ((name, bundle),) = bundles.items()
        kinds = []
        for pin in self._coverage.pins:
            kinds += [kind for kind in bundle.kinds if kind.band.centre_hz == pin] or general_kinds(pin)
        return {name: Bundle(tuple(kinds))}

    @property
    def _running(self) -> bool:
        return bool(self._coverage.learning if self._general else self._watched_hz)

    def begin(self) -> None:
        if self._general:
            self._save(self._coverage)
        if self._running:
            what = "what is on the air" if self._general else "what the last release did not watch"
            log.info("for %.0f more seconds, %s is learnt without alerts", self.left_s(), what)
        self._ticked_at = time.monotonic()

    def left_s(self) -> float:
        """Above 0 until it has been ended."""
        return max(self._total_s - self._elapsed_s, 1.0) if self._running else 0.0

    def summary(self) -> dict[str, float]:
        return {"baseline_left_s": round(self.left_s()), "baseline_s": self._total_s * (self._general or self._running)}

    def covers(self, decision: Decision) -> bool:
        """Whether this burst lies where the service has not listened before."""
        if not self._general:
            return abs(decision.carrier_offset_hz or 0) > self._watched_hz / 2 or decision.outlier_probability is None
        frequency_hz = decision.carrier_offset_hz if self._coverage.pins == (None,) else decision.frequency_hz
        return not self._coverage.holds(frequency_hz or 0)

    def last_of(self, source: str, batch: Batch) -> int | None:
        """Let time pass as far as these bursts. If the baseline ends among them, returns how many are within it."""
        for index, burst in enumerate(batch.bursts if self._running or self._general else ()):
            if burst.duration_s > 0:
                self._rates_hz[source] = rate_hz = burst.length / burst.duration_s
                self._elapsed_s = max(self._elapsed_s, self._began_s + burst.start / rate_hz)
            if self._running and self._elapsed_s >= self._total_s:
                return index
        return None

    def due(self, sources: Sequence[Mapping[str, Any]]) -> bool:
        """Let real time pass, and say whether there is anything for `end` to do."""
        passed_s, self._ticked_at = time.monotonic() - self._ticked_at, time.monotonic()
        if not self._running:
            return self._general and any(group.bursts >= SETTLED for group in self._unnamed())
        elapsed_s = self._elapsed_s + passed_s
        if not any(source["state"] in ("silent", "finished") for source in sources):
            heard_s = max((source["samples"] / source["rate_hz"] for source in sources if source["rate_hz"]), default=0)
            elapsed_s = min(elapsed_s, self._began_s + heard_s)
        self._elapsed_s = max(self._elapsed_s, elapsed_s)
        if self._elapsed_s > self._coverage.elapsed_s + SAVE_S:
            self._save(replace(self._coverage, elapsed_s=self._elapsed_s))
        return self._elapsed_s >= self._total_s

    async def end(self, pipeline: Pipeline) -> None:
        """Also names, later on, those that were heard too seldom at the time."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(DESCRIBE_S):
                while not all(group.described or _pulsed(pipeline, group) for group in self._unnamed()):
                    await asyncio.sleep(0.05)
        was_running = self._running
        with self._store.transaction():
            self._groups.save()
        with self._store.transaction():
            learnt = self._enrol(pipeline, [g for g in self._unnamed() if was_running or g.bursts >= SETTLED])
            self._store.state.save_numbers(watched_hz=0)
            self._store.state.save_value("coverage", json.encode(coverage := self._coverage.ended()))
        self._watched_hz, self._coverage = 0, coverage
        for emitter, group in learnt:
            self._activities.note(emitter.id, group.last_seen, self._activities.uptime())
            if activity := self._activities.of(emitter.id):
                activity.bursts = group.bursts
        if was_running and self._general:
            self._keep_the_seldom_heard(pipeline)
            log.info("the baseline has ended with %d new emitters, and whatever is new now alerts", len(learnt))

    def _save(self, coverage: Coverage) -> None:
        with self._store.transaction():
            self._store.state.save_value("coverage", json.encode(coverage))
        self._coverage = coverage

    def _unnamed(self) -> list[Group]:
        """The groups of the baseline that are ready to be emitters."""
        groups = self._groups.all() if self._general else []
        return [group for group in groups if group.state == "background" and self._groups.is_active(group)]

    def _enrol(self, pipeline: Pipeline, groups: Sequence[Group]) -> list[tuple[Emitter, Group]]:
        emitters, templates, unkeyed = list[Emitter](), defaultdict(dict), dict[str, Gallery]()
        for group in groups:
            kind, gallery = pipeline.kinds[group.model], pipeline.galleries[group.model]
            key, features = new_id(), np.array(group.features)
            # One that was always too weak to be known is listed all the same, and is known whenever it is stronger.
            usable = features[features[:, NOISE] <= gallery.model.noise_limit]
            template = gallery.template_of(usable if len(usable) else features)
            name, into = name_for(group, _pulsed(pipeline, group), self._period_s(group)), None
            if not (_pulsed(pipeline, group) or any(word in (group.modulation or "fsk") for word in MAY_BE_FSK)):
                # Its deviation means nothing, so it is known without that, and groups that differ only there are one.
                template = template._replace(scales=np.append(template.scales[:-1], LEFT_OUT))
                earlier = unkeyed.get(group.model) or gallery.keeping([False] * len(gallery.ids))
                verdicts = earlier.judge(template.centroid[None])
                into = earlier.ids[verdicts.nearest[0]] if verdicts.score[0] <= gallery.threshold else None
                unkeyed[group.model] = earlier if into else earlier.with_templates([key], [name], [template])
            emitter = Emitter(id=key, name="" if into else name, enrolled=True, merged_into=into, group=group.id)
            emitters.append(emitter.placed(template, kind.band))
            templates[group.model][emitters[-1].id] = template
            self._groups.hand_over(group, of_emitter(emitters[-1].id))
        known = [replace(emitter, renamed=True) for emitter in self._enrolment.listed()]
        emitters = with_distinct_names([*known, *emitters])[len(known) :]
        self._enrolment.change(pipeline, emitters, templates)
        return list(zip(emitters, groups, strict=True))

    def _period_s(self, group: Group) -> float | None:
        runs = defaultdict[str, list[float]](list)
        for _, text in reversed(self._store.decisions.page(4 * KEPT_FEATURES, None, None, group=group.id)):
            if rate_hz := self._rates_hz.get((decision := RECORD.decode(text)).source):
                runs[decision.source].append(decision.start / rate_hz)
        return period_of(runs.values())

    def _keep_the_seldom_heard(self, pipeline: Pipeline) -> None:
        """A pending group gives way to newer ones in time, and its transmitter would then alert as new."""
        with self._store.transaction():
            for group in self._groups.all():
                if group.state == "pending" and group.background and not is_product(group):
                    gallery = pipeline.galleries.get(group.model)
                    if not gallery or gallery.judge(np.array(group.features)).score.min() > OUTLIER * gallery.threshold:
                        self._groups.set_state(group, "background")


def _pulsed(pipeline: Pipeline, group: Group) -> bool:
    return pipeline.kinds[group.model].profile.kind == "pulses"
