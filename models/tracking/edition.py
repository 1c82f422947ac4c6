"""A bundle's gallery with a service's edits."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import NamedTuple

from ..scoring.gallery import Gallery, Template
from .emitters import Emitter


class Edition(NamedTuple):
    """All that a service's gallery is made from."""

    emitters: dict[str, Emitter]  # all that were ever known, by id
    rows: list[str]  # the id of each emitter in the bundle's gallery
    templates: dict[str, Template]  # enrolled or drifted, in this model's features
    version: int

    def listed(self) -> list[Emitter]:
        """Those that belong with this bundle, removed ones too."""
        enrolled = (key for key, emitter in self.emitters.items() if emitter.enrolled)
        return [self.emitters[key] for key in dict.fromkeys([*self.rows, *enrolled])]

    def gallery(self, trained: Gallery) -> Gallery:
        listed = self.listed()
        names = [emitter.name for emitter in listed[: len(self.rows)]]
        gallery = replace(trained, ids=self.rows, names=names).drifted(self.templates)
        gallery = gallery.keeping([not emitter.removed for emitter in listed[: len(self.rows)]])
        added = [
            emitter for emitter in listed[len(self.rows) :] if not emitter.removed and emitter.id in self.templates
        ]
        ids, names = [emitter.id for emitter in added], [emitter.name for emitter in added]
        gallery = gallery.with_templates(ids, names, [self.templates[key] for key in ids])
        return replace(gallery, version=self.version)

    def changed(self, emitters: Iterable[Emitter] = (), templates: Mapping[str, Template] = {}) -> "Edition":
        everyone = self.emitters | {emitter.id: emitter for emitter in emitters}
        return self._replace(emitters=everyone, templates={**self.templates, **templates})
