"""Emitters as a service knows them, and finding them again in a new bundle."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from math import inf

from msgspec import Struct
from msgspec.structs import replace

from ...signals.tuner import Band
from ..bundle import Kind
from ..scoring.model import CARRIER
from ..scoring.templates import Template

SAME_CRYSTAL_HZ = 1000.0  # one crystal holds its carrier far closer than this, and two seldom do
OTHER_CHANNEL_HZ = 1e6  # no drift carries a transmitter this far


class Emitter(Struct, frozen=True, kw_only=True):
    """Its id is permanent. History, activity, templates and example bursts all refer to that."""

    id: str
    name: str
    bundle_ids: tuple[str, ...] = ()  # what bundles have called it; each training gives new ids
    bundle_names: tuple[str, ...] = ()
    renamed: bool = False  # by an operator, whose name for it overrules any bundle's
    enrolled: bool = False  # in this service, so it stays whatever the bundle
    removed: bool = False
    merged_into: str | None = None  # the emitter that it answers as; one that was enrolled only for that has no name
    group: int | None = None  # that it was enrolled from
    centre_hz: float | None = None
    carrier_offset_hz: float | None = None

    @property
    def holds_name(self) -> bool:
        return not (self.removed or self.merged_into)

    def placed(self, template: Template, band: Band) -> "Emitter":
        offset_hz = band.rate_hz and float(template.anchor[CARRIER]) * band.rate_hz
        return replace(self, centre_hz=band.centre_hz, carrier_offset_hz=offset_hz)

    def carrier_apart_hz(self, other: "Emitter") -> float | None:
        if self.carrier_offset_hz is None or other.carrier_offset_hz is None:
            return None
        retuned_hz = 0 if self.centre_hz is None or other.centre_hz is None else self.centre_hz - other.centre_hz
        return abs(self.carrier_offset_hz - other.carrier_offset_hz + retuned_hz)


def emitters_of(kinds: Sequence[Kind]) -> list[Emitter]:
    """Bundles' emitters, as a service would know them that had seen nothing else.

    One for each row of each gallery comes first, and then those that have only the rows that were merged into them.
    """
    named = {
        key: Emitter(id=key, name=name, bundle_ids=(key,), bundle_names=(name,))
        for kind in kinds
        for key, name in zip(kind.gallery.emitter_ids, kind.gallery.names, strict=True)
    }
    rows = [
        emitter.placed(kind.gallery.template(row), kind.band)
        for kind in kinds
        for row, (key, known) in enumerate(zip(kind.gallery.ids, kind.gallery.emitter_ids, strict=True))
        for emitter in [named[key] if key == known else Emitter(id=key, name="", bundle_ids=(key,), merged_into=known)]
    ]
    placed = {emitter.id for emitter in rows}
    return [*rows, *(emitter for emitter in named.values() if emitter.id not in placed)]


def recognise(offered: list[Emitter], trained: Collection[str], known: Mapping[str, Emitter]) -> list[Emitter]:
    """Each of a bundle's emitters, joined with the known one that it is, if any.

    Ids decide. A retrained bundle has new ids, so there a name that the emitter has or had decides, and the nearest
    carrier settles any doubt. A removed emitter is never taken for a namesake on the name alone: the namesake must
    have been `trained` rather than enrolled, and have its very carrier.
    """
    by_id = {key: emitter for emitter in known.values() for key in (*emitter.bundle_ids, emitter.id)}
    by_name = defaultdict[str, list[Emitter]](list)
    for emitter in known.values():
        for name in {emitter.name, *emitter.bundle_names} - {""}:
            by_name[name].append(emitter)

    candidates = [(-inf, row, by_id[new.id].id) for row, new in enumerate(offered) if new.id in by_id]
    for row, new in enumerate(offered):
        for old in by_name[new.name]:
            apart_hz = OTHER_CHANNEL_HZ if (apart := new.carrier_apart_hz(old)) is None else apart
            if new.name in trained and apart_hz <= SAME_CRYSTAL_HZ if old.removed else apart_hz <= OTHER_CHANNEL_HZ:
                candidates.append((apart_hz, row, old.id))
    matches: dict[int, Emitter] = {}
    taken: set[str] = set()
    for _, row, key in sorted(candidates):
        if row not in matches and key not in taken:
            matches[row] = known[key]
            taken.add(key)
    ids = {offered[row].id: old.id for row, old in matches.items()}
    return [
        _joined(matches[row], new)
        if row in matches
        else replace(new, merged_into=new.merged_into and ids.get(new.merged_into, new.merged_into))
        for row, new in enumerate(offered)
    ]


def _joined(old: Emitter, new: Emitter) -> Emitter:
    return replace(
        old,
        name=old.name if old.renamed else new.name or old.name,
        bundle_ids=tuple(dict.fromkeys(old.bundle_ids + new.bundle_ids)),
        bundle_names=tuple(dict.fromkeys(old.bundle_names + new.bundle_names)),
        centre_hz=new.centre_hz,
        carrier_offset_hz=new.carrier_offset_hz,
    )


def with_distinct_names(emitters: list[Emitter]) -> list[Emitter]:
    """Number those whose name is taken. Names that an operator gave go first."""
    distinct: dict[str, Emitter] = {}
    taken: set[str] = set()
    for emitter in sorted(emitters, key=lambda emitter: not (emitter.renamed or emitter.enrolled)):
        name, number = emitter.name, 1
        while name in taken and emitter.holds_name:
            name = f"{emitter.name} ({(number := number + 1)})"
        taken |= {name} if emitter.holds_name else set()
        distinct[emitter.id] = replace(emitter, name=name)
    return [distinct[emitter.id] for emitter in emitters]
