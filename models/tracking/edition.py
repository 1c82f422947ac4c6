"""A bundle's gallery with a service's edits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ...signals.arrays import Float32Array
from ..scoring.gallery import Gallery, Template, new_id
from .emitters import Emitter


class Edition(NamedTuple):
    """All that a service's gallery is made from."""

    emitters: dict[str, Emitter]  # all that were ever known, by id
    rows: list[str]  # the id of each emitter in the bundle's gallery
    templates: dict[str, Template]  # enrolled or drifted, in this model's features
    version: int

    def answering_for(self, emitter: Emitter) -> Emitter:
        """Itself, or the one at the end of its merges."""
        while emitter.merged_into:
            emitter = self.emitters[emitter.merged_into]
        return emitter

    def listed(self) -> list[Emitter]:
        """Those that belong with this bundle, removed and merged ones too."""
        enrolled = (key for key, emitter in self.emitters.items() if emitter.enrolled)
        keys = [*self.rows, *enrolled]
        keys += [self.answering_for(self.emitters[key]).id for key in keys]
        return [self.emitters[key] for key in dict.fromkeys(keys)]

    def gallery(self, trained: Gallery) -> Gallery:
        known = {emitter.id: self.answering_for(emitter) for emitter in self.listed()}
        added = [key for key in list(known)[len(self.rows) :] if self.emitters[key].enrolled and key in self.templates]
        gallery = replace(trained, ids=self.rows).drifted(self.templates)
        gallery = gallery.with_templates(added, added, [self.templates[key] for key in added])
        gallery = gallery.keeping([not (self.emitters[key].removed or known[key].removed) for key in gallery.ids])
        return replace(
            gallery,
            names=[known[key].name for key in gallery.ids],
            merged_into={key: known[key].id for key in gallery.ids if known[key].id != key},
            version=self.version,
        )

    def changed(self, emitters: Iterable[Emitter] = (), templates: Mapping[str, Template] = {}) -> "Edition":
        everyone = self.emitters | {emitter.id: emitter for emitter in emitters}
        return self._replace(emitters=everyone, templates={**self.templates, **templates})


def with_enrolled(gallery: Gallery, name: str, features: Float32Array, add: bool) -> Gallery:
    """With a new template, in place of the emitter of that name or, with `add`, merged into it."""
    kept, key = gallery.keeping([add or other != name for other in gallery.names]), new_id()
    merged = {row: known for row, known in gallery.merged_into.items() if row in kept.ids}
    merged |= {key: gallery.emitter_ids[gallery.names.index(name)]} if add else {}
    return replace(kept.with_templates([key], [name], [kept.fit_template(features)]), merged_into=merged)
