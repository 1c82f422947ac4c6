"""Sorting bursts into likely transmitters with no trained model, as a service does through its baseline."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import mode
from typing import TYPE_CHECKING, Annotated

from msgspec import Meta, Struct

from ..signals.channel import without_neighbours
from ..signals.detection.burst import Burst
from .bundle import Kind
from .classifier import burst_features
from .general import general_kinds, pin_for
from .naming import name_for, period_of
from .network.engines import Engine, open_engine
from .sorter import Sorter
from .tracking.air import Air
from .tracking.descriptions import most_alike
from .tracking.group import MAX_ESTABLISHED, Group
from .tracking.products import is_product
from .tracking.receptions import Reception, receptions_of
from .tracking.tracker import Tracker

if TYPE_CHECKING:
    from .modulation import ModulationModel

EXAMPLES = 3  # vote on a transmitter's modulation
TIMED = 256  # of its latest bursts, which give its period


class Transmitter(Struct, kw_only=True):
    """One row of a survey. Its measures are the means over its latest bursts."""

    name: str
    frequency_hz: Annotated[float | None, Meta(description="Where the centre is known")]
    carrier_offset_hz: float | None
    bandwidth_hz: float | None
    modulation: str
    duration_s: Annotated[float | None, Meta(description="Null for what is always on")]
    period_s: Annotated[float | None, Meta(description="Where it reports regularly")]
    count: int
    snr_db: float | None
    lasting: bool


@dataclass
class _Heard:
    examples: list[Burst] = field(default_factory=list)
    times: deque[tuple[str, float]] = field(default_factory=lambda: deque(maxlen=TIMED))  # with the source of each


class Survey:
    def __init__(self) -> None:
        self._air = Air()
        self._sorters: dict[float | None, Sorter] = {}  # by the centre that their kinds are pinned to
        self._kinds: dict[str, tuple[Kind, Tracker]] = {}
        self._engines: dict[str, Engine] = {}
        self._unmeasured: dict[int, Group] = {}
        self._heard = defaultdict[int, _Heard](_Heard)
        self._merged_into: dict[int, int] = {}

    def add(self, burst: Burst, source: str = "") -> int | None:
        """The group that it joins, unless it is flawed or a fragment. Its rate must be known."""
        stream_hz = burst.band.centre_hz and burst.band.centre_hz - burst.shift_hz
        sorter = self._sorter(pin_for(stream_hz, self._sorters))
        (batch,) = sorter.detected([burst])
        kind, tracker = self._kinds[batch.model]
        features = burst_features(self._engines[kind.model_version], batch.windows)
        (reception,) = receptions_of(source, kind.windowing.decide(batch, features, kind.gallery), batch.model)
        reception.background = True
        if reception.features is not None:
            tracker.observe(kind.gallery, [reception])
        elif reception.decision.decision == "unknown":
            self._note_unmeasured(reception)
        if group_id := reception.decision.group:
            heard = self._heard[group_id]
            heard.times.append((source, burst.start * burst.duration_s / max(burst.length, 1)))
            heard.examples += sorter.trimmed(batch).bursts[: max(0, EXAMPLES - len(heard.examples))]
        self._tidy()
        return group_id and self.group_of(group_id)

    def group_of(self, group_id: int) -> int:
        """Itself, or the one that it has since turned out to be a part of."""
        while group_id in self._merged_into:
            group_id = self._merged_into[group_id]
        return group_id

    def transmitters(self, modulations: "ModulationModel") -> list[Transmitter]:
        """In order of frequency, and without what a receiver makes of a stronger transmitter."""
        found = [self._transmitter(group, modulations) for group in self._groups().values() if not is_product(group)]
        return sorted(found, key=lambda each: each.frequency_hz or each.carrier_offset_hz or 0)

    def _sorter(self, pin_hz: float | None) -> Sorter:
        if pin_hz not in self._sorters:
            kinds = general_kinds(pin_hz)
            self._sorters[pin_hz] = Sorter(kind.windowing for kind in kinds)
            for kind in kinds:
                if kind.model_version not in self._engines:
                    self._engines[kind.model_version] = open_engine(kind, "cpu")
                # No burst is too weak to be counted.
                gallery = replace(kind.gallery, model=replace(kind.gallery.model, noise_limit=1.0))
                tracker = Tracker(gallery, self._air, (), kind.windowing.key, kind.band.known_rate_hz)
                self._kinds[kind.windowing.key] = replace(kind, gallery=gallery), tracker
        return self._sorters[pin_hz]

    def _note_unmeasured(self, reception: Reception) -> None:
        if not (group := most_alike(self._unmeasured.values(), reception.burst)):
            if len(self._unmeasured) >= MAX_ESTABLISHED:
                return
            group = self._air.new_group()
            self._unmeasured[group.id] = group
        group.note(reception.decision, reception.burst.duration_s, reception.seen)
        reception.decision.group = group.id
        self._air.products.note(reception.decision.source, reception.burst, group)

    def _tables(self) -> Sequence[dict[int, Group]]:
        return [self._unmeasured, *(tracker.groups for _, tracker in self._kinds.values())]

    def _groups(self) -> dict[int, Group]:
        return {key: group for table in self._tables() for key, group in table.items()}

    def _tidy(self) -> None:
        for old_id, new_id in self._air.merged:
            self._merged_into[old_id] = new_id
            self._heard[new_id].times.extend(self._heard[old_id].times)
        for group_id in self._air.changed:
            if not any(group_id in table for table in self._tables()):
                self._heard.pop(group_id, None)
        self._air.merged.clear()
        self._air.changed.clear()

    def _transmitter(self, group: Group, modulations: "ModulationModel") -> Transmitter:
        heard, runs = self._heard[group.id], defaultdict[str, list[float]](list)
        for source, time_s in sorted(heard.times):
            runs[source].append(time_s)
        pulsed = bool(group.model) and self._kinds[group.model][0].profile.kind == "pulses"
        results = [] if pulsed else modulations.analyse([without_neighbours(each).body for each in heard.examples])
        group.modulation = mode([result.modulation for result in results] or ["ook"])
        period_s = period_of(runs.values())
        return Transmitter(
            name=name_for(group, pulsed, period_s),
            frequency_hz=group.frequency_hz,
            carrier_offset_hz=group.carrier_offset_hz,
            bandwidth_hz=group.bandwidth_hz,
            modulation=group.modulation,
            duration_s=group.duration_s,
            period_s=period_s and round(period_s, 3),
            count=group.bursts,
            snr_db=group.snr_db,
            lasting=group.lasting,
        )
