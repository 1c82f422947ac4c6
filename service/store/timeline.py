"""What was heard of one emitter or group, over time."""

from .database import Store


class Timeline:
    def __init__(self, store: Store) -> None:
        self._store = store
