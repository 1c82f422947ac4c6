"""When each known emitter was heard."""

import time

from ...models.tracking.drift import Activity
from ..store.database import Store

SAVE_UPTIME_S = 10.0


class Activities:
    """Also keeps the uptime, summed over all runs, by which alerts are timed: nobody's wrong clock can upset it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._saved_uptime = store.state.number("uptime")
        self._origin = time.monotonic() - self._saved_uptime
        self._all = store.state.activity()
        self._heard: set[str] = set()  # since this start
        self._unsaved: dict[str, Activity] = {}

    def uptime(self) -> float:
        return time.monotonic() - self._origin

    def of(self, emitter_id: str) -> Activity | None:
        return self._all.get(emitter_id)

    def ever_heard(self) -> set[str]:
        return {key for key, activity in self._all.items() if activity.bursts > 1}

    def note(self, emitter_id: str, seen: float, uptime: float) -> None:
        activity = self._all.get(emitter_id) or self._all.setdefault(emitter_id, Activity(seen, uptime))
        activity.note(seen, uptime, unbroken=emitter_id in self._heard)
        self._heard.add(emitter_id)
        self._unsaved[emitter_id] = activity

    def save(self) -> None:
        """Call inside a transaction."""
        if self._unsaved or self.uptime() > self._saved_uptime + SAVE_UPTIME_S:
            self._saved_uptime = self.uptime()
            self._store.state.save_activity(self._unsaved)
            self._store.state.save_numbers(uptime=self._saved_uptime)
            self._store.after_commit(self._unsaved.clear)
