"""The service's own emitters, with operators' edits, and carrying them to a new model."""

import contextlib
from collections.abc import Callable, Iterable, Mapping
from itertools import islice

from ...models.scoring.gallery import Gallery, checked_name
from ...models.scoring.templates import Template
from ...models.tracking.edition import Edition
from ...models.tracking.emitters import Emitter, emitters_of, recognise, with_distinct_names
from ...signals.errors import InputError
from ..pipeline import Pipeline
from ..runtime.errors import ConflictError, NotFoundError
from ..store.database import Store
from ..store.examples import of_emitter

Templates = Mapping[str, Mapping[str, Template]]  # by the key of a kind, and then by id


class Enrolment:
    """Edits are made to emitters, and the gallery is derived from those, so none is ever applied twice.

    An enrolled emitter whose saved bursts do not fit the running model is inactive, and waits for one that they fit.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._edition = Edition(store.state.emitters(), {}, {}, int(store.state.number("gallery_version")))
        self.known = _known(self._edition)  # for every id, the emitter that answers for it
        self.renamed_at = int(store.state.number("renamed_at"))  # no later decision holds an outdated name
        # In each gallery, by any name that an emitter has or was trained under.
        self.rows_by_name: dict[str, dict[str, int]] = {}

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

    def change(self, pipeline: Pipeline, emitters: Iterable[Emitter], templates: Templates | None = None) -> None:
        """Call inside a transaction."""
        self._save(pipeline, self._edition.changed(emitters, templates or {}))

    async def prepare(self, pipeline: Pipeline) -> Callable[[], None]:
        """Find the emitters in a new pipeline. Returns the step that moves to it, inside a transaction."""
        kinds, old = pipeline.kinds, self._edition
        trained = {name for bundle in pipeline.bundles.values() for name in bundle.training["bursts"]}
        offered = recognise(emitters_of(list(kinds.values())), trained, old.emitters)
        ids = (emitter.id for emitter in offered)
        rows = {model: list(islice(ids, len(kind.gallery.ids))) for model, kind in kinds.items()}
        templates = {model: self._store.state.templates(model) for model in kinds}
        edition = old._replace(rows=rows, templates=templates).changed(offered)
        edition = edition.changed(with_distinct_names(edition.listed()))
        placed = {key for model in kinds for key in (*rows[model], *templates[model])}
        for key in [emitter.id for emitter in edition.listed() if emitter.id not in placed]:
            if measured := await pipeline.features_of(self._store.examples.latest(of_emitter(key))):
                model, features = measured
                with contextlib.suppress(InputError):  # none is usable
                    template = edition.gallery(model, kinds[model].gallery).fit_template(features)
                    edition = edition.changed(templates={model: {key: template}})
        return lambda: self._save(pipeline, edition, templates)

    def _save(self, pipeline: Pipeline, edition: Edition, stored: Templates | None = None) -> None:
        """Write what differs from the templates that are `stored`, by default the running models'."""
        old, state = self._edition, self._store.state
        stored = old.templates if stored is None else stored
        emitters = [emitter for key, emitter in edition.emitters.items() if emitter != old.emitters.get(key)]
        templates = {
            model: {key: template for key, template in by_id.items() if template is not stored[model].get(key)}
            for model, by_id in edition.templates.items()
        }
        version = old.version + bool(emitters or any(templates.values()))
        version = max(version, *(kind.gallery.version for kind in pipeline.kinds.values()))
        known = _known(edition)
        renamed = any((was.id, was.name) != (known[key].id, known[key].name) for key, was in self.known.items())
        renamed_at = self._store.decisions.last_id() if renamed else self.renamed_at
        if version != old.version:
            state.save_emitters(emitters)
            for model, changed in templates.items():
                state.save_templates(model, changed)
            state.save_numbers(gallery_version=version, renamed_at=renamed_at)
        edition = edition._replace(version=version)
        galleries = {model: edition.gallery(model, kind.gallery) for model, kind in pipeline.kinds.items()}

        def saved() -> None:
            self._edition, self.known, self.renamed_at, pipeline.galleries = edition, known, renamed_at, galleries
            self.rows_by_name = {model: _rows_by_name(edition, gallery) for model, gallery in galleries.items()}

        self._store.after_commit(saved)


def _rows_by_name(edition: Edition, gallery: Gallery) -> dict[str, int]:
    """A merged row answers to the name that it was trained under, and to its emitter's if that has no row."""
    rows = {name: row for row, name in enumerate(gallery.names)}
    rows |= {name: row for row, key in enumerate(gallery.ids) for name in edition.emitters[key].bundle_names}
    return rows | {gallery.names[row]: row for row, key in enumerate(gallery.ids) if key not in gallery.merged_into}


def _known(edition: Edition) -> dict[str, Emitter]:
    return {key: edition.answering_for(emitter) for key, emitter in edition.emitters.items()}
