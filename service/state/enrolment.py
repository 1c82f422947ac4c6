"""The service's own emitters, with operators' edits, and carrying them to a new model."""

import contextlib
from collections.abc import Callable, Iterable, Mapping

from ...models.scoring.gallery import Template, checked_name
from ...models.tracking.edition import Edition
from ...models.tracking.emitters import Emitter, emitters_of, recognise, with_distinct_names
from ...signals.errors import InputError
from ..pipeline import Pipeline
from ..runtime.errors import ConflictError, NotFoundError
from ..store.database import Store
from ..store.examples import of_emitter


class Enrolment:
    """Edits are made to emitters, and the gallery is derived from those, so none is ever applied twice.

    An enrolled emitter whose saved bursts do not fit the running model is inactive, and waits for one that they fit.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._edition = Edition(store.state.emitters(), [], {}, int(store.state.number("gallery_version")))
        self.known = _known(self._edition)  # for every id, the emitter that answers for it
        self.renamed_at = int(store.state.number("renamed_at"))  # no later decision holds an outdated name
        self.rows_by_name: dict[str, int] = {}  # in the gallery, by any name that an emitter has or was trained under

    def listed(self) -> list[Emitter]:
        """As users know them, so without those that were merged into others."""
        return [emitter for emitter in self._edition.listed() if not emitter.merged_into]

    def get(self, emitter_id: str) -> Emitter:
        return self._edition.emitters[emitter_id]

    def members(self, emitter_id: str) -> list[Emitter]:
        """An emitter, and all that stand merged into it."""
        everyone = self._edition.emitters.values()
        return [each for each in everyone if self.known[each.id].id == emitter_id and (each.name or not each.removed)]

    def id_of(self, name: str) -> str:
        """Of the emitter that has this name, or else last had it. Anything else is taken to be an id already."""
        present = [emitter for emitter in self.listed() if not emitter.removed]
        everyone = [*present, *reversed(self._edition.emitters.values())]
        key = next((emitter.id for emitter in everyone if emitter.name == name), name)
        return self.known[key].id if key in self.known else key

    def find(self, name: str, removed: bool = False) -> Emitter:
        """By its name or its id."""
        listed = [emitter for emitter in reversed(self.listed()) if emitter.removed == removed]
        for emitter in sorted(listed, key=lambda emitter: emitter.name != name):
            if name in (emitter.name, emitter.id):
                return emitter
        raise NotFoundError(f"there is no such {'removed ' * removed}emitter")

    def require_free(self, name: str) -> str:
        name = checked_name(name)
        if any(emitter.name == name and not emitter.removed for emitter in self.listed()):
            raise ConflictError(f"there is already an emitter called {name!r}")
        return name

    def change(self, pipeline: Pipeline, emitters: Iterable[Emitter], templates: Mapping[str, Template] = {}) -> None:
        """Call inside a transaction."""
        self._save(pipeline, self._edition.changed(emitters, templates))

    async def prepare(self, pipeline: Pipeline) -> Callable[[], None]:
        """Find the emitters in a new pipeline. Returns the step that moves to it, inside a transaction."""
        bundle, old = pipeline.bundle, self._edition
        offered = recognise(emitters_of(bundle.gallery, bundle.band), bundle.training["bursts"], old.emitters)
        templates = self._store.state.templates(bundle.windowing.key)
        rows = [emitter.id for emitter in offered[: len(bundle.gallery.ids)]]
        edition = old._replace(rows=rows, templates=templates).changed(offered)
        edition = edition.changed(with_distinct_names(edition.listed()))
        for emitter in edition.listed()[len(rows) :]:
            if emitter.id not in templates and (examples := self._store.examples.latest(of_emitter(emitter.id))):
                features = await pipeline.features_of(examples)
                with contextlib.suppress(InputError):  # none is usable
                    template = edition.gallery(bundle.gallery).fit_template(features)
                    edition = edition.changed(templates={emitter.id: template})
        return lambda: self._save(pipeline, edition, templates)

    def _save(self, pipeline: Pipeline, edition: Edition, stored: Mapping[str, Template] | None = None) -> None:
        """Write what differs from the templates that are `stored`, by default the running model's."""
        old, state = self._edition, self._store.state
        stored = old.templates if stored is None else stored
        emitters = [emitter for key, emitter in edition.emitters.items() if emitter != old.emitters.get(key)]
        templates = {key: template for key, template in edition.templates.items() if template is not stored.get(key)}
        version = max(old.version + bool(emitters or templates), pipeline.bundle.gallery.version)
        known = _known(edition)
        renamed = any((was.id, was.name) != (known[key].id, known[key].name) for key, was in self.known.items())
        renamed_at = self._store.decisions.last_id() if renamed else self.renamed_at
        if version != old.version:
            state.save_emitters(emitters)
            state.save_templates(pipeline.windowing.key, templates)
            state.save_numbers(gallery_version=version, renamed_at=renamed_at)
        edition = edition._replace(version=version)
        gallery = edition.gallery(pipeline.bundle.gallery)

        def saved() -> None:
            self._edition, self.renamed_at, pipeline.gallery = edition, renamed_at, gallery
            self.known = known
            former = {name: row for row, key in enumerate(gallery.ids) for name in edition.emitters[key].bundle_names}
            self.rows_by_name = {name: row for row, name in enumerate(gallery.names)} | former
            self.rows_by_name |= {known[key].name: row for row, key in enumerate(gallery.ids) if known[key].id == key}

        self._store.after_commit(saved)


def _known(edition: Edition) -> dict[str, Emitter]:
    return {key: edition.answering_for(emitter) for key, emitter in edition.emitters.items()}
