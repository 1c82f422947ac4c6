"""Retraining one kind from a service's bursts, and judging both models on the latest of them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..models.batch import Batch
from ..models.bundle import Kind
from ..models.classifier import burst_features, by_burst
from ..models.network.engines import open_engine
from ..models.scoring.gallery import Gallery
from ..signals.detection.burst import Burst
from ..signals.errors import InputError
from .dataset import Dataset
from .default_method import ROUNDS
from .export import to_kind
from .loop import Run
from .trainer import MIN_BURSTS, train

HELD_OUT = 0.25  # of each template's bursts


class Figures(NamedTuple):
    """Counts of bursts. Those that are right are by their emitter's name, as are all that were sent."""

    sent: Counter[str]
    right: Counter[str]
    misnamed: int
    strangers: int
    strangers_unknown: int

    def summary(self) -> dict[str, int]:
        counts = {"bursts": self.sent.total(), "right": self.right.total(), "misnamed": self.misnamed}
        return counts | {"strangers": self.strangers, "strangers_unknown": self.strangers_unknown}


def retrained(
    old: Kind, senders: Iterable[tuple[str | None, Sequence[Burst]]], epochs: int | None
) -> tuple[Kind | None, dict[str, Any]]:
    """The new kind if it is better, and the figures.

    `senders` gives bursts, oldest first, by the id of their template, or None for a stranger's. A template that the
    gallery lacks was removed: it is carried over, and is neither trained on nor tested.
    """
    earlier, tests = dict[str, Batch](), list[tuple[str | None, Batch]]()
    for key, bursts in senders:
        if not (batch := _usable(old, bursts)):
            continue
        count = cut = len(batch.bursts)
        if key in old.gallery.ids:
            cut = min(count, max(MIN_BURSTS, round(count * (1 - HELD_OUT))))
        if key:
            earlier[key] = batch.part(0, cut)
        if not key or cut < count:
            tests.append((key, batch.part(cut if key else 0, count)))
    try:
        if lost := [name for key, name in zip(old.gallery.ids, old.gallery.names, strict=True) if key not in earlier]:
            raise InputError(f"a new model would lose {lost[0]!r}, as none of its kept bursts is usable")
        new = _trained(old, earlier, epochs or ROUNDS)
    except InputError as error:
        return None, {"swapped": False, "message": str(error), "old": None, "new": None}
    before, after = _figures(old, old.gallery, tests), _figures(new, _edited_like(old.gallery, new.gallery), tests)
    fault = shortcoming(before, after)
    said = f"it named {after.right.total()} of {after.sent.total()} held-out bursts rightly"
    said += f", and the old one {before.right.total()}"
    if after.strangers:
        said += f"; it called {after.strangers_unknown} of {after.strangers} strangers' bursts unknown"
        said += f", and the old one {before.strangers_unknown}"
    message = f"the new model {fault or 'is better'}: {said}"
    result = {"swapped": not fault, "message": message, "old": before.summary(), "new": after.summary()}
    return None if fault else new, result


def shortcoming(old: Figures, new: Figures) -> str:
    """Why the new model should not replace the old, or nothing. A gain in one figure never pays for a loss."""
    gains = new.right.total() - old.right.total(), new.strangers_unknown - old.strangers_unknown
    if min(*gains, old.misnamed - new.misnamed) < 0:
        return "gave more wrong names" if min(gains) >= 0 else "was worse" if max(gains) <= 0 else "was partly worse"
    if lost := [name for name, right in old.right.items() if 2 * new.right[name] < right]:
        return f"was much worse for {lost[0]!r}"
    return "" if max(*gains, old.misnamed - new.misnamed) > 0 else "was no better"


def _usable(kind: Kind, bursts: Sequence[Burst]) -> Batch | None:
    """Those that have windows, which are all that is needed of their samples."""
    if not bursts:
        return None
    batch = kind.windowing.converted(bursts)
    if not len(rows := np.flatnonzero(batch.windows.counts)):
        return None
    return Batch([batch.bursts[row].without_samples() for row in rows], batch.windows.take(rows), batch.model)


def _trained(old: Kind, batches: Mapping[str, Batch], epochs: int) -> Kind:
    """It windows and sorts bursts as the old one does. Whoever has too few bursts to train on is enrolled."""
    whole = Batch.join([batches[key] for key in old.gallery.ids])
    keys = np.repeat(old.gallery.ids, [len(batches[key].bursts) for key in old.gallery.ids])
    starts, snr_db = np.arange(len(keys)), np.array([burst.snr_db for burst in whole.bursts])
    data = Dataset(old.profile, old.band, whole.windows, keys, keys, starts, snr_db)
    trained = train(data, Run(), old.training.get("false_unknown_rate", 0.05), rounds=epochs)
    gallery = replace(trained.gallery, ids=trained.gallery.names)
    for key in [key for key in batches if key not in gallery.ids]:
        features = by_burst(trained.run(batches[key].windows.samples), batches[key].windows)
        gallery = gallery.with_templates([key], [key], [gallery.template_of(gallery.as_usable(features))])
    names, counts = dict(zip(old.gallery.ids, old.gallery.names, strict=True)), Counter[str]()
    for key, count in trained.report["bursts"].items():
        counts[names[key]] += count
    report = {key: trained.report[key] for key in ("seed", "false_unknown_rate")} | {"bursts": dict(counts)}
    # Names and merges stay the service's alone, so that they can still be undone.
    gallery = replace(gallery, names=[""] * len(gallery.ids))
    return replace(to_kind(trained, old.scope), name=old.name, gallery=gallery, training=report)


def _edited_like(old: Gallery, new: Gallery) -> Gallery:
    new = new.keeping([key in old.ids for key in new.ids])
    return replace(new, names=[old.names[old.ids.index(key)] for key in new.ids], merged_into=old.merged_into)


def _figures(kind: Kind, gallery: Gallery, tests: Sequence[tuple[str | None, Batch]]) -> Figures:
    engine = open_engine(kind, "cpu")
    sent, right, misnamed, strangers = Counter[str](), Counter[str](), 0, list[bool]()
    for key, batch in tests:
        decisions = kind.windowing.decide(batch, burst_features(engine, batch.windows), gallery).decisions
        if not key:
            strangers += [decision.decision == "unknown" for decision in decisions]
            continue
        row = gallery.ids.index(key)
        name, named = gallery.names[row], [decision.emitter_id for decision in decisions]
        sent[name] += len(named)
        right[name] += (hits := named.count(gallery.emitter_ids[row]))
        misnamed += len(named) - hits - named.count(None)
    return Figures(sent, right, misnamed, len(strangers), sum(strangers))
