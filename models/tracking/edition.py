"""Bundles' galleries with operators' edits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from ...signals.arrays import Float32Array
from ..bundle import Bundle
from ..scoring.gallery import Gallery, new_id
from ..scoring.templates import Template
from .emitters import Emitter


class Edition(NamedTuple):
    """All that a service's galleries are made from. Rows and templates are by the key of their kind."""

    emitters: dict[str, Emitter]  # all that were ever known, by id
    rows: dict[str, list[str]]  # the id of each emitter in the bundle's gallery
    templates: dict[str, dict[str, Template]]  # enrolled or drifted, by id
    version: int

    def answering_for(self, emitter: Emitter) -> Emitter:
        """Itself, or the one at the end of its merges."""
        while emitter.merged_into:
            emitter = self.emitters[emitter.merged_into]
        return emitter

    def listed(self) -> list[Emitter]:
        """Those that belong with these bundles, removed and merged ones too."""
        enrolled = (key for key, emitter in self.emitters.items() if emitter.enrolled)
        keys = [*chain.from_iterable(self.rows.values()), *enrolled]
        keys += [self.answering_for(self.emitters[key]).id for key in keys]
        return [self.emitters[key] for key in dict.fromkeys(keys)]

    def gallery(self, model: str, trained: Gallery) -> Gallery:
        known = {emitter.id: self.answering_for(emitter) for emitter in self.listed()}
        templates, in_bundles = self.templates[model], set(chain.from_iterable(self.rows.values()))
        added = [key for key in known if self.emitters[key].enrolled and key in templates and key not in in_bundles]
        gallery = replace(trained, ids=self.rows[model]).drifted(templates)
        gallery = gallery.with_templates(added, added, [templates[key] for key in added])
        gallery = gallery.keeping([not (self.emitters[key].removed or known[key].removed) for key in gallery.ids])
        return replace(
            gallery,
            names=[known[key].name for key in gallery.ids],
            merged_into={key: known[key].id for key in gallery.ids if known[key].id != key},
            version=self.version,
        )

    def changed(
        self, emitters: Iterable[Emitter] = (), templates: Mapping[str, Mapping[str, Template]] = {}
    ) -> "Edition":
        everyone = self.emitters | {emitter.id: emitter for emitter in emitters}
        merged = {model: {**old, **templates.get(model, {})} for model, old in self.templates.items()}
        return self._replace(emitters=everyone, templates=merged)


def with_enrolled(bundle: Bundle, model: str, name: str, features: Float32Array, add: bool) -> Bundle:
    """With a new template in one kind, in place of the emitter of that name or, with `add`, merged into it."""
    galleries = [kind.gallery for kind in bundle.kinds]
    known = next((each.emitter_ids[each.names.index(name)] for each in galleries if add and name in each.names), None)
    kinds = []
    for kind, gallery in zip(bundle.kinds, galleries, strict=True):
        kept = gallery.keeping([add or other != name for other in gallery.names])
        merged = {key: into for key, into in gallery.merged_into.items() if key in kept.ids}
        if kind.windowing.key == model:
            kept = kept.with_templates([key := new_id()], [name], [kept.fit_template(features)])
            merged |= {key: known} if known else {}
        kinds.append(replace(kind, gallery=replace(kept, merged_into=merged)))
    return Bundle(tuple(kinds))
