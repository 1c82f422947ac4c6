"""Holding the ids that bursts claim against their fingerprints."""

import logging
from collections import defaultdict

from msgspec import json

from ...models.scoring.gallery import Gallery
from ...models.tracking.claims import Claims
from ...models.tracking.group import Group
from ...models.tracking.identities import Identities
from ...models.tracking.receptions import Reception
from ..outputs.events import Events
from ..runtime.errors import NotFoundError
from ..store.database import Store
from .enrolment import Enrolment

ALERT_S = 300.0  # a mismatch counts in the metrics for this long, and is listed until it is dismissed

log = logging.getLogger(__name__)


class ClaimedIds:
    def __init__(self, store: Store, enrolment: Enrolment, events: Events) -> None:
        self._store, self._enrolment, self._events = store, enrolment, events
        self.claims = Claims(*json.decode(store.state.value("claims") or b"[]"))
        self.forget_features()

    def forget_features(self) -> None:
        """Drop what was measured with the last model."""
        self._identities = defaultdict[str, Identities](Identities)  # by the key of their kind

    def check_address(self, gallery: Gallery, reception: Reception, uptime: float) -> None:
        """Where every burst has an address, one that the gallery lacks serves as its sender's name and id."""
        decision, address = reception.decision, reception.decision.claimed_id or ""
        if reception.features is None or decision.decision == "undecided":
            return
        row = self._enrolment.rows_by_name[reception.model].get(address)
        fits = self._identities[reception.model].fits(gallery, address, reception.features, uptime, row)
        if fits is None:
            decision.settle("undecided", "its id is still being enrolled")
            return
        owner = address if row is None else gallery.emitter_ids[row]
        decision.nearest, decision.nearest_id = address, owner
        decision.settle("known" if fits else "unknown")
        decision.mismatch = not fits and self.claims.flag(address, owner, uptime)

    def check_decoded(self, reception: Reception, group: Group | None, uptime: float) -> None:
        """Of a burst that has been tracked."""
        decision = reception.decision
        claimed_id, reading = decision.claimed_id or "", decision.decoded
        stranger = reception.impostor or bool(group and group.model and group.state != "pending")
        decision.mismatch = self.claims.observe(claimed_id, decision.emitter_id, stranger, uptime)
        self.claims.note_reading(claimed_id, decision.emitter_id, reading)

    def announce(self) -> None:
        for notice in self.claims.notices:
            name = known.name if (known := self._enrolment.known.get(notice.emitter_id)) else notice.emitter_id
            said = "has taken the id" if notice.event == "new_id" else "has an impostor that uses its id"
            log.warning("emitter %r %s %r", name, said, notice.claimed_id)
            self._events.publish(notice.event, [json.encode({**notice._asdict(), "emitter": name})])
        self.claims.notices.clear()

    def enrolled(self) -> list[str]:
        return [
            *self.claims.owners,
            *(key for identities in self._identities.values() for key in identities.enrolled()),
        ]

    def by_emitter(self) -> dict[str, list[str]]:
        ids = defaultdict(list)
        for key, owner in self.claims.owners.items():
            ids[owner].append(key)
        return ids

    def mismatched(self, since: float | None = None) -> list[str]:
        """With the uptime as `since`, only those that still alert."""
        return [key for key, at in self.claims.mismatched.items() if since is None or since - at < ALERT_S]

    def dismiss(self, claimed_id: str) -> None:
        if not self.claims.dismiss(claimed_id):
            raise NotFoundError("that id has no mismatch")

    def save(self) -> None:
        """Call inside a transaction."""
        if self.claims.edited:
            self._store.state.save_value("claims", json.encode([self.claims.owners, self.claims.mismatched]))
            self._store.after_commit(lambda: setattr(self.claims, "edited", False))
