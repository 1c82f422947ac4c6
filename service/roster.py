"""The service's own gallery: what operators have enrolled, renamed and removed, and carrying that to a new model."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import orjson

from ..models.bundle import gallery_from_bytes, gallery_to_bytes
from ..models.decisions import Batch
from ..models.scoring.gallery import Gallery, checked_name
from ..models.tracking.group import Group
from ..signals.arrays import Float32Array
from ..signals.errors import InputError
from ..signals.profile import Windows
from .heard import Example
from .inference.batcher import Model
from .ledger import Ledger
from .store.database import Store, emitter_owner, group_owner

EXAMPLES_PER_EMITTER = 32


class ConflictError(InputError):
    """The request is well formed, but clashes with the service's state."""


async def features_of(model: Model, examples: Sequence[Example]) -> Float32Array:
    windows = Windows.join([example.windows(model.bundle.profile) for example in examples])
    batch = Batch([{"snr_db": None} for _ in examples], windows, None)
    return model.gallery.as_usable(await model.submit(batch, counted=False))  # they were judged when they were saved


class Roster:
    """Each change is committed before it takes effect, so whatever was acknowledged survives a crash."""

    def __init__(self, store: Store, ledger: Ledger) -> None:
        self._store, self._ledger = store, ledger
        self.lock = asyncio.Lock()  # held by whatever changes the gallery or the model

    def _edits(self) -> tuple[list[str], dict[str, str | None]]:
        """The enrolled names, and what has become of each name from a bundle that was renamed or removed."""
        enrolled, renamed = orjson.loads(self._store.get("edits") or b"[[], {}]")
        return enrolled, renamed

    def _save(self, gallery: Gallery, enrolled: list[str], renamed: dict[str, str | None]) -> None:
        self._store.put("gallery", gallery_to_bytes(gallery))
        self._store.put("edits", orjson.dumps([enrolled, renamed]))

    def restore(self, model: Model) -> None:
        model.gallery = gallery_from_bytes(self._store.get("gallery") or b"")

    def save_drift(self, model: Model, gallery: Gallery) -> None:
        with self._store.transaction():
            self._save(gallery, *self._edits())
        model.gallery = gallery

    def _require_free(self, model: Model, name: str) -> str:
        if (name := checked_name(name)) in model.gallery.names:
            raise ConflictError(f"there is already an emitter called {name!r}")
        return name

    def enrol(self, model: Model, name: str, features: Float32Array, origin: Group | Sequence[Example]) -> str:
        name = self._require_free(model, name)
        gallery = model.gallery.with_emitter(name, features)
        enrolled, renamed = self._edits()
        with self._store.transaction():
            if isinstance(origin, Group):
                self._store.move_examples(group_owner(origin.id), emitter_owner(name))
                self._store.delete_group(origin.id)
            else:
                for example in origin[-EXAMPLES_PER_EMITTER:]:
                    self._store.add_example(emitter_owner(name), example, EXAMPLES_PER_EMITTER)
            self._save(gallery, [*enrolled, name], renamed)
        model.gallery = gallery
        if isinstance(origin, Group):
            self._ledger.tracker.remove(origin)
        return name

    def rename(self, model: Model, name: str, new_name: str | None) -> None:
        """With no new name, remove the emitter."""
        new_name = None if new_name is None else self._require_free(model, new_name)
        gallery = model.gallery.without(name) if new_name is None else model.gallery.renamed(name, new_name)
        enrolled, renamed = self._edits()
        if name in enrolled:
            enrolled = [kept for other in enrolled if (kept := new_name if other == name else other)]
        else:
            renamed[next((original for original, now in renamed.items() if now == name), name)] = new_name
        with self._store.transaction():
            if new_name is None:
                self._store.delete_examples(emitter_owner(name))
            else:
                self._store.move_examples(emitter_owner(name), emitter_owner(new_name))
            self._save(gallery, enrolled, renamed)
        model.gallery = gallery
        activity = self._ledger.follower.activity
        if (own := activity.pop(name, None)) and new_name:
            activity[new_name] = own

    async def carry_over(self, model: Model, seed: bytes) -> None:
        """Make `model` the stored one, with the edits applied to its gallery. `seed` identifies the --model file."""
        gallery = model.bundle.gallery
        enrolled, renamed = self._edits()
        names = [renamed.get(name, name) for name in gallery.names]
        if renamed:
            gallery = gallery.keeping([bool(name) and name not in names[:row] for row, name in enumerate(names)])
            gallery = replace(gallery, names=list(dict.fromkeys(filter(None, names))), version=model.gallery.version)
        for name in enrolled:
            examples = self._store.examples(emitter_owner(name))
            if name not in gallery.names:
                if not examples or not len(features := await features_of(model, examples)):
                    raise InputError(f"the saved bursts of {name!r} do not fit this model; remove that emitter first")
                gallery = gallery.with_emitter(name, features)

        tracker, refreshed = self._ledger.tracker, {}
        # Groups keep appearing while the new engine works, so go on until none is left behind.
        while left := [g for g in tracker.groups.values() if g.state != "pending" and g.id not in refreshed]:
            examples = self._store.examples(group_owner(left[0].id))
            refreshed[left[0].id] = await features_of(model, examples) if examples else np.zeros((0, 0), np.float32)
        with self._store.transaction():
            self._store.put("bundle", model.bundle.to_bytes())
            self._store.put("seed", seed)
            self._save(gallery, enrolled, renamed)
            tracker.replace_features(refreshed)
            self._ledger.save_groups()
        self._ledger.forget_features()
        model.gallery = gallery
