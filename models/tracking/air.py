"""What the trackers of all a service's models have in common."""

from collections.abc import Collection

from .claims import Claims
from .group import Group, State
from .products import Products, is_product
from .receivers import Receivers
from .stream_clock import StreamClock


class Air:
    def __init__(self, next_id: int = 1, claims: Claims | None = None, heard: Collection[str] = ()) -> None:
        self.clock, self.receivers, self.claims = StreamClock(), Receivers(), claims or Claims()
        self.products = Products()
        self.heard = heard  # the known emitters that were heard before a restart
        self.next_id = next_id
        self.changed: set[int] = set()  # ids of groups to save, or to delete if they are gone
        self.merged: list[tuple[int, int]] = []  # (from, into)

    def new_group(self, model: str = "") -> Group:
        self.next_id += 1
        return Group(self.next_id - 1, model=model)

    def establish(self, group: Group, state: State, nearest_id: str | None = None) -> None:
        """A group that began during the baseline never alerts, and another's product stays pending."""
        state = "background" if group.background and state == "alerting" else state
        if group.state != state and not (group.state == "pending" and is_product(group)):
            group.state, group.nearest_id, group.described = state, nearest_id or group.nearest_id, False
            self.changed.add(group.id)

    def merge(self, group: Group, into: Group) -> None:
        into.first_seen, into.bursts = (
            min(into.first_seen or group.first_seen, group.first_seen),
            into.bursts + group.bursts,
        )
        into.last_seen, into.background = max(into.last_seen, group.last_seen), into.background or group.background
        into.coincident += group.coincident
        self.merged.append((group.id, into.id))
