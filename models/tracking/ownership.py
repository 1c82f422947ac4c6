"""Whose each track is: a known emitter's, a group's, or nobody's yet."""

from collections import deque
from dataclasses import replace

from ..scoring.model import Model
from .air import Air
from .group import KEPT_FEATURES, MAX_ESTABLISHED, MAX_PENDING, Group, State
from .tracks import MEMORY, SETTLED, Track, TrackTable


class Ownership:
    """Pending and established tracks are bounded apart, so a flood of the first never evicts the second."""

    def __init__(self, model: Model, air: Air, key: str) -> None:
        self._air, self._key = air, key
        self.table = TrackTable(model)
        self._room = 0  # for so many more pending tracks
        self.groups: dict[int, Group] = {}
        self.by_group: dict[int, Track] = {}
        self.by_template: dict[str, Track] = {}

    def make_room(self) -> None:
        """For another pending track."""
        self._room -= 1
        if self._room < 0:
            pending, self._room = [track for track in self.table.tracks if not track.established], MEMORY - 1
            # Each burst buys a track a longer stay, so a slow stranger can outlast a run of one-off outliers.
            pending.sort(key=lambda track: (track.turns or [0])[-1] + SETTLED * MAX_PENDING * len(track.turns))
            for track in pending[: max(len(pending) - MAX_PENDING + MEMORY, 0)]:
                self.drop(track)

    def adopt(self, track: Track, template: str, first_miss: float = 0.0) -> None:
        """Make it a known emitter's track, in place of any that the emitter had."""
        if old := self.by_template.get(template):
            track.pause_s = max(track.pause_s, old.pause_s)
            self.drop(old)
        self._end_group(track)
        track.template, track.first_miss = template, first_miss
        track.features = deque(maxlen=KEPT_FEATURES)
        self.by_template[template] = track

    def disown(self, track: Track) -> None:
        del self.by_template[track.template or ""]
        track.template = None

    def give_group(self, track: Track, group: Group) -> Group:
        track.group, self.by_group[group.id], self.groups[group.id] = group, track, group
        return group

    def group_of(self, track: Track) -> Group:
        """Which is about to change."""
        group = track.group or self.give_group(
            track, replace(self._air.new_group(self._key), features=track.features, background=track.background)
        )
        self._air.changed.add(group.id)
        return group

    def establish(self, track: Track, state: State, nearest_id: str | None = None) -> None:
        if not track.established and len(self.groups) >= MAX_ESTABLISHED:
            established = [group for group in self.groups.values() if group.state != "pending"]
            if len(established) >= MAX_ESTABLISHED:
                if not (spent := [group for group in established if group.state != "alerting"]):
                    return
                self.drop(self.by_group[min(spent, key=lambda group: group.last_seen).id])
        group = self.group_of(track)
        if group.state == "pending" and group.bursts < min(2, track.bursts - 1):
            track.suspect = True  # its weak bursts were in no group, so nothing shows yet whether it is a product
        else:
            self._air.establish(group, state, nearest_id)

    def merge(self, track: Track, into: Track) -> Track:
        for turn in track.turns:
            if not into.turns or turn > into.turns[-1]:
                into.note(turn, track.last_s)
        if not into.template:
            into.features.extend(track.features)
            if track.group:
                self._air.merge(track.group, self.group_of(into))
        self.drop(track)
        return into

    def drop(self, track: Track) -> None:
        self._end_group(track)
        self.by_template.pop(track.template or "", None)
        self.table.remove(track)

    def _end_group(self, track: Track) -> None:
        if track.group:
            del self.by_group[track.group.id], self.groups[track.group.id]
            self._air.changed.add(track.group.id)
            track.group = None
