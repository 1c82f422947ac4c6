"""What a broker should retain about each emitter, and how that differs from what it has been sent."""

import contextlib
from collections.abc import Iterator
from typing import Any

from msgspec import json

from ..runtime.errors import StoreError
from ..store.database import Store
from .home_assistant import discovery, numeric_fields

MAX_FIELDS = 100


class Retained:
    """The store knows whom the broker was told of, so one that is removed during an outage is withdrawn after it."""

    def __init__(self, prefix: str, store: Store) -> None:
        self._prefix, self._store = prefix, store
        self._readings = store.deliveries.announced()
        self._unsaved: set[str] = set()
        self._states: dict[str, bytes] = {}  # as sent, by emitter id
        self._described: dict[str, object] = {}

    def note(self, decision: bytes) -> None:
        """Keep the latest value of each field, as many sensors send their fields in turns."""
        if b'"decoded":{' not in decision:
            return
        facts = json.decode(decision)
        if facts["decision"] == "known" and not facts["mismatch"] and (key := facts["emitter_id"]):
            decoded = self._readings.get(key, {}).get("decoded", {}) | facts["decoded"]
            if len(decoded) <= MAX_FIELDS:
                self._readings[key] = {"claimed_id": facts["claimed_id"], "decoded": decoded}
                self._unsaved.add(key)

    def forget_sent(self) -> None:
        self._states, self._described = {}, {}

    def changes(self, lists: dict[str, list[Any]]) -> Iterator[tuple[str, bytes]]:
        """Topics and payloads, from the service's lists of emitters. Each counts as sent once the next is asked for."""
        emitters = {emitter["id"]: emitter for emitter in (*lists["emitters"], *lists["inactive"])}
        for key in emitters.keys() - self._readings.keys():
            self._readings[key] = {}
            self._unsaved.add(key)
        self.save()
        for key, emitter in emitters.items():
            if self._described.get(key) != (description := (emitter["name"], *self._entities(key))):
                # The state goes first, or a new entity would look for its field in an older one.
                yield from self._state(emitter)
                yield from discovery(self._prefix, key, *description).items()
                self._described[key] = description
            yield from self._state(emitter)
        for key in self._readings.keys() - emitters.keys():
            for topic in (*discovery(self._prefix, key, "", *self._entities(key)), self._topic(key)):
                yield topic, b""
            for facts in (self._readings, self._states, self._described):
                facts.pop(key, None)
            self._unsaved.add(key)
        self.save()

    def save(self) -> None:
        if self._unsaved:
            kept = {key: self._readings[key] for key in self._unsaved & self._readings.keys()}
            with contextlib.suppress(StoreError):
                with self._store.transaction():
                    self._store.deliveries.save_announced(kept, self._unsaved - kept.keys())
                self._unsaved.clear()

    def _topic(self, key: str) -> str:
        return f"{self._prefix}/emitters/{key}"

    def _entities(self, key: str) -> tuple[Any, tuple[str, ...]]:
        decoded = self._readings[key].get("decoded", {})
        return decoded.get("model"), numeric_fields(decoded)

    def _state(self, emitter: dict[str, Any]) -> Iterator[tuple[str, bytes]]:
        facts = {name: emitter[name] for name in ("id", "name", "last_seen", "bursts")}
        facts["present"] = bool(emitter["last_seen"]) and not emitter.get("silent", True)
        state = json.encode(facts | {"claimed_id": None, "decoded": None} | self._readings[key := emitter["id"]])
        if state != self._states.get(key):
            yield self._topic(key), state
            self._states[key] = state
