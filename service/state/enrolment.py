"""The service's own emitters: what operators have enrolled, renamed and removed, and carrying that to a new model."""

import contextlib
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from ...models.scoring.gallery import Template, checked_name, new_id
from ...models.tracking.edition import Edition
from ...models.tracking.emitters import Emitter, emitters_of, recognise, with_distinct_names
from ...signals.arrays import Float32Array
from ...signals.detection.burst import Burst
from ...signals.errors import InputError
from ..pipeline import Pipeline
from ..runtime.errors import ConflictError, NotFoundError
from ..store.database import Store
from ..store.examples import of_emitter

EXAMPLES = 32  # of an enrolled emitter


class Enrolment:
    """Edits are made to emitters, and the gallery is derived from those, so none is ever applied twice.

    An enrolled emitter whose saved bursts do not fit the running model is inactive, and waits for one that they fit.
    """

    def __init__(self, store: Store) -> None:
        self._store = store
        self._edition = Edition(store.state.emitters(), [], {}, int(store.state.number("gallery_version")))
        self.names = {key: emitter.name for key, emitter in self._edition.emitters.items()}
        self.renamed_at = int(store.state.number("renamed_at"))  # no later decision holds an outdated name
        self.rows_by_name: dict[str, int] = {}  # in the gallery, by any name that an emitter has or was trained under

    def listed(self) -> list[Emitter]:
        return self._edition.listed()

    def id_of(self, name: str) -> str:
        """Of the emitter that has this name, or else last had it. Anything else is taken to be an id already."""
        present = [emitter for emitter in self.listed() if not emitter.removed]
        everyone = [*present, *reversed(self._edition.emitters.values())]
        return next((emitter.id for emitter in everyone if emitter.name == name), name)

    def find(self, name: str, removed: bool = False) -> Emitter:
        """By its name or its id."""
        listed = [emitter for emitter in reversed(self.listed()) if emitter.removed == removed]
        for emitter in sorted(listed, key=lambda emitter: emitter.name != name):
            if name in (emitter.name, emitter.id):
                return emitter
        raise NotFoundError(f"there is no such {'removed ' * removed}emitter")

    def _require_free(self, name: str) -> str:
        name = checked_name(name)
        if any(emitter.name == name and not emitter.removed for emitter in self.listed()):
            raise ConflictError(f"there is already an emitter called {name!r}")
        return name

    def enrol(
        self, pipeline: Pipeline, name: str, features: Float32Array, examples: Sequence[Burst] | Callable[[str], None]
    ) -> Emitter:
        """`examples` are the bursts, or a step that gives stored ones to their new owner."""
        emitter = Emitter(id=new_id(), name=self._require_free(name), enrolled=True)
        template, owner = pipeline.gallery.fit_template(features), of_emitter(emitter.id)
        with self._store.transaction():
            if callable(examples):
                examples(owner)
            else:
                for burst in examples[-EXAMPLES:]:
                    self._store.examples.add(owner, burst, EXAMPLES)
            placed = emitter.placed(template, pipeline.windowing.band)
            self._save(pipeline, self._edition.changed([placed], {emitter.id: template}))
        return emitter

    def rename(self, pipeline: Pipeline, emitter: Emitter, name: str) -> Emitter:
        return self._edit(pipeline, replace(emitter, name=self._require_free(name), renamed=True))

    def remove(self, pipeline: Pipeline, emitter: Emitter) -> None:
        self._edit(pipeline, replace(emitter, removed=True))

    def restore(self, pipeline: Pipeline, emitter: Emitter) -> Emitter:
        self._require_free(emitter.name)
        return self._edit(pipeline, replace(emitter, removed=False))

    def _edit(self, pipeline: Pipeline, emitter: Emitter) -> Emitter:
        with self._store.transaction():
            self._save(pipeline, self._edition.changed([emitter]))
        return emitter

    def follow(self, pipeline: Pipeline, drifted: Mapping[str, Template]) -> None:
        with self._store.transaction():
            self._save(pipeline, self._edition.changed(templates=drifted))

    async def prepare(self, pipeline: Pipeline) -> Callable[[], None]:
        """Find the emitters in a new pipeline. Returns the step that moves to it, inside a transaction."""
        bundle, old = pipeline.bundle, self._edition
        offered = recognise(emitters_of(bundle.gallery, bundle.band), bundle.training["bursts"], old.emitters)
        templates = self._store.state.templates(bundle.windowing.key)
        edition = old._replace(rows=[emitter.id for emitter in offered], templates=templates).changed(offered)
        edition = edition.changed(with_distinct_names(edition.listed()))
        for emitter in edition.listed()[len(offered) :]:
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
        renamed = any(emitter.name != self.names.get(emitter.id, emitter.name) for emitter in emitters)
        renamed_at = self._store.decisions.last_id() if renamed else self.renamed_at
        if version != old.version:
            state.save_emitters(emitters)
            state.save_templates(pipeline.windowing.key, templates)
            state.save_numbers(gallery_version=version, renamed_at=renamed_at)
        edition = edition._replace(version=version)
        gallery = edition.gallery(pipeline.bundle.gallery)

        def saved() -> None:
            self._edition, self.renamed_at, pipeline.gallery = edition, renamed_at, gallery
            self.names = {key: emitter.name for key, emitter in edition.emitters.items()}
            former = {name: row for row, key in enumerate(gallery.ids) for name in edition.emitters[key].bundle_names}
            self.rows_by_name = former | {name: row for row, name in enumerate(gallery.names)}

        self._store.after_commit(saved)
